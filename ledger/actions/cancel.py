"""Stops a message from going out, where that is still possible."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from uuid import UUID

from django.conf import settings
from django.db.models import Q

from ledger.core import progress
from ledger.core.book import Book, for_each
from ledger.core.changes import Change, check_note
from ledger.core.pool import release_connection
from ledger.models import Attempt, Event, Message, Run
from ledger.providers import registry
from ledger.providers.base import ProviderError
from ledger.providers.reads import Cancels, Delivery, Receipt
from ledger.receipts.apply import apply_receipt
from ledger.states import NOT_SENT, WAITING, Halt, State

MOST_IN_FLIGHT = 16
HANDED_OVER = "It had already been handed to the provider."
REFUSED = "The provider did not cancel it."
UNCONFIRMED = "The provider gave no usable answer, so it may still be delivered."
NOT_ASKED = "There was no time left to ask the provider. Cancel it again."


def cancel(message_ids: Iterable[UUID], *, by: str, note: str = "") -> list[Change]:
    """A call in flight cannot be recalled, but no retry follows it. Call this outside any transaction."""
    check_note(note)
    halted = for_each(message_ids, partial(_halt, by=by, note=note))
    messages = {message.id: message for message, _ in halted}
    obstacles: dict[UUID, str] = {}
    taken = [attempt for _, attempts in halted for attempt in attempts]
    if taken:
        answers = _ask_providers(taken)
        obstacles = {attempt.message_id: obstacle for attempt, obstacle in answers.items() if obstacle}
        confirmed = {attempt.id for attempt, obstacle in answers.items() if not obstacle}
        fresh = for_each((attempt.message_id for attempt in taken), partial(_record, confirmed=confirmed))
        messages |= {message.id: message for message in fresh}
    return [
        Change(message) if message.state in NOT_SENT else Change(message, False, obstacles.get(key, HANDED_OVER))
        for key, message in messages.items()
    ]


def cancel_run(run: Run, *, by: str, note: str = "") -> list[Change]:
    """Cancel all that the run has waiting, and any retry of a call that is in flight."""
    waiting = Q(state__in=[*WAITING, State.SENDING]) | Q(due_at__isnull=False)
    return cancel(Message.objects.filter(waiting, run=run).values_list("id", flat=True), by=by, note=note)


def _halt(book: Book, message: Message, *, by: str, note: str) -> tuple[Message, list[Attempt]]:
    """Make no further call, and pick out the attempts that their provider may still be able to stop."""
    taken = [attempt for attempt in book.attempts(message) if _may_be_recalled(attempt)]
    if (taken or progress.is_unfinished(book, message)) and message.halt != Halt.CANCELLED:
        progress.halt(book, message, Halt.CANCELLED)
        book.note(Event.Kind.CANCELLED, message, by=by, note=note)
    return message, taken


def _may_be_recalled(attempt: Attempt) -> bool:
    on_its_way = attempt.outcome == Attempt.Outcome.ACCEPTED and not attempt.delivery
    return on_its_way and isinstance(registry.get(attempt.provider), Cancels)


def _ask_providers(attempts: list[Attempt]) -> dict[Attempt, str]:
    """Why each was not cancelled; nothing where its provider confirms that it was."""
    # Gives a pooled connection back for the wait.
    release_connection()
    ask = partial(_ask, deadline=time.monotonic() + settings.SMSGUARD_PROVIDER_TIMEOUT)
    with ThreadPoolExecutor(MOST_IN_FLIGHT) as pool:
        return dict(zip(attempts, pool.map(ask, attempts), strict=True))


def _ask(attempt: Attempt, *, deadline: float) -> str:
    if time.monotonic() > deadline:
        return NOT_ASKED
    provider = registry.get(attempt.provider)
    try:
        return "" if isinstance(provider, Cancels) and provider.cancel(attempt.provider_message_id) else REFUSED
    except ProviderError:
        return UNCONFIRMED


def _record(book: Book, message: Message, *, confirmed: set[UUID]) -> Message:
    for attempt in book.attempts(message):
        if attempt.id in confirmed:
            apply_receipt(book, message, attempt, Receipt(attempt.provider_message_id, Delivery.CANCELLED, "cancelled"))
    return message
