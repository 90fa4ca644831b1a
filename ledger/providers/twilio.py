"""Twilio Programmable Messaging. It has no idempotency key, so our attempt id rides in the callback URL."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, Self
from urllib.parse import quote, urlencode, urlsplit

from ledger.providers import reads
from ledger.providers.base import Answer, Context, Outbound, Outcome, ProviderError
from ledger.providers.http import FORM, STATUS_OUTCOMES, Http, HttpProvider, Reply, basic_token, no_sender
from ledger.providers.reads import Delivery, Inbound, Listed, Receipt, Webhook, WebhookRefused, WebhookUnreadable
from ledger.providers.signatures import verified_twilio_fields
from ledger.providers.values import (
    count,
    credential,
    is_spent,
    iso_stamp,
    mail_date,
    mapping,
    micros,
    seconds_until,
    setting,
    text,
    tidy_sender,
)

OPTED_OUT = "21610"
SENDER_QUEUE_FULL = "21611"
NOT_FOUND = "20404"
CODE_OUTCOMES = {
    "20429": Outcome.RETRY,  # too many requests
    SENDER_QUEUE_FULL: Outcome.RETRY,
    OPTED_OUT: Outcome.PERMANENT,
    "21211": Outcome.PERMANENT,  # invalid number
    "21266": Outcome.PERMANENT,  # To equals From
    "21268": Outcome.PERMANENT,  # premium number
    "21602": Outcome.PERMANENT,  # no body
    "21604": Outcome.PERMANENT,  # no To
    "21614": Outcome.PERMANENT,  # not a mobile
    "21617": Outcome.PERMANENT,  # body too long
    "21212": Outcome.FIXABLE,  # invalid sender
    "21267": Outcome.FIXABLE,  # a name as sender on a trial account
    "21408": Outcome.FIXABLE,  # region not enabled
    "21603": Outcome.FIXABLE,  # no sender
    "21606": Outcome.FIXABLE,  # sender cannot send texts
    "21608": Outcome.FIXABLE,  # unverified recipient on a trial account
    "21612": Outcome.FIXABLE,  # no route from this sender to this recipient
    "21659": Outcome.FIXABLE,  # sender is not a Twilio number
    "21660": Outcome.FIXABLE,  # sender belongs to another account
    "21661": Outcome.FIXABLE,  # sender is not SMS-capable
    "21701": Outcome.FIXABLE,  # no such Messaging Service
    "21703": Outcome.FIXABLE,  # no sender in the service for this recipient
    "21704": Outcome.FIXABLE,  # no senders in the service
    "21705": Outcome.FIXABLE,  # invalid Messaging Service SID
    "10001": Outcome.CONFIG,  # account not active
    "20003": Outcome.CONFIG,  # bad credentials
    "20005": Outcome.CONFIG,  # account not active
    "21609": Outcome.CONFIG,  # our callback URL is refused
}
DELIVERIES = {
    "delivered": Delivery.DELIVERED,
    "read": Delivery.DELIVERED,
    "undelivered": Delivery.UNDELIVERED,
    "failed": Delivery.UNDELIVERED,
    "canceled": Delivery.CANCELLED,
}

MAX_VALIDITY = 36_000
PAGE_SIZE = 1000
ACCOUNT_SID = re.compile(r"AC[0-9a-fA-F]{32}")
MESSAGE_SID = re.compile(r"[SM]M[0-9a-fA-F]{32}")
SERVICE_SID = re.compile(r"MG[0-9a-fA-F]{32}")
# An E.164 number, a short code, or a name with at least one letter.
SENDER = re.compile(r"\+[1-9][0-9]{6,14}|[0-9]{3,8}|(?=.*[A-Za-z])[A-Za-z0-9 &+_.-]{1,11}")


class Twilio(
    HttpProvider,
    reads.ReadsReceipts,
    reads.Cancels,
    reads.ListsMessages,
    reads.FindsOrphans,
    reads.ReceivesWebhooks,
):
    name = "twilio"
    label = "Twilio"
    required_settings = ("TWILIO_ACCOUNT_SID", "TWILIO_AUTH_TOKEN")
    # Empty TwiML: Twilio sends no reply of its own.
    acknowledgement = ("text/xml", b'<?xml version="1.0" encoding="UTF-8"?><Response/>')
    prices_come_late = True
    start_ends_block = True

    def __init__(self, context: Context) -> None:
        self._sid = credential(context.env, "TWILIO_ACCOUNT_SID")
        self._token = credential(context.env, "TWILIO_AUTH_TOKEN")
        self._account = f"/2010-04-01/Accounts/{quote(self._sid, safe='')}"
        self._public_url = context.public_url.rstrip("/")
        self.calls_back = bool(self._public_url)
        self.default_sender = tidy_sender(setting(context.env, "TWILIO_FROM"))
        basic = basic_token(self._sid, self._token)
        self.http = Http(
            setting(context.env, "TWILIO_BASE_URL", "https://api.twilio.com"),
            setting="TWILIO_BASE_URL",
            timeout=context.timeout,
            headers={"authorization": f"Basic {basic}", "accept": "application/json"},
            secrets=[basic, self._token],
        )

    @classmethod
    def configure(cls, context: Context) -> Self:
        return cls(context)

    def send(self, outbound: Outbound) -> Answer:
        return super().send(outbound) if self._sender(outbound) else no_sender("TWILIO_FROM")

    def _sender(self, outbound: Outbound) -> str:
        return tidy_sender(outbound.sender) or self.default_sender

    def post(self, outbound: Outbound) -> Reply:
        sender = self._sender(outbound)
        fields = {
            "To": outbound.to,
            "MessagingServiceSid" if SERVICE_SID.fullmatch(sender) else "From": sender,
            "Body": outbound.text,
            "ValidityPeriod": str(min(max(int(seconds_until(outbound.expires_at)), 1), MAX_VALIDITY)),
        }
        if self.calls_back:
            callback = f"{self._public_url}/webhooks/twilio/status?attempt={outbound.attempt_id.hex}"
            fields["StatusCallback"] = callback
        return self._post(f"{self._account}/Messages.json", fields)

    def _post(self, path: str, fields: dict[str, str]) -> Reply:
        return self.http.request("POST", path, body=urlencode(fields).encode(), headers=FORM)

    def interpret(self, reply: Reply, outbound: Outbound) -> Answer:
        if not reply.ok:
            return _refusal(reply)
        receipt = _receipt(reply.json())
        if not receipt.message_id:
            return self.unreadable(reply)
        return Answer(
            Outcome.ACCEPTED,
            message_ids=(receipt.message_id,),
            request_id=reply.headers.get("twilio-request-id", ""),
            provider_state=receipt.provider_state,
            segments=receipt.segments,
            cost_micros=receipt.cost_micros,
            currency=receipt.currency,
        )

    def ping(self) -> None:
        reply = self.http.request("GET", f"{self._account}.json")
        status = text(self._resource(reply, "the account")["status"])
        if status != "active":
            raise ProviderError(f"The Twilio account is {status[:40]}. Reactivate it in Twilio's console.")

    def problems(self) -> list[str]:
        return [*self._setting_problems(), *self._account_problems()]

    def _setting_problems(self) -> Iterator[str]:
        if not self.default_sender:
            yield "TWILIO_FROM is not set, so a message that names no sender cannot be sent."
        elif not (SENDER.fullmatch(self.default_sender) or SERVICE_SID.fullmatch(self.default_sender)):
            yield (
                "TWILIO_FROM must be a number with + and its country code, a short code, "
                "a name of up to 11 characters, or a Messaging Service SID (MG and 32 hex digits)."
            )
        if "_" in urlsplit(self._public_url).netloc:
            yield "Twilio refuses a callback host with an underscore. Change SMSGUARD_PUBLIC_URL."

    def _account_problems(self) -> list[str]:
        if not ACCOUNT_SID.fullmatch(self._sid):
            return ["TWILIO_ACCOUNT_SID must be AC and 32 hex digits. An API key's SID (SK…) will not do."]
        try:
            self.ping()
            # Only a balance that can be read counts: a subaccount has none of its own.
            balance = self.http.request("GET", f"{self._account}/Balance.json").json().get("balance")
        except ProviderError as error:
            return [str(error)]
        advice = "The Twilio account has no balance. Add funds, unless it is paid by invoice."
        return [advice] if is_spent(balance) else []

    def receipt(self, message_id: str) -> Receipt | None:
        reply = self.http.request("GET", self._message_path(message_id))
        if reply.status == 404 and text(reply.json().get("code")) == NOT_FOUND:
            return None
        return replace(_receipt(self._resource(reply, "a message's status")), message_id=message_id)

    def cancel(self, message_id: str) -> bool:
        reply = self._post(self._message_path(message_id), {"Status": "canceled"})
        if reply.status in (400, 404, 409):
            return False
        return _receipt(self._resource(reply, "the answer to a cancellation")).delivery is Delivery.CANCELLED

    def _message_path(self, message_id: str) -> str:
        return f"{self._account}/Messages/{quote(message_id, safe='')}.json"

    def _resource(self, reply: Reply, what: str) -> dict[str, Any]:
        resource = reply.json()
        if not reply.ok or not text(resource.get("status")):
            raise self.read_error(reply, what, _complaint(resource))
        return resource

    def list_messages(self, start: datetime, end: datetime) -> Iterator[Listed]:
        # Twilio filters on the time of sending, perhaps by whole days, and a text can queue for hours.
        last = _midnight(end + timedelta(days=1, seconds=MAX_VALIDITY))
        filters = {"DateSent>": iso_stamp(_midnight(start)), "DateSent<": iso_stamp(last)}
        return reads.created_between(self._outgoing(filters), start, end)

    def candidates(self, outbound: Outbound, called_at: datetime) -> list[Listed]:
        if not (outbound.to and outbound.text):
            return []
        # No date filter: a message that is still queued has no date to be found by.
        newest = islice(self._outgoing({"To": outbound.to}), PAGE_SIZE)
        end = called_at + timedelta(seconds=self.http.timeout) + reads.CLOCK_SKEW
        sender = self._sender(outbound)
        return [
            listed
            for listed in reads.created_between(newest, called_at - reads.CLOCK_SKEW, end)
            if (listed.to, listed.text.strip()) == (outbound.to, outbound.text.strip())
            and (listed.sender == sender or SERVICE_SID.fullmatch(sender))
        ]

    def _outgoing(self, filters: dict[str, str]) -> Iterator[Listed]:
        path = f"{self._account}/Messages.json?{urlencode({**filters, 'PageSize': PAGE_SIZE})}"
        for reply, page in self.http.pages(path, lambda page: page.get("next_page_uri")):
            rows = page.get("messages")
            if not reply.ok or not isinstance(rows, list):
                raise self.read_error(reply, "the list of messages", _complaint(page))
            for row in map(mapping, rows):
                if not (listed := _listed(row)):
                    raise self.read_error(reply, "the list of messages")
                # Other channels, such as "whatsapp:+1…", share the list.
                if row.get("direction") != "inbound" and ":" not in listed.to:
                    yield listed

    def read_status(self, webhook: Webhook) -> Receipt:
        fields = self._verified(webhook, "MessageSid", "MessageStatus")
        resource = {
            "sid": fields["MessageSid"],
            "status": fields["MessageStatus"],
            "error_code": fields.get("ErrorCode"),
        }
        carried = dict(webhook.query_fields()).get("attempt", "")
        return replace(_receipt(resource), attempt_id=reads.attempt_id(carried))

    def read_inbound(self, webhook: Webhook) -> Inbound:
        fields = self._verified(webhook, "MessageSid", "From")
        if "Body" not in fields:
            raise WebhookUnreadable("The request has no Body. Is it a status callback?")
        # The signature has no separators, so a replay could pass as new by moving the next field into this one.
        if not MESSAGE_SID.fullmatch(fields["MessageSid"]):
            raise WebhookRefused("The request's MessageSid is not one of Twilio's.")
        opt_out_type = fields.get("OptOutType", "").upper()
        return Inbound(fields["MessageSid"], fields["From"], fields.get("To", ""), fields["Body"], opt_out_type)

    def _verified(self, webhook: Webhook, *needed: str) -> dict[str, str]:
        return reads.require(verified_twilio_fields(self._token, webhook), *needed)


def _refusal(reply: Reply) -> Answer:
    error = reply.json()
    code = text(error.get("code"))
    outcome = STATUS_OUTCOMES.get(reply.status, Outcome.UNKNOWN)
    # After a server error the text may have gone out, whatever code comes with it.
    if 400 <= reply.status < 500:
        outcome = CODE_OUTCOMES.get(code, outcome)
    return Answer(
        outcome,
        code or f"http_{reply.status}",
        _complaint(error) or f"Twilio answered {reply.status}.",
        request_id=reply.headers.get("twilio-request-id", ""),
        retry_after=reply.retry_after,
        isolated=outcome is Outcome.RETRY and code == SENDER_QUEUE_FULL,
        opted_out=outcome is Outcome.PERMANENT and code == OPTED_OUT,
    )


def _complaint(error: dict[str, Any]) -> str:
    """Twilio's own error shape, or RFC 9457's."""
    return text(error.get("message")) or text(error.get("detail")) or text(error.get("title"))


def _receipt(resource: dict[str, Any]) -> Receipt:
    state, code = text(resource.get("status")), text(resource.get("error_code"))
    return Receipt(
        text(resource.get("sid")),
        DELIVERIES.get(state.lower(), Delivery.PENDING),
        state,
        error_code=code,
        opted_out=code == OPTED_OUT,
        # A price is a debit, so it comes negative.
        cost_micros=micros(text(resource.get("price")).removeprefix("-")),
        currency=text(resource.get("price_unit")).upper() or "USD",
        # Through a Messaging Service it is "0" until a sender is picked.
        segments=count(resource.get("num_segments")) or None,
    )


def _listed(row: dict[str, Any]) -> Listed | None:
    receipt, created_at = _receipt(row), mail_date(row.get("date_created"))
    if not (receipt.message_id and created_at):
        return None
    return Listed(receipt, text(row.get("to")), text(row.get("from")), created_at, text(row.get("body")))


def _midnight(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
