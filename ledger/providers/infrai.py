"""Infrai: JSON in an envelope, receipts by polling, and a bill of account-wide totals."""

import re
from typing import Any, Self
from urllib.parse import quote

import orjson

from ledger.providers.base import Answer, Context, Outbound, Outcome, ProviderError
from ledger.providers.configuration import credential, setting
from ledger.providers.http import JSON, STATUS_OUTCOMES, Http, HttpProvider, Response
from ledger.providers.reads import (
    Cancels,
    ChecksSuppression,
    Delivery,
    ReadsReceipts,
    ReadsUsage,
    Receipt,
    Usage,
)
from ledger.providers.values import count, is_spent, mapping, micros, number, text

CODE_OUTCOMES = {
    "MAINTENANCE": Outcome.RETRY,
    "VENDOR_DOWN": Outcome.RETRY,
    # Infrai calls this retryable, which does not promise that nothing went out.
    "VENDOR_TIMEOUT": Outcome.UNKNOWN,
    "IDEMPOTENCY_CONFLICT": Outcome.UNKNOWN,
}
DELIVERIES = {
    "delivered": Delivery.DELIVERED,
    "undelivered": Delivery.UNDELIVERED,
    "failed": Delivery.UNDELIVERED,
    "rejected": Delivery.UNDELIVERED,
    "expired": Delivery.UNDELIVERED,
    "cancelled": Delivery.CANCELLED,
    "canceled": Delivery.CANCELLED,
}

# Infrai publishes no codes for these two, so they are known by their words.
OPTED_OUT_CODE = re.compile(r"SUPPRESSED|OPT(ED)?_?OUT|UNSUBSCRIBED")
NOT_ENABLED_CODE = re.compile(r"SENDER|DESTINATION|COUNTRY")

# Infrai reports bad input as a 5xx. Only a sentence that says our input is the thing at fault proves that nothing was
# sent: "Invalid reply from vendor for +1…" finds fault and quotes our number, and that text may have gone out.
OUR_VALUE = "'ours'"
# "to", "from" and "body" are everyday words: they count only where a sentence uses them as a field's name.
_FIELD = r"""['"`](to|from|body|ours)['"`] | (field|parameter)\ (to|from|body) | (to|from|body)\ (field|parameter)"""
_NOUN = r"(to\ |from\ |phone\ |recipient\ |destination\ )number | recipient | destination | sender(\ id)?"
_FAULT = r"invalid | malformed | missing | empty | unsupported | not\ (a\ )?valid"
_DEMAND = r"must | should | cannot\ be\ (empty|blank) | exceeds | required | too\ long | not\ (allowed|supported|a)"
FAULTS_OUR_INPUT = re.compile(
    rf"""E\.164
    | (^|[:;.,]\ )(the\ )?({_FIELD} | ({_NOUN} | number | to | from | body)(\ {OUR_VALUE})?)
      :?\ (is\ )?({_FAULT} | {_DEMAND})\b
    | \b({_FAULT}):?\ (value\ for\ |required\ |number:?\ )?({_FIELD} | ({_NOUN})\b | (to|from|body)(:|\.?$))""",
    re.IGNORECASE | re.VERBOSE,
)
# The fields of somebody else's answer have the same names as ours.
BLAMES_UPSTREAM = re.compile(
    r"time[d ]*out|\b(upstream|response|reply|answer|receipt|result|returned|gateway|connection)\b"
    r"|\bfrom (the )?(vendor|carrier|provider)\b",
    re.IGNORECASE,
)


class Infrai(HttpProvider, ReadsReceipts, Cancels, ReadsUsage, ChecksSuppression):
    name = "infrai"
    label = "Infrai"
    required_settings = ("INFRAI_API_KEY",)

    def __init__(self, http: Http, default_sender: str, replay_window: float) -> None:
        self.http = http
        self.default_sender = default_sender
        self.replay_window = replay_window

    @classmethod
    def configure(cls, context: Context) -> Self:
        key = credential(context.env, "INFRAI_API_KEY")
        window = number(setting(context.env, "INFRAI_IDEMPOTENCY_WINDOW", "0"))
        if window is None:
            raise ValueError("INFRAI_IDEMPOTENCY_WINDOW must be a number of seconds, or 0 for off.")
        http = Http(
            setting(context.env, "INFRAI_BASE_URL", "https://api.infrai.cc"),
            setting="INFRAI_BASE_URL",
            timeout=context.timeout,
            headers={"authorization": f"Bearer {key}"},
            secrets=[key],
        )
        return cls(http, setting(context.env, "INFRAI_FROM"), float(window))

    def post(self, outbound: Outbound) -> Response:
        key = str(outbound.message_id)
        fields = {"to": outbound.to, "body": outbound.text, "idempotency_key": key}
        if sender := outbound.sender or self.default_sender:
            fields["from"] = sender
        headers = {**JSON, "idempotency-key": key}
        return self.http.request("POST", "/v1/sms/send", body=_encode(fields), headers=headers)

    def interpret(self, response: Response, outbound: Outbound) -> Answer:
        envelope = response.json()
        if not response.ok or envelope.get("ok") is False:
            return self._refusal(response, envelope, outbound)
        data, metadata = mapping(envelope.get("data")), mapping(envelope.get("metadata"))
        message_id = text(data.get("message_id")) or text(data.get("sms_id"))
        if not message_id:
            return self.unreadable(response)
        return Answer(
            Outcome.ACCEPTED,
            message_ids=(message_id,),
            request_id=text(metadata.get("request_id")),
            provider_state=_state(data),
            segments=count(data.get("segments")) or None,
            cost_micros=micros(data.get("cost_usd") or metadata.get("cost_usd")),
            idempotent_replay=metadata.get("idempotent_replay") is True,
        )

    def _refusal(self, response: Response, envelope: dict[str, Any], outbound: Outbound) -> Answer:
        error = mapping(envelope.get("error"))
        code, message = text(error.get("code")), text(error.get("message"))
        ours = (outbound.text, outbound.to, outbound.sender or self.default_sender)
        outcome = _outcome(response.status, code, message, ours)
        return Answer(
            outcome,
            code or f"http_{response.status}",
            message,
            request_id=text(error.get("request_id") or mapping(envelope.get("metadata")).get("request_id")),
            retry_after=response.retry_after,
            pinned=code == "VENDOR_DOWN",
            opted_out=outcome is Outcome.PERMANENT and bool(OPTED_OUT_CODE.search(code)),
        )

    def ping(self) -> None:
        self._balance()

    def problems(self) -> list[str]:
        try:
            balance = self._balance()
        except ProviderError as error:
            return [str(error)]
        return ["The Infrai account has no credit. Top it up."] if is_spent(balance) else []

    def _balance(self) -> str:
        response = self.http.request("GET", "/v1/account/balance")
        # A key that may only send is still a good key, and must be able to end an outage's probing.
        if _error(response, "code") == "SCOPE_INSUFFICIENT":
            return ""
        return text(self._data(response, "the balance").get("balance_usd"))

    def receipt(self, message_id: str) -> Receipt | None:
        response = self.http.request("GET", f"/v1/sms/status/{quote(message_id, safe='')}")
        if response.status == 404 and _error(response, "code") == "SMS_MESSAGE_NOT_FOUND":
            return None
        data = self._data(response, "a message's status")
        state, code = _state(data), text(data.get("error_code"))
        return Receipt(
            message_id,
            DELIVERIES.get(state.lower(), Delivery.PENDING),
            state,
            error_code=code,
            opted_out=bool(OPTED_OUT_CODE.search(code)),
            cost_micros=micros(data.get("cost_usd")),
            segments=count(data.get("segments")) or None,
        )

    def cancel(self, message_id: str) -> bool:
        path = f"/v1/sms/cancel/{quote(message_id, safe='')}"
        response = self.http.request("POST", path, body=_encode({"message_id": message_id}), headers=JSON)
        if response.status in (400, 404, 409, 422):
            return False
        data = self._data(response, "the answer to a cancellation")
        return data.get("cancelled") is True or DELIVERIES.get(_state(data).lower()) is Delivery.CANCELLED

    def is_suppressed(self, phone: str) -> bool:
        body = _encode({"phone": phone})
        response = self.http.request("POST", "/v1/sms/suppression/check", body=body, headers=JSON)
        suppressed = self._data(response, "the suppression list").get("suppressed")
        if not isinstance(suppressed, bool):
            raise self.read_error(response, "the suppression list")
        return suppressed

    def usage(self) -> Usage:
        response = self.http.request("GET", "/v1/account/usage")
        usage = _usage(self._data(response, "the bill"))
        if usage is None:
            raise self.read_error(response, "the bill")
        return usage

    def _data(self, response: Response, what: str) -> dict[str, Any]:
        envelope = response.json()
        data = envelope.get("data")
        if not response.ok or envelope.get("ok") is False or not isinstance(data, dict):
            raise self.read_error(response, what, _error(response, "message"))
        return data


def _encode(fields: dict[str, str]) -> bytes:
    """Infrai's wire rules ask for sorted keys, no spaces and a final newline."""
    return orjson.dumps(fields, option=orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE)


def _state(data: dict[str, Any]) -> str:
    return text(data.get("state")) or text(data.get("status"))


def _error(response: Response, field: str) -> str:
    return text(mapping(response.json().get("error")).get(field))


def _outcome(status: int, code: str, message: str, ours: tuple[str, ...]) -> Outcome:
    if code in CODE_OUTCOMES:
        return CODE_OUTCOMES[code]
    if status >= 500:
        return Outcome.PERMANENT if _blames_our_input(message, ours) else Outcome.UNKNOWN
    if status in (400, 403, 404, 409, 422):
        if OPTED_OUT_CODE.search(code):
            return Outcome.PERMANENT
        if NOT_ENABLED_CODE.search(code):
            return Outcome.FIXABLE
    return STATUS_OUTCOMES.get(status, Outcome.UNKNOWN)


def _blames_our_input(message: str, ours: tuple[str, ...]) -> bool:
    for value in filter(None, ours):
        # A text or sender can be any word, "invalid" included, so only a number counts without quote marks.
        is_number = value.lstrip("+").isdigit() and len(value) >= 7
        quoted = rf"""['"`]?\+?{value.lstrip("+")}['"`]?""" if is_number else rf"""['"`]{re.escape(value)}['"`]"""
        message = re.sub(quoted, OUR_VALUE, message)
    return bool(FAULTS_OUR_INPUT.search(message)) and not BLAMES_UPSTREAM.search(message)


def _usage(data: dict[str, Any]) -> Usage | None:
    period, rows = re.fullmatch(r"([1-9][0-9]{0,3})d", text(data.get("period"))), data.get("breakdown")
    if not period or not isinstance(rows, list) or not all(text(mapping(row).get("key")) for row in rows):
        return None
    nothing_sent = {"calls": "0", "failed_calls": "0", "cost": "0"}
    row = next((row for row in rows if row["key"] == "sms.send"), nothing_sent)
    calls, failed_calls = count(row.get("calls")), count(row.get("failed_calls"))
    if calls is None or failed_calls is None:
        return None
    return Usage(int(period[1]), calls, failed_calls, micros(row.get("cost")))
