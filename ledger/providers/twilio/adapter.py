"""Twilio Programmable Messaging. It has no idempotency key, so our attempt id rides in the callback URL."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, Self
from urllib.parse import quote, urlencode, urlsplit

from ledger.providers import reads
from ledger.providers.base import Answer, Context, Outbound, Outcome, ProviderError
from ledger.providers.configuration import can_reach, credential, setting
from ledger.providers.http import FORM, Http, HttpProvider, PatientHttp, Response, basic_token, no_sender
from ledger.providers.reads import Delivery, Listed, Receipt
from ledger.providers.twilio import webhooks
from ledger.providers.twilio.answers import (
    CALLBACK_REFUSED,
    DISCARD_REFUSED,
    RCS,
    complaint,
    listed_of,
    receipt_of,
    refusal,
)
from ledger.providers.values import is_spent, iso_stamp, mapping, seconds_until, text, tidy_sender
from ledger.providers.webhooks import Inbound, Webhook

logger = logging.getLogger(__name__)

API_KEY_SETTINGS = ("TWILIO_API_KEY", "TWILIO_API_SECRET")
# By the code with which Twilio refuses each.
OPTIONAL_FIELDS = {CALLBACK_REFUSED: "StatusCallback", DISCARD_REFUSED: "ContentRetention"}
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
        self._context, env = context, context.env
        self._sid = credential(env, "TWILIO_ACCOUNT_SID")
        self._token = credential(env, "TWILIO_AUTH_TOKEN")
        self._has_api_key = any(setting(env, name) for name in API_KEY_SETTINGS)
        self._account = f"/2010-04-01/Accounts/{quote(self._sid, safe='')}"
        self.default_sender = tidy_sender(setting(env, "TWILIO_FROM"))
        self.http = self._connect(Http, self.credential_settings())
        self._public_url = context.public_url.rstrip("/")
        # Twilio refuses a send whose callback it could not reach.
        has_underscore = "_" in urlsplit(self._public_url).netloc
        self.calls_back = can_reach(self.http.base.host, self._public_url) and not has_underscore

    def credential_settings(self) -> tuple[str, ...]:
        return API_KEY_SETTINGS if self._has_api_key else self.required_settings

    def _connect(self, kind: type[Http], login_settings: tuple[str, ...]) -> Http:
        user, password = (credential(self._context.env, name) for name in login_settings)
        basic = basic_token(user, password)
        return kind(
            setting(self._context.env, "TWILIO_BASE_URL", "https://api.twilio.com"),
            setting="TWILIO_BASE_URL",
            timeout=self._context.timeout,
            headers={"authorization": f"Basic {basic}", "accept": "application/json"},
            secrets=[basic, password, self._token],
        )

    @classmethod
    def configure(cls, context: Context) -> Self:
        return cls(context)

    def send(self, outbound: Outbound) -> Answer:
        return super().send(outbound) if self._sender(outbound) else no_sender("TWILIO_FROM")

    def _sender(self, outbound: Outbound) -> str:
        return tidy_sender(outbound.sender) or self.default_sender

    def post(self, outbound: Outbound) -> Response:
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
        if outbound.sensitive:
            fields["ContentRetention"] = "discard"
        return self._create(fields, deadline=time.monotonic() + self.http.timeout)

    def _create(self, fields: dict[str, str], deadline: float) -> Response:
        """Post a message. If Twilio refuses it over a field that it can do without, post it without that field."""
        response = self._post(f"{self._account}/Messages.json", fields, deadline - time.monotonic())
        if response.status != 400:
            return response
        refused = OPTIONAL_FIELDS.get(text(response.json().get("code")))
        if refused not in fields:
            return response
        logger.warning("field_refused", extra={"ids": {"provider": self.name, "field": refused}})
        return self._create({name: value for name, value in fields.items() if name != refused}, deadline)

    def _post(self, path: str, fields: dict[str, str], timeout: float | None = None) -> Response:
        return self.http.request("POST", path, body=urlencode(fields).encode(), headers=FORM, timeout=timeout)

    def interpret(self, response: Response, outbound: Outbound) -> Answer:
        if not response.ok:
            return refusal(response)
        receipt = receipt_of(response.json())
        if not receipt.message_id:
            return self.unreadable(response)
        return Answer(
            Outcome.ACCEPTED,
            message_ids=(receipt.message_id,),
            request_id=response.headers.get("twilio-request-id", ""),
            provider_state=receipt.provider_state,
            segments=receipt.segments,
            cost_micros=receipt.cost_micros,
            currency=receipt.currency,
        )

    def ping(self) -> None:
        if not self._has_api_key:
            self._read_account(self.http)
            return
        # Only a Main API key may read the account.
        response = self.http.request("GET", f"{self._account}/Messages.json?PageSize=1")
        self._rows(response, response.json())

    def _read_account(self, http: Http) -> dict[str, Any]:
        """Return the account's resource. Raises ProviderError unless the account is active."""
        response = http.request("GET", f"{self._account}.json")
        if response.status in (401, 403) and self._has_api_key:
            raise ProviderError("Twilio refused TWILIO_AUTH_TOKEN, so no webhook could be verified. Check it.")
        account = self._resource(response, "the account")
        status = text(account["status"])
        if status != "active":
            raise ProviderError(f"The Twilio account is {status[:40]}. Reactivate it in Twilio's console.")
        return account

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
        if self._public_url and not self.calls_back:
            yield (
                "Twilio cannot post to SMSGUARD_PUBLIC_URL, whose host is local or has an underscore. Texts go out, "
                "but receipts must be polled for and replies, STOP included, are not seen."
            )

    def _account_problems(self) -> Iterator[str]:
        if not ACCOUNT_SID.fullmatch(self._sid):
            yield "TWILIO_ACCOUNT_SID must be AC and 32 hex digits. An API key's SID (SK…) goes in TWILIO_API_KEY."
            return
        try:
            if self._has_api_key:
                self.ping()
            with closing(self._connect(Http, self.required_settings)) as http:
                account = self._read_account(http)
                # Only a balance that can be read counts: a subaccount has none of its own.
                balance = http.request("GET", f"{self._account}/Balance.json").json().get("balance")
        except ProviderError as error:
            yield str(error)
            return
        if text(account.get("type")) == "Trial":
            yield "This is a trial account, which can send only Twilio's sample texts. Upgrade it in Twilio's console."
        elif is_spent(balance):
            yield "The Twilio account has no balance. Add funds, unless it is paid by invoice."

    def receipt(self, message_id: str) -> Receipt | None:
        response = self.http.request("GET", self._message_path(message_id))
        if response.status == 404 and text(response.json().get("code")) == NOT_FOUND:
            return None
        return replace(receipt_of(self._resource(response, "a message's status")), message_id=message_id)

    def cancel(self, message_id: str) -> bool:
        response = self._post(self._message_path(message_id), {"Status": "canceled"})
        if response.status in (400, 404, 409):
            return False
        return receipt_of(self._resource(response, "the answer to a cancellation")).delivery is Delivery.CANCELLED

    def _message_path(self, message_id: str) -> str:
        return f"{self._account}/Messages/{quote(message_id, safe='')}.json"

    def _resource(self, response: Response, what: str) -> dict[str, Any]:
        resource = response.json()
        if not response.ok or not text(resource.get("status")):
            raise self.read_error(response, what, complaint(resource))
        return resource

    def list_messages(self, start: datetime, end: datetime) -> Iterator[Listed]:
        # Twilio filters on the time of sending, perhaps by whole days, and a text can queue for hours.
        last = _midnight(end + timedelta(days=1, seconds=MAX_VALIDITY))
        filters = {"DateSent>": iso_stamp(_midnight(start)), "DateSent<": iso_stamp(last)}
        with closing(self._connect(PatientHttp, self.credential_settings())) as http:
            yield from reads.created_between(self._outgoing(http, filters), start, end)

    def candidates(self, outbound: Outbound, called_at: datetime) -> list[Listed]:
        if not outbound.to or not (outbound.text or outbound.sensitive):
            return []
        end = called_at + timedelta(seconds=self.http.timeout) + reads.CLOCK_SKEW
        found = {}
        for address in (outbound.to, RCS + outbound.to):
            # No date filter: a message that is still queued has no date to be found by.
            newest = islice(self._outgoing(self.http, {"To": address}), PAGE_SIZE)
            for listed in reads.created_between(newest, called_at - reads.CLOCK_SKEW, end):
                if self._looks_like(listed, outbound):
                    found[listed.receipt.message_id] = listed
        return list(found.values())

    def _looks_like(self, listed: Listed, outbound: Outbound) -> bool:
        sender = self._sender(outbound)
        # A Messaging Service picks the sender itself.
        same_sender = listed.sender == sender or bool(SERVICE_SID.fullmatch(sender))
        # Either side may have discarded a sensitive text.
        discarded = outbound.sensitive and not (listed.text and outbound.text)
        return listed.to == outbound.to and same_sender and (discarded or listed.text == outbound.text.strip())

    def _outgoing(self, http: Http, filters: dict[str, str]) -> Iterator[Listed]:
        path = f"{self._account}/Messages.json?{urlencode({**filters, 'PageSize': PAGE_SIZE})}"
        for response, page in http.pages(path, lambda page: page.get("next_page_uri")):
            for row in map(mapping, self._rows(response, page)):
                listed = listed_of(row)
                if listed is None:
                    raise self.read_error(response, "the list of messages")
                # Other channels, such as "whatsapp:+1…", share the list.
                if row.get("direction") != "inbound" and ":" not in listed.to:
                    yield listed

    def _rows(self, response: Response, page: dict[str, Any]) -> list[Any]:
        rows = page.get("messages")
        if not response.ok or not isinstance(rows, list):
            raise self.read_error(response, "the list of messages", complaint(page))
        return rows

    def read_status(self, webhook: Webhook) -> Receipt:
        return webhooks.read_status(self._token, webhook)

    def read_inbound(self, webhook: Webhook) -> Inbound:
        return webhooks.read_inbound(self._token, webhook)


def _midnight(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
