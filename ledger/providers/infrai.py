"""Infrai: JSON in an envelope, receipts by polling, and a bill of account-wide totals."""

import re
from typing import Any, Self
from urllib.parse import quote

import orjson

from ledger.providers.base import Answer, Context, Outbound, Outcome, ProviderError
from ledger.providers.configuration import credential, setting
from ledger.providers.http import JSON, STATUS_OUTCOMES, Http, HttpProvider, Reply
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

# "to", "from" and "body" are everyday words: they count only where a sentence uses them as a field's name.
NAMES_A_FIELD = re.compile(
    r"""E\.164
    | ['"`](to|from|body)['"`]
    | \b(field|parameter)\ (to|from|body)\b
    | (^|[:;.]\ )(to|from|body)(:|\ (must|should|is|cannot|exceeds|field|parameter)\b)
    | \b(invalid|missing)\ (to|from)(:|\.?$|\ (number|field|parameter)\b)""",
    re.IGNORECASE | re.VERBOSE,
)
FINDS_FAULT = re.compile(
    r"E\.164|\b(must|should|invalid|not (a )?valid|malformed|required|missing|empty|too long|exceeds"
    r"|unsupported|not (allowed|supported|a))\b",
    re.IGNORECASE,
)
# "Timed out sending to +1…" quotes our value too, and that text may have gone out.
BLAMES_UPSTREAM = re.compile(r"time[d ]*out|\b(upstream|response|gateway|connection)\b", re.IGNORECASE)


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

    def post(self, outbound: Outbound) -> Reply:
        key = str(outbound.message_id)
        fields = {"to": outbound.to, "body": outbound.text, "idempotency_key": key}
        if sender := outbound.sender or self.default_sender:
            fields["from"] = sender
        headers = {**JSON, "idempotency-key": key}
        return self.http.request("POST", "/v1/sms/send", body=_encode(fields), headers=headers)

    def interpret(self, reply: Reply, outbound: Outbound) -> Answer:
        envelope = reply.json()
        if not reply.ok or envelope.get("ok") is False:
            return self._refusal(reply, envelope, outbound)
        data, metadata = mapping(envelope.get("data")), mapping(envelope.get("metadata"))
        message_id = text(data.get("message_id")) or text(data.get("sms_id"))
        if not message_id:
            return self.unreadable(reply)
        return Answer(
            Outcome.ACCEPTED,
            message_ids=(message_id,),
            request_id=text(metadata.get("request_id")),
            provider_state=_state(data),
            segments=count(data.get("segments")) or None,
            cost_micros=micros(data.get("cost_usd") or metadata.get("cost_usd")),
            idempotent_replay=metadata.get("idempotent_replay") is True,
        )

    def _refusal(self, reply: Reply, envelope: dict[str, Any], outbound: Outbound) -> Answer:
        error = mapping(envelope.get("error"))
        code, message = text(error.get("code")), text(error.get("message"))
        ours = (outbound.to.lstrip("+"), outbound.sender or self.default_sender, outbound.text)
        outcome = _outcome(reply.status, code, message, ours)
        return Answer(
            outcome,
            code or f"http_{reply.status}",
            message or f"Infrai answered {reply.status}.",
            request_id=text(error.get("request_id") or mapping(envelope.get("metadata")).get("request_id")),
            retry_after=reply.retry_after,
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
        reply = self.http.request("GET", "/v1/account/balance")
        # A key that may only send is still a good key, and must be able to end an outage's probing.
        if _error(reply, "code") == "SCOPE_INSUFFICIENT":
            return ""
        return text(self._data(reply, "the balance").get("balance_usd"))

    def receipt(self, message_id: str) -> Receipt | None:
        reply = self.http.request("GET", f"/v1/sms/status/{quote(message_id, safe='')}")
        if reply.status == 404 and _error(reply, "code") == "SMS_MESSAGE_NOT_FOUND":
            return None
        data = self._data(reply, "a message's status")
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
        reply = self.http.request("POST", path, body=_encode({"message_id": message_id}), headers=JSON)
        if reply.status in (400, 404, 409, 422):
            return False
        data = self._data(reply, "the answer to a cancellation")
        return data.get("cancelled") is True or DELIVERIES.get(_state(data).lower()) is Delivery.CANCELLED

    def is_suppressed(self, phone: str) -> bool:
        body = _encode({"phone": phone})
        reply = self.http.request("POST", "/v1/sms/suppression/check", body=body, headers=JSON)
        suppressed = self._data(reply, "the suppression list").get("suppressed")
        if not isinstance(suppressed, bool):
            raise self.read_error(reply, "the suppression list")
        return suppressed

    def usage(self) -> Usage:
        reply = self.http.request("GET", "/v1/account/usage")
        usage = _usage(self._data(reply, "the bill"))
        if usage is None:
            raise self.read_error(reply, "the bill")
        return usage

    def _data(self, reply: Reply, what: str) -> dict[str, Any]:
        envelope = reply.json()
        data = envelope.get("data")
        if not reply.ok or envelope.get("ok") is False or not isinstance(data, dict):
            raise self.read_error(reply, what, _error(reply, "message"))
        return data


def _encode(fields: dict[str, str]) -> bytes:
    """Infrai's wire rules ask for sorted keys, no spaces and a final newline."""
    return orjson.dumps(fields, option=orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE)


def _state(data: dict[str, Any]) -> str:
    return text(data.get("state")) or text(data.get("status"))


def _error(reply: Reply, field: str) -> str:
    return text(mapping(reply.json().get("error")).get(field))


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
    if BLAMES_UPSTREAM.search(message) or not FINDS_FAULT.search(message):
        return False
    return bool(NAMES_A_FIELD.search(message)) or any(_quotes(message, value) for value in ours if value)


def _quotes(message: str, value: str) -> bool:
    """A text or sender can be any word, "invalid" included, so only a number counts without quote marks."""
    if value.isdigit() and len(value) >= 7:
        return value in message
    return any(f"{mark}{value}{mark}" in message for mark in "'\"`")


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
