"""What an approver can do about held messages."""

from collections.abc import Collection, Iterable, Mapping
from uuid import UUID

from ledger.core import progress
from ledger.core.book import Book, for_each, in_books, open_book
from ledger.core.changes import Change, check_note, unchanged
from ledger.errors import Invalid, NotPossible
from ledger.models import Event, Message, Run
from ledger.sending import admit, guards
from ledger.sending.facts import Facts
from ledger.states import Halt, Hold, State

LARGEST_GRANT = 10_000


def approve(shown: Mapping[UUID, Collection[str]], *, by: str, note: str = "") -> list[Change]:
    """Lift the holds that the approver was shown on each message. Any other hold still keeps it."""
    check_note(note)

    def act(book: Book, messages: list[Message]) -> list[Change]:
        facts = Facts(book, messages)
        return [_approve(book, message, facts, shown[message.id], by, note) for message in messages]

    return in_books(shown, act)


def _approve(book: Book, message: Message, facts: Facts, shown: Collection[str], by: str, note: str) -> Change:
    if message.state != State.HELD:
        return unchanged(message, "held")
    if reason := guards.refusal(message, facts):
        progress.halt_and_note(book, message, reason)
        return Change(message, False, str(reason.label))
    if remaining := admit.remaining_holds(message, book.run(message), facts, shown):
        admit.hold(book, message, [r for r in guards.HOLDS if r in remaining or r in (message.holds or ())])
        return Change(message, False, f"It is also held for a reason that you were not shown: {remaining[0].label}.")
    lifted = [reason for reason in guards.HOLDS if reason in shown]
    message.lifted = [reason for reason in lifted if reason in admit.LASTING_LIFTS] + (message.lifted or []) or None
    book.note(Event.Kind.APPROVED, message, by=by, note=note, holds=lifted)
    admit.release(book, message, facts)
    return Change(message)


def deny(message_ids: Iterable[UUID], *, by: str, reason: str) -> list[Change]:
    """The agent reads the reason."""
    check_note(reason)

    def act(book: Book, message: Message) -> Change:
        if message.state != State.HELD:
            return unchanged(message, "held")
        progress.halt(book, message, Halt.DENIED, reason.strip())
        book.note(Event.Kind.DENIED, message, by=by, note=reason)
        return Change(message)

    return for_each(message_ids, act)


def grant(run: Run, extra: int, *, seen_limit: int, by: str, note: str = "") -> list[Message]:
    """Raise the run's budget, and return the held messages that this released.

    `seen_limit` is the limit that the approver was looking at, so a double click grants once.
    """
    check_note(note)
    if not 1 <= extra <= LARGEST_GRANT:
        raise Invalid("extra", f"Grant between 1 and {LARGEST_GRANT:,} extra sends.")
    with open_book(run.agent_id) as book:
        run = book.runs([run.id])[run.id]
        if run.limit != seen_limit:
            raise NotPossible(f"This run's budget has just changed to {run.limit}, so nothing more was granted.")
        run.limit += extra
        book.save(run)
        book.note(Event.Kind.GRANTED, run, by=by, note=note, extra=extra, limit=run.limit)
        held = Message.objects.filter(run=run, state=State.HELD).order_by("id").values_list("id", flat=True)
        waiting = [message for message in book.messages(list(held)) if Hold.BUDGET in (message.holds or ())]
        facts = Facts(book, waiting)
        return [m for m in waiting if run.used < run.limit and _release_on_grant(book, m, facts, by)]


def _release_on_grant(book: Book, message: Message, facts: Facts, by: str) -> bool:
    if reason := guards.refusal(message, facts):
        progress.halt_and_note(book, message, reason)
        return False
    if remaining := admit.remaining_holds(message, book.run(message), facts, ()):
        admit.hold(book, message, remaining)
        return False
    book.note(Event.Kind.APPROVED, message, by=by, holds=[Hold.BUDGET], grant=True)
    admit.release(book, message, facts)
    return True
