"""Twilio Programmable Messaging. It has no idempotency key, so our attempt id rides in the callback URL."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, Self
from urllib.parse import quote, urlencode, urlsplit

from ledger.providers import reads
from ledger.providers.base import Answer, Context, Outbound, Outcome, ProviderError
from ledger.providers.configuration import credential, setting
from ledger.providers.http import FORM, Http, HttpProvider, Reply, basic_token, no_sender
from ledger.providers.patient_http import PatientHttp
from ledger.providers.reads import Delivery, Listed, Receipt
from ledger.providers.twilio import webhooks
from ledger.providers.twilio.answers import complaint, listed_of, receipt_of, refusal
from ledger.providers.values import is_spent, iso_stamp, mapping, seconds_until, text, tidy_sender
from ledger.providers.webhooks import Inbound, Webhook

NOT_FOUND = "20404"
MAX_VALIDITY = 36_000
PAGE_SIZE = 1000
ACCOUNT_SID = re.compile(r"AC[0-9a-fA-F]{32}")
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
    # Twilio limits the requests in flight, and not their rate.
    poll_rate = 250
    prices_come_late = True
    start_ends_block = True

    def __init__(self, context: Context) -> None:
        self._sid = credential(context.env, "TWILIO_ACCOUNT_SID")
        self._token = credential(context.env, "TWILIO_AUTH_TOKEN")
        self._account = f"/2010-04-01/Accounts/{quote(self._sid, safe='')}"
        self._public_url = context.public_url.rstrip("/")
        self.calls_back = bool(self._public_url)
        self.default_sender = tidy_sender(setting(context.env, "TWILIO_FROM"))
        self._context = context
        self.http = self._connect(Http)

    def _connect(self, kind: type[Http]) -> Http:
        basic = basic_token(self._sid, self._token)
        return kind(
            setting(self._context.env, "TWILIO_BASE_URL", "https://api.twilio.com"),
            setting="TWILIO_BASE_URL",
            timeout=self._context.timeout,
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
            return refusal(reply)
        receipt = receipt_of(reply.json())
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
        return replace(receipt_of(self._resource(reply, "a message's status")), message_id=message_id)

    def cancel(self, message_id: str) -> bool:
        reply = self._post(self._message_path(message_id), {"Status": "canceled"})
        if reply.status in (400, 404, 409):
            return False
        return receipt_of(self._resource(reply, "the answer to a cancellation")).delivery is Delivery.CANCELLED

    def _message_path(self, message_id: str) -> str:
        return f"{self._account}/Messages/{quote(message_id, safe='')}.json"

    def _resource(self, reply: Reply, what: str) -> dict[str, Any]:
        resource = reply.json()
        if not reply.ok or not text(resource.get("status")):
            raise self.read_error(reply, what, complaint(resource))
        return resource

    def list_messages(self, start: datetime, end: datetime) -> Iterator[Listed]:
        # Twilio filters on the time of sending, perhaps by whole days, and a text can queue for hours.
        last = _midnight(end + timedelta(days=1, seconds=MAX_VALIDITY))
        filters = {"DateSent>": iso_stamp(_midnight(start)), "DateSent<": iso_stamp(last)}
        with closing(self._connect(PatientHttp)) as http:
            yield from reads.created_between(self._outgoing(http, filters), start, end)

    def candidates(self, outbound: Outbound, called_at: datetime) -> list[Listed]:
        if not (outbound.to and outbound.text):
            return []
        # No date filter: a message that is still queued has no date to be found by.
        newest = islice(self._outgoing(self.http, {"To": outbound.to}), PAGE_SIZE)
        end = called_at + timedelta(seconds=self.http.timeout) + reads.CLOCK_SKEW
        sender = self._sender(outbound)
        return [
            listed
            for listed in reads.created_between(newest, called_at - reads.CLOCK_SKEW, end)
            if (listed.to, listed.text.strip()) == (outbound.to, outbound.text.strip())
            and (listed.sender == sender or SERVICE_SID.fullmatch(sender))
        ]

    def _outgoing(self, http: Http, filters: dict[str, str]) -> Iterator[Listed]:
        path = f"{self._account}/Messages.json?{urlencode({**filters, 'PageSize': PAGE_SIZE})}"
        for reply, page in http.pages(path, lambda page: page.get("next_page_uri")):
            rows = page.get("messages")
            if not reply.ok or not isinstance(rows, list):
                raise self.read_error(reply, "the list of messages", complaint(page))
            for row in map(mapping, rows):
                if not (listed := listed_of(row)):
                    raise self.read_error(reply, "the list of messages")
                # Other channels, such as "whatsapp:+1…", share the list.
                if row.get("direction") != "inbound" and ":" not in listed.to:
                    yield listed

    def read_status(self, webhook: Webhook) -> Receipt:
        return webhooks.read_status(self._token, webhook)

    def read_inbound(self, webhook: Webhook) -> Inbound:
        return webhooks.read_inbound(self._token, webhook)


def _midnight(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
