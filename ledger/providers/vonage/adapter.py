"""Vonage's SMS API. Each part of a long text has its own id, and our attempt id rides in `client-ref`."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Self
from urllib.parse import urlencode

from ledger.providers import reads
from ledger.providers.base import Answer, Context, Outbound, ProviderError
from ledger.providers.configuration import credential, setting
from ledger.providers.http import FORM, Http, HttpProvider, Reply, basic_token, no_sender
from ledger.providers.patient_http import PatientHttp
from ledger.providers.reads import Listed, Receipt
from ledger.providers.values import is_spent, seconds_until, text, tidy_sender
from ledger.providers.vonage import answers, webhooks
from ledger.providers.vonage.reports import Reports
from ledger.providers.webhooks import Inbound, Webhook
from ledger.values.segments import measure

MIN_TTL_MS, MAX_TTL_MS = 20_000, 604_800_000
MAX_CALLBACK_LENGTH = 100
SENDER = re.compile(r"\+?[1-9][0-9]{2,14}|(?=.*[A-Za-z])[!-~]{1,11}")


class Vonage(HttpProvider, reads.ReadsReceipts, reads.ListsMessages, reads.FindsOrphans, reads.ReceivesWebhooks):
    name = "vonage"
    label = "Vonage"
    required_settings = ("VONAGE_API_KEY", "VONAGE_API_SECRET")
    absence_is_final = False
    # Reports allow ten requests a second, and a long text takes one for each part.
    poll_rate = 5
    reads_are_charged = True
    id_per_part = True

    def __init__(self, context: Context) -> None:
        self._context, env = context, context.env
        self._key = credential(env, "VONAGE_API_KEY")
        self._proof = webhooks.Proof.from_env(env)
        self.missing_proof = "" if self._proof.is_set else "VONAGE_SIGNATURE_SECRET or VONAGE_WEBHOOK_TOKEN"
        self._callback = self._proof.callback(context.public_url)
        # A longer one would have every send refused. Without it, the dashboard's address is used.
        self.calls_back = 0 < len(self._callback) <= MAX_CALLBACK_LENGTH
        self.default_sender = tidy_sender(setting(env, "VONAGE_FROM"))
        # Only reports name the account's currency.
        self._currency = setting(env, "VONAGE_CURRENCY", "EUR").upper()
        if not re.fullmatch(r"[A-Z]{3}", self._currency):
            raise ValueError("VONAGE_CURRENCY must be a three-letter code such as EUR or USD.")
        self.http = self._connect(Http, "VONAGE_BASE_URL", "https://rest.nexmo.com")
        # Whoever points sends elsewhere does not expect reports to reach Vonage itself.
        at_vonage = self.http.base.host.endswith(".nexmo.com")
        self._reports_url = "https://api.nexmo.com" if at_vonage else setting(env, "VONAGE_BASE_URL")
        reports = self._connect(Http, "VONAGE_REPORTS_URL", self._reports_url)
        self._reports = Reports(reports, self._key, self._currency, self.read_error)

    def _connect(self, kind: type[Http], name: str, default: str) -> Http:
        secret = credential(self._context.env, "VONAGE_API_SECRET")
        basic = basic_token(self._key, secret)
        return kind(
            setting(self._context.env, name, default),
            setting=name,
            timeout=self._context.timeout,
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
        return answers.interpret(reply, self._currency) or self.unreadable(reply)

    def ping(self) -> None:
        self._balance()

    def _balance(self) -> str:
        reply = self.http.request("GET", "/account/get-balance")
        body = reply.json()
        if not reply.ok or not text(body.get("value")):
            raise self.read_error(reply, "the balance", answers.complaint(body))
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
        return self._reports.receipt(message_id)

    def list_messages(self, start: datetime, end: datetime) -> Iterator[Listed]:
        with closing(self._connect(PatientHttp, "VONAGE_REPORTS_URL", self._reports_url)) as http:
            yield from replace(self._reports, http=http).between(start, end)

    def candidates(self, outbound: Outbound, called_at: datetime) -> list[Listed]:
        end = called_at + timedelta(seconds=self.http.timeout) + reads.CLOCK_SKEW
        nearby = self._reports.between(called_at - reads.CLOCK_SKEW, end)
        return [listed for listed in nearby if listed.receipt.attempt_id == outbound.attempt_id]

    def read_status(self, webhook: Webhook) -> Receipt:
        return webhooks.read_status(self._proof, webhook, self._currency)

    def read_inbound(self, webhook: Webhook) -> Inbound:
        return webhooks.read_inbound(self._proof, webhook)
