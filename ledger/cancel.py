"""Stops a message from going out, where that is still possible."""

from collections.abc import Iterable
from uuid import UUID

from ledger import progress
from ledger.book import Book, for_each
from ledger.changes import Change, check_note
from ledger.models import Event, Message
from ledger.states import NOT_SENT, WAITING, Halt, State


def cancel(message_ids: Iterable[UUID], *, by: str, note: str = "") -> list[Change]:
    """A call in flight cannot be recalled, but no retry follows it."""
    check_note(note)

    def act(book: Book, message: Message) -> Change:
        unfinished = message.state in WAITING | {State.SENDING, State.UNKNOWN} or message.due_at is not None
        unfinished = unfinished or any(attempt.lease_until for attempt in book.attempts(message))
        if unfinished and message.halt != Halt.CANCELLED:
            progress.halt(book, message, Halt.CANCELLED)
            book.note(Event.Kind.CANCELLED, message, by=by, note=note)
        if message.state in NOT_SENT:
            return Change(message)
        return Change(message, False, "It had already been handed to the provider.")

    return for_each(message_ids, act)
