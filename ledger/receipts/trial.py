"""Follows one real text to its receipt, to show which of a provider's channels work."""

import time
from enum import StrEnum
from typing import NamedTuple
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from ledger.core.book import open_book
from ledger.models import Attempt, Message, WebhookRefusal
from ledger.providers import reads, reasons
from ledger.providers.base import Provider, ProviderError
from ledger.receipts.apply import apply_receipt, attempt_in
from ledger.states import WENT_OUT, State

SECONDS_BETWEEN_LOOKS = 0.25
SECONDS_BETWEEN_POLLS = 2
SECONDS_BETWEEN_CHARGED_POLLS = 10


class Status(StrEnum):
    WORKED = "worked"
    FAILED = "FAILED"
    # Nothing went wrong, but the proof did not come in the time allowed.
    UNPROVEN = "unproven"
    SKIPPED = "skipped"


class Step(NamedTuple):
    name: str
    status: Status
    detail: str


def calls_billed(provider: Provider) -> int | None:
    """Count the sends on a bill of totals. Return None for any other bill, and for one that cannot be read."""
    try:
        return provider.usage().calls if isinstance(provider, reads.ReadsUsage) else None
    except ProviderError:
        return None


def send_step(message: Message) -> Step:
    if message.state in WENT_OUT:
        return Step("send", Status.WORKED, f"The provider's id for it is {message.provider_message_id}.")
    if message.state in (State.UNKNOWN, State.SENDING):
        return Step("send", Status.FAILED, f"It may or may not have gone out. {message.detail}")
    return Step("send", Status.FAILED, f"It did not go out. {_explain(message)}".strip())


class Trial:
    """Follows a message that the provider accepted, or may have. `billed_before` is `calls_billed` before the send."""

    def __init__(self, provider: Provider, message_id: UUID, billed_before: int | None) -> None:
        self._provider = provider
        self._billed_before = billed_before
        self._attempt = Attempt.objects.select_related("message").filter(message_id=message_id).latest("number")
        self._poll_step = Step("poll", Status.SKIPPED, "There is no id to ask about.")
        self._expects_webhook = isinstance(provider, reads.ReceivesWebhooks) and provider.calls_back

    def follow(self, seconds: float) -> list[Step]:
        """Wait until every channel has shown itself, or for so many seconds, and say how each step went."""
        deadline = time.monotonic() + seconds
        charged = isinstance(self._provider, reads.ReadsReceipts) and self._provider.reads_are_charged
        next_poll = 0.0
        while True:
            self._reload()
            if self._attempt.provider_message_id and time.monotonic() >= next_poll:
                self._poll()
                next_poll = time.monotonic() + (SECONDS_BETWEEN_CHARGED_POLLS if charged else SECONDS_BETWEEN_POLLS)
            if self._is_complete() or time.monotonic() >= deadline:
                break
            time.sleep(SECONDS_BETWEEN_LOOKS)
        return [send_step(self._attempt.message), self._delivery(), self._webhook(), self._poll_step, self._bill()]

    def _reload(self) -> None:
        self._attempt = Attempt.objects.select_related("message").get(id=self._attempt.id)

    def _is_complete(self) -> bool:
        awaits_webhook = self._expects_webhook and self._attempt.webhook_at is None
        return bool(self._attempt.delivery) and not awaits_webhook and self._poll_step.status != Status.UNPROVEN

    def _poll(self) -> None:
        if not isinstance(self._provider, reads.ReadsReceipts):
            self._poll_step = Step("poll", Status.SKIPPED, "This provider cannot be polled.")
            return
        try:
            receipt = self._provider.receipt(self._attempt.provider_message_id)
        except ProviderError as error:
            self._poll_step = Step("poll", Status.FAILED, str(error))
            return
        if receipt is None:
            status = Status.FAILED if self._provider.absence_is_final else Status.UNPROVEN
            self._poll_step = Step("poll", status, "The provider answers, but has no record of the text.")
            return
        with open_book(self._attempt.message.agent_id) as book:
            [message] = book.messages([self._attempt.message_id])
            apply_receipt(book, message, attempt_in(book, message, self._attempt.id), receipt)
        self._poll_step = Step("poll", Status.WORKED, f"The provider says {receipt.provider_state[:40]!r}.")
        self._reload()

    def _delivery(self) -> Step:
        if self._attempt.delivery == reads.Delivery.DELIVERED:
            return Step("delivery", Status.WORKED, "The carrier says that it reached the phone.")
        if self._attempt.delivery:
            return Step("delivery", Status.FAILED, _explain(self._attempt.message))
        return Step("delivery", Status.UNPROVEN, "No final receipt has come. Some carriers give none: see the phone.")

    def _webhook(self) -> Step:
        if not isinstance(self._provider, reads.ReceivesWebhooks):
            return Step("webhook", Status.SKIPPED, f"{self._provider.label} posts no receipts, and no replies.")
        if self._attempt.webhook_at:
            return Step("webhook", Status.WORKED, "A receipt came and was verified.")
        if not self._expects_webhook:
            return Step("webhook", Status.FAILED, "The send could name no address for receipts: see the problem above.")
        refusals = WebhookRefusal.objects.filter(provider=self._provider.name, last_at__gte=self._attempt.started_at)
        refusal = refusals.filter(route="status").order_by("last_at").last()
        if refusal:
            return Step("webhook", Status.FAILED, f"A request came and was refused. {refusal.reason}")
        advice = f"Is `smsguard serve` running on this database, and reachable at {settings.SMSGUARD_PUBLIC_URL}?"
        return Step("webhook", Status.FAILED, f"No receipt came. {advice}")

    def _bill(self) -> Step:
        try:
            is_billed = self._is_on_the_bill()
        except ProviderError as error:
            return Step("bill", Status.FAILED, str(error))
        if is_billed:
            return Step("bill", Status.WORKED, "The bill can be read, and counts the text.")
        return Step("bill", Status.UNPROVEN, "The bill does not count the text yet. Run `smsguard reconcile` later.")

    def _is_on_the_bill(self) -> bool:
        if isinstance(self._provider, reads.ListsMessages):
            start, end = self._attempt.started_at - reads.CLOCK_SKEW, timezone.now() + reads.CLOCK_SKEW
            listed = self._provider.list_messages(start, end)
            return any(row.receipt.message_id == self._attempt.provider_message_id for row in listed)
        if isinstance(self._provider, reads.ReadsUsage):
            billed_now = self._provider.usage().calls
            return self._billed_before is not None and billed_now > self._billed_before
        return False


def _explain(message: Message) -> str:
    reason = reasons.lookup(message.provider, message.code, undelivered=message.state == State.UNDELIVERED)
    next_step = reason.next_step if reason and not reason.passing else ""
    return " ".join(filter(None, [message.code and f"Code {message.code}.", message.detail, next_step]))
