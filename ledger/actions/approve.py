"""What an approver can do about held messages."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any
from uuid import UUID

from ledger.core import progress
from ledger.core.book import Book, for_each, in_books, open_book
from ledger.core.changes import Change, check_note, unchanged
from ledger.errors import Invalid, NotPossible
from ledger.models import Event, Message, Run
from ledger.sending import drafts, sequence, successors
from ledger.sending.facts import Facts
from ledger.states import Halt, Hold, State, Succession

LARGEST_GRANT = 10_000


def approve(shown: Mapping[UUID, Collection[str]], *, by: str, note: str = "") -> list[Change]:
    """Lift the holds that the approver was shown on each message. Any other hold still keeps it."""
    check_note(note)

    def act(book: Book, messages: list[Message]) -> list[Change]:
        facts = Facts(book.transaction, messages)
        return [_approve(book, message, facts, shown[message.id], by, note) for message in messages]

    return in_books(shown, act)


def _approve(book: Book, message: Message, facts: Facts, shown: Collection[str], by: str, note: str) -> Change:
    if message.state != State.HELD:
        return unchanged(message, "held")
    ruling = sequence.judge(book, message, facts, lifting=shown)
    if ruling.holds:
        # Nothing is lifted until all of it is, so that the next card shows every reason.
        every = [hold for hold in Hold if hold in ruling.holds or hold in (message.holds or ())]
        progress.hold(book, message, every)
        if Hold.POSSIBLE_OPT_OUT in ruling.holds:
            return Change(message, False, f"{ruling.obstacle} Confirm or clear that first.")
        return Change(message, False, f"It is also held for a reason that you were not shown: {ruling.obstacle}")
    if not ruling.refusal:
        message.decided_by = by
        book.note(Event.Kind.APPROVED, message, by=by, note=note, holds=[hold for hold in Hold if hold in shown])
    sequence.carry_out(book, message, facts, ruling)
    return Change(message, not ruling.refusal, ruling.obstacle)


def approve_edited(
    held: Message, shown: Collection[str], *, text: str, title: str | None = None, by: str, note: str = ""
) -> Message:
    """Put the approver's own words in place of a held message, and return that successor.

    It may come back held, for a reason that the approver was not shown.
    """
    check_note(note)
    with open_book(held.agent_id) as book:
        [held] = book.messages([held.id])
        if held.state != State.HELD:
            raise NotPossible(unchanged(held, "held").obstacle)
        if held.successor_id:
            raise NotPossible("The agent has asked for other words since. Decide on those instead.")
        title = held.title if title is None else title
        edited = drafts.copy_of(book, held, recipient=held.recipient, title=title, text=text, sender=held.sender)
        edited.holds, edited.lifted, edited.decided_by = held.holds, held.lifted, by
        edited.send_at, edited.expires_at = held.send_at, held.expires_at
        successors.make_way(book, held)
        held.decided_by = by
        facts = Facts(book.transaction, [edited])
        ruling = sequence.judge(book, edited, facts, lifting=shown)
        if ruling.refusal:
            raise NotPossible(ruling.obstacle)
        successors.link(book, held, edited, Succession.EDIT)
        for message in (held, edited):
            book.note(Event.Kind.EDITED, message, by=by, note=note)
        sequence.carry_out(book, edited, facts, ruling)
    return edited


def deny(message_ids: Iterable[UUID], *, by: str, reason: str) -> list[Change]:
    """Refuse held messages for good. The agent reads the reason."""
    check_note(reason)

    def act(book: Book, message: Message) -> Change:
        if message.state != State.HELD:
            return unchanged(message, "held")
        message.decided_by = by
        progress.halt(book, message, Halt.DENIED, reason.strip())
        book.note(Event.Kind.DENIED, message, by=by, note=reason)
        return Change(message)

    return for_each(message_ids, act)


def grant(run: Run, extra: int, *, seen_limit: int, shown: Collection[UUID], by: str, note: str = "") -> list[Change]:
    """Raise the run's budget, and let go those of the `shown` messages that only the budget kept, oldest first.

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
        book.note(Event.Kind.GRANTED, run, by=by, note=note, extra=extra, limit=run.limit)
        messages = [message for message in book.messages(sorted(shown)) if message.run_id == run.id]
        return _reconsider(book, messages, by, Hold.BUDGET, grant=True)


def reconsider(message_ids: Iterable[UUID], *, by: str) -> list[Change]:
    """Let go the messages that were held only for a possible opt-out, once that has been cleared."""
    return in_books(message_ids, lambda book, messages: _reconsider(book, messages, by, Hold.POSSIBLE_OPT_OUT))


def _reconsider(book: Book, messages: list[Message], by: str, cured: Hold, **data: Any) -> list[Change]:
    facts, changes = Facts(book.transaction, messages), []
    for message in messages:
        if message.state != State.HELD:
            changes.append(unchanged(message, "held"))
            continue
        ruling = sequence.judge(book, message, facts)
        if not ruling.obstacle:
            message.decided_by = by
            book.note(Event.Kind.APPROVED, message, by=by, holds=[cured], **data)
        sequence.carry_out(book, message, facts, ruling)
        changes.append(Change(message, not ruling.obstacle, ruling.obstacle))
    return changes
