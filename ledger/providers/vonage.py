"""Vonage's SMS API. Failures come as HTTP 200, and each part of a long text has its own id and fate."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, Self
from urllib.parse import urlencode

from ledger.providers import reads
from ledger.providers.base import Answer, Context, Outbound, Outcome, ProviderError
from ledger.providers.http import FORM, STATUS_OUTCOMES, Http, HttpProvider, Reply, basic_token, no_sender
from ledger.providers.reads import Delivery, Inbound, Listed, Receipt, Webhook, WebhookUnreadable
from ledger.providers.signatures import VonageProof
from ledger.providers.values import (
    count,
    credential,
    is_spent,
    iso_date,
    iso_stamp,
    mapping,
    micros,
    seconds_until,
    setting,
    text,
    tidy_sender,
)
from ledger.segments import measure

PART_ACCEPTED = "0"
BAD_PARAMETER = "3"
CODE_OUTCOMES = {
    "1": Outcome.RETRY,  # throttled
    "10": Outcome.RETRY,  # too many connections
    "2": Outcome.PERMANENT,  # missing parameter
    BAD_PARAMETER: Outcome.PERMANENT,
    "6": Outcome.PERMANENT,  # unprocessable
    "7": Outcome.PERMANENT,  # number barred
    "12": Outcome.PERMANENT,  # too long
    "22": Outcome.PERMANENT,  # bad network code
    "33": Outcome.PERMANENT,  # number deactivated
    "15": Outcome.FIXABLE,  # sender not allowed
    "29": Outcome.FIXABLE,  # destination not on a demo account's list
    "4": Outcome.CONFIG,  # bad credentials
    "8": Outcome.CONFIG,  # account barred
    "9": Outcome.CONFIG,  # no credit
    "11": Outcome.CONFIG,  # API not enabled
    "14": Outcome.CONFIG,  # bad signature
    "23": Outcome.CONFIG,  # our callback URL is refused
    "32": Outcome.CONFIG,  # both a signature and a secret
}
# When parts are refused for different reasons, the one that least invites another call decides.
CAUTION = (Outcome.UNKNOWN, Outcome.PERMANENT, Outcome.FIXABLE, Outcome.CONFIG, Outcome.RETRY)
DELIVERIES = {
    "delivered": Delivery.DELIVERED,
    "expired": Delivery.UNDELIVERED,
    "failed": Delivery.UNDELIVERED,
    "rejected": Delivery.UNDELIVERED,
}
# Receipts number their errors differently from sends.
RECEIPT_OPTED_OUT = "9"

MIN_TTL_MS, MAX_TTL_MS = 20_000, 604_800_000
MAX_CALLBACK_LENGTH = 100
MAX_REPORT_SPAN = timedelta(hours=24)
SECOND = timedelta(seconds=1)
SENDER = re.compile(r"\+?[1-9][0-9]{2,14}|(?=.*[A-Za-z])[!-~]{1,11}")
NAMES_THE_SENDER = re.compile(r"\bsender\b|\bfrom['\"`]? (param|field|address)|invalid from\b", re.IGNORECASE)


class Vonage(HttpProvider, reads.ReadsReceipts, reads.ListsMessages, reads.FindsOrphans, reads.ReceivesWebhooks):
    name = "vonage"
    label = "Vonage"
    required_settings = ("VONAGE_API_KEY", "VONAGE_API_SECRET")
    absence_is_final = False
    poll_rate = 2
    reads_are_charged = True
    id_per_part = True

    def __init__(self, context: Context) -> None:
        env = context.env
        self._key = credential(env, "VONAGE_API_KEY")
        self._proof = VonageProof.from_env(env)
        self.missing_proof = "" if self._proof.is_set else "VONAGE_SIGNATURE_SECRET or VONAGE_WEBHOOK_TOKEN"
        self._callback = _callback(context.public_url, self._proof)
        # A longer one would have every send refused. Without it, the dashboard's address is used.
        self.calls_back = 0 < len(self._callback) <= MAX_CALLBACK_LENGTH
        self.default_sender = tidy_sender(setting(env, "VONAGE_FROM"))
        # Only reports name the account's currency.
        self._currency = setting(env, "VONAGE_CURRENCY", "EUR").upper()
        if not re.fullmatch(r"[A-Z]{3}", self._currency):
            raise ValueError("VONAGE_CURRENCY must be a three-letter code such as EUR or USD.")
        self.http = self._connect(context, "VONAGE_BASE_URL", "https://rest.nexmo.com")
        # Whoever points sends elsewhere does not expect reports to reach Vonage itself.
        reports_url = setting(env, "VONAGE_BASE_URL")
        if not reports_url or self.http.base.host.endswith(".nexmo.com"):
            reports_url = "https://api.nexmo.com"
        self._reports = self._connect(context, "VONAGE_REPORTS_URL", reports_url)

    def _connect(self, context: Context, name: str, default: str) -> Http:
        secret = credential(context.env, "VONAGE_API_SECRET")
        basic = basic_token(self._key, secret)
        return Http(
            setting(context.env, name, default),
            setting=name,
            timeout=context.timeout,
            headers={"authorization": f"Basic {basic}", "accept": "application/json"},
            secrets=[basic, secret, self._proof.secret, self._proof.token],
        )

    @classmethod
    def configure(cls, context: Context) -> Self:
        return cls(context)

    def send(self, outbound: Outbound) -> Answer:
        has_sender = outbound.sender or self.default_sender
        return super().send(outbound) if has_sender else no_sender("VONAGE_FROM")

    def post(self, outbound: Outbound) -> Reply:
        fields = {
            "from": (tidy_sender(outbound.sender) or self.default_sender).removeprefix("+"),
            "to": outbound.to.removeprefix("+"),
            "text": outbound.text,
            "type": "unicode" if measure(outbound.text).encoding == "UCS-2" else "text",
            "client-ref": outbound.attempt_id.hex,
            "ttl": min(max(int(seconds_until(outbound.expires_at) * 1000), MIN_TTL_MS), MAX_TTL_MS),
        }
        if self.calls_back:
            fields["callback"] = self._callback
        return self.http.request("POST", "/sms/json", body=urlencode(fields).encode(), headers=FORM)

    def interpret(self, reply: Reply, outbound: Outbound) -> Answer:
        body = reply.json()
        if not reply.ok:
            outcome = STATUS_OUTCOMES.get(reply.status, Outcome.UNKNOWN)
            detail = _complaint(body) or f"Vonage answered {reply.status}."
            return Answer(outcome, f"http_{reply.status}", detail, retry_after=reply.retry_after)
        parts = _parts(body)
        if taken := [part for part in parts if _status(part) == PART_ACCEPTED and _id(part)]:
            return self._acceptance(taken, parts)
        if not parts or any(_status(part) in ("", PART_ACCEPTED) for part in parts):
            return self.unreadable(reply)
        worst = min(parts, key=lambda part: CAUTION.index(_outcome(part)))
        return Answer(_outcome(worst), _status(worst), _reason(worst), retry_after=reply.retry_after)

    def _acceptance(self, taken: list[dict[str, Any]], parts: list[dict[str, Any]]) -> Answer:
        """Even one part counts as sent: another call would repeat it."""
        prices = [price for part in taken if (price := micros(part.get("message-price"))) is not None]
        refused = next((part for part in parts if part not in taken), None)
        share = f"Vonage took {len(taken)} of {len(parts)} parts."
        return Answer(
            Outcome.ACCEPTED,
            code="" if refused is None else "partial",
            detail="" if refused is None else f"{share} {_reason(refused)}",
            message_ids=tuple(map(_id, taken)),
            provider_state="accepted",
            segments=len(taken),
            cost_micros=sum(prices) if len(prices) == len(taken) else None,
            currency=self._currency,
        )

    def ping(self) -> None:
        self._balance()

    def _balance(self) -> str:
        reply = self.http.request("GET", "/account/get-balance")
        body = reply.json()
        if not reply.ok or not text(body.get("value")):
            raise self.read_error(reply, "the balance", _complaint(body))
        return text(body["value"])

    def problems(self) -> list[str]:
        found = list(self._setting_problems())
        try:
            if is_spent(self._balance()):
                found.append("The Vonage account has no balance. Top it up, unless it is paid by invoice.")
        except ProviderError as error:
            found.append(str(error))
        return found

    def _setting_problems(self) -> Iterator[str]:
        if not self.default_sender:
            yield "VONAGE_FROM is not set, so a message that names no sender cannot be sent."
        elif not SENDER.fullmatch(self.default_sender):
            yield (
                "VONAGE_FROM must be a number with its country code and no leading 00, "
                "or a name of up to 11 characters without spaces."
            )
        if len(self._callback) > MAX_CALLBACK_LENGTH:
            yield (
                f"Vonage takes a receipt address of up to {MAX_CALLBACK_LENGTH} characters, and ours has "
                f"{len(self._callback)}. Shorten SMSGUARD_PUBLIC_URL or VONAGE_WEBHOOK_TOKEN."
            )

    def receipt(self, message_id: str) -> Receipt | None:
        records, complete = self._report({"id": message_id})
        found = next((row.receipt for row in records if row.receipt.message_id == message_id), None)
        if not (found or complete):
            raise ProviderError("Vonage cut short the report on one message.")
        return found

    def list_messages(self, start: datetime, end: datetime) -> Iterator[Listed]:
        # Reports are asked for in whole seconds.
        since, last = (
            start.replace(microsecond=0),
            end.replace(microsecond=0) + SECOND * bool(end.microsecond),
        )
        while since < last:
            until = min(since + MAX_REPORT_SPAN, last)
            yield from reads.created_between(self._span(since, until), start, end)
            since = until

    def candidates(self, outbound: Outbound, called_at: datetime) -> list[Listed]:
        end = called_at + timedelta(seconds=self.http.timeout) + reads.CLOCK_SKEW
        nearby = self.list_messages(called_at - reads.CLOCK_SKEW, end)
        return [listed for listed in nearby if listed.receipt.attempt_id == outbound.attempt_id]

    def _span(self, start: datetime, end: datetime) -> Iterator[Listed]:
        """A report that is cut short with no next page is asked for again in halves."""
        records, complete = self._report({"date_start": iso_stamp(start), "date_end": iso_stamp(end)})
        if complete:
            yield from records
        elif end - start > SECOND:
            middle = start + SECOND * ((end - start) // SECOND // 2)
            yield from self._span(start, middle)
            yield from self._span(middle, end)
        else:
            raise ProviderError("Vonage cut short the report on a single second, so its list is incomplete.")

    def _report(self, filters: dict[str, str]) -> tuple[list[Listed], bool]:
        """A report's records through every page, and whether that is all of them."""
        query = urlencode({"account_id": self._key, "product": "SMS", "direction": "outbound", **filters})
        records, status = [], ""
        for reply, page in self._reports.pages(f"/v2/reports/records?{query}", _next_link):
            rows, status = page.get("records"), text(page.get("request_status"))
            if not reply.ok or not isinstance(rows, list) or status not in ("SUCCESS", "TRUNCATED"):
                raise self.read_error(reply, "a report", _complaint(page))
            for row in rows:
                if not (listed := self._listed(mapping(row))):
                    raise self.read_error(reply, "a report")
                records.append(listed)
        return records, status == "SUCCESS"

    def _listed(self, row: dict[str, Any]) -> Listed | None:
        receipt, created_at = self._receipt(row), iso_date(row.get("date_received"))
        if not (receipt.message_id and created_at):
            return None
        return Listed(receipt, _e164(text(row.get("to"))), text(row.get("from")), created_at)

    def _receipt(self, record: dict[str, Any]) -> Receipt:
        state, code = text(record.get("status")), text(record.get("error_code"))
        return Receipt(
            text(record.get("message_id")),
            DELIVERIES.get(state.lower(), Delivery.PENDING),
            state,
            error_code="" if code == "0" else code,
            opted_out=code == RECEIPT_OPTED_OUT,
            cost_micros=micros(record.get("total_price")),
            currency=text(record.get("currency")).upper() or self._currency,
            attempt_id=reads.attempt_id(text(record.get("client_ref"))),
        )

    def read_status(self, webhook: Webhook) -> Receipt:
        fields = reads.require(self._proof.verified_fields(webhook), "messageId", "status")
        record = {
            "message_id": fields["messageId"],
            "status": fields["status"],
            "error_code": fields.get("err-code"),
            "total_price": fields.get("price"),
            "client_ref": fields.get("client-ref"),
        }
        return self._receipt(record)

    def read_inbound(self, webhook: Webhook) -> Inbound:
        fields = reads.require(self._proof.verified_fields(webhook), "messageId", "msisdn")
        if "status" in fields:
            raise WebhookUnreadable("This is a delivery receipt, and belongs at /webhooks/vonage/status.")
        phone, ours = _e164(fields["msisdn"]), fields.get("to", "")
        fragment = fields.get("concat", "").lower() == "true"
        sent_at = iso_date(fields.get("message-timestamp"))
        return Inbound(fields["messageId"], phone, ours, fields.get("text", ""), fragment=fragment, sent_at=sent_at)


def _callback(public_url: str, proof: VonageProof) -> str:
    """Where receipts should go. Nowhere, if they could only be refused."""
    if not (public_url and proof.is_set):
        return ""
    query = f"?{urlencode({'token': proof.token})}" if proof.token else ""
    return f"{public_url.rstrip('/')}/webhooks/vonage/status{query}"


def _parts(body: dict[str, Any]) -> list[dict[str, Any]]:
    """Each part's entry, and one empty entry if the answer counts more parts than it describes."""
    entries = body.get("messages")
    parts = [mapping(entry) for entry in entries] if isinstance(entries, list) else []
    return [*parts, {}] if (count(body.get("message-count")) or 0) > len(parts) else parts


def _status(part: dict[str, Any]) -> str:
    return text(part.get("status"))


def _id(part: dict[str, Any]) -> str:
    return text(part.get("message-id"))


def _reason(part: dict[str, Any]) -> str:
    return text(part.get("error-text")) or "Vonage gave no reason."


def _outcome(part: dict[str, Any]) -> Outcome:
    if _status(part) == BAD_PARAMETER and NAMES_THE_SENDER.search(_reason(part)):
        return Outcome.FIXABLE
    return CODE_OUTCOMES.get(_status(part), Outcome.UNKNOWN)


def _complaint(body: dict[str, Any]) -> str:
    return text(body.get("detail")) or text(body.get("title")) or text(body.get("error-code-label"))


def _next_link(page: dict[str, Any]) -> object:
    return mapping(mapping(page.get("_links")).get("next")).get("href")


def _e164(number: str) -> str:
    """Vonage writes numbers without the plus."""
    return f"+{number}" if number.isdigit() else number
