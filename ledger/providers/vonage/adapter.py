"""Vonage's SMS API. Each part of a long text has its own id, and our attempt id rides in `client-ref`."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Self
from urllib.parse import urlencode

from ledger.providers import reads
from ledger.providers.base import Answer, Context, Outbound, ProviderError
from ledger.providers.configuration import can_reach, credential, setting
from ledger.providers.http import FORM, Http, HttpProvider, PatientHttp, Response, basic_token, no_sender
from ledger.providers.reads import Listed, Receipt
from ledger.providers.values import is_spent, seconds_until, text, tidy_sender
from ledger.providers.vonage import answers, webhooks
from ledger.providers.vonage.proof import Proof
from ledger.providers.vonage.reports import Reports
from ledger.providers.webhooks import Inbound, Webhook
from ledger.values.segments import measure

MIN_TTL_MS, MAX_TTL_MS = 20_000, 604_800_000
MAX_CALLBACK_LENGTH = 100
# A number reserved for fiction: a report on it has no records to charge for.
NOBODY = "+12025550199"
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
        self._proof = Proof.from_env(env)
        self.missing_proof = "" if self._proof.is_set else "VONAGE_SIGNATURE_SECRET or VONAGE_WEBHOOK_TOKEN"
        self._callback = self._proof.callback(context.public_url)
        self.default_sender = tidy_sender(setting(env, "VONAGE_FROM"))
        # Only reports name the account's currency.
        self._currency = setting(env, "VONAGE_CURRENCY", "EUR").upper()
        if not re.fullmatch(r"[A-Z]{3}", self._currency):
            raise ValueError("VONAGE_CURRENCY must be a three-letter code such as EUR or USD.")
        self.http = self._connect(Http, "VONAGE_BASE_URL", "https://rest.nexmo.com")
        # A callback that Vonage cannot use would have every send refused. Without one, the dashboard's is used.
        fits = 0 < len(self._callback) <= MAX_CALLBACK_LENGTH
        self.calls_back = fits and can_reach(self.http.base.host, context.public_url)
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

    def post(self, outbound: Outbound) -> Response:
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

    def interpret(self, response: Response, outbound: Outbound) -> Answer:
        return answers.interpret(response, self._currency) or self.unreadable(response)

    def ping(self) -> None:
        self._balance()

    def _balance(self) -> str:
        response = self.http.request("GET", "/account/get-balance")
        body = response.json()
        if not response.ok or not text(body.get("value")):
            raise self.read_error(response, "the balance", answers.complaint(body))
        return text(body["value"])

    def problems(self) -> list[str]:
        return [*self._setting_problems(), *self._account_problems()]

    def _account_problems(self) -> Iterator[str]:
        try:
            balance = self._balance()
        except ProviderError as error:
            yield str(error)
            return
        if is_spent(balance):
            yield "The Vonage account has no balance. Top it up, unless it is paid by invoice."
        now = datetime.now(UTC)
        try:
            list(self._reports.between(now - timedelta(minutes=2), now - timedelta(minutes=1), to=NOBODY))
        except ProviderError as error:
            yield (
                "The Reports API does not answer, so smsguard cannot poll for receipts, find a lost answer or check "
                f"the bill. Ask Vonage to enable it. {error}"
            )

    def _setting_problems(self) -> Iterator[str]:
        if not self.default_sender:
            yield "VONAGE_FROM is not set, so a message that names no sender cannot be sent."
        elif not SENDER.fullmatch(self.default_sender):
            yield (
                "VONAGE_FROM must be a number with its country code and no leading 00, "
                "or a name of up to 11 characters without spaces."
            )
        if self._context.public_url and not can_reach(self.http.base.host, self._context.public_url):
            yield "Vonage cannot post to SMSGUARD_PUBLIC_URL, whose host is local. No reply is seen, not even STOP."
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
        if not outbound.to:
            # It was erased, and without it the search would be charged for the whole account's records.
            return []
        end = called_at + timedelta(seconds=self.http.timeout) + reads.CLOCK_SKEW
        nearby = self._reports.between(called_at - reads.CLOCK_SKEW, end, to=outbound.to)
        return [listed for listed in nearby if listed.receipt.attempt_id == outbound.attempt_id]

    def read_status(self, webhook: Webhook) -> Receipt:
        return webhooks.read_status(self._proof, webhook, self._currency)

    def read_inbound(self, webhook: Webhook) -> Inbound:
        return webhooks.read_inbound(self._proof, webhook)
