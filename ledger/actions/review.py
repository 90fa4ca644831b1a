"""What an operator can do about messages that failed, or whose fate is unknown."""

from collections.abc import Iterable
from datetime import timedelta
from uuid import UUID

from django.conf import settings

from ledger.core import content, progress
from ledger.core.book import Book, for_each, in_books, open_book
from ledger.core.changes import Change, check_note, unchanged
from ledger.errors import Invalid, KeyTaken, NotPossible
from ledger.models import Attempt, Event, Message
from ledger.sending import drafts, guards, sequence, successors
from ledger.sending.facts import Facts
from ledger.states import NEEDS_REVIEW, NOT_SENT, Channel, Halt, Hold, State, Succession
from ledger.values import phones

LONGEST_ADDRESS = 200
RESENDABLE = NEEDS_REVIEW | NOT_SENT | {State.ACCEPTED, State.DELIVERED}


def mark_reviewed(message_ids: Iterable[UUID], *, by: str, note: str = "") -> list[Change]:
    check_note(note)

    def act(book: Book, message: Message) -> Change:
        if message.state not in NEEDS_REVIEW or message.reviewed_at:
            return Change(message, False, "It is not waiting for review.")
        message.reviewed_at = book.now
        book.note(Event.Kind.REVIEWED, message, by=by, note=note)
        return Change(message)

    return for_each(message_ids, act)


def settle_unknown(message_ids: Iterable[UUID], *, sent: bool, by: str, note: str = "") -> list[Change]:
    """Record a person's finding. The provider's own word still overrides it, should that come."""
    check_note(note)

    def act(book: Book, message: Message) -> Change:
        if message.state != State.UNKNOWN:
            return unchanged(message, "unknown")
        if any(attempt.lease_until for attempt in book.attempts(message)):
            return Change(message, False, "A call that may settle it is in flight; look again in a moment.")
        for attempt in book.attempts(message):
            if attempt.outcome == Attempt.Outcome.UNKNOWN and not attempt.verdict:
                attempt.verdict = Attempt.Verdict.SENT if sent else Attempt.Verdict.NOT_SENT
        progress.conclude(book, message)
        book.note(Event.Kind.MARKED_SENT if sent else Event.Kind.MARKED_NOT_SENT, message, by=by, note=note)
        return Change(message)

    return for_each(message_ids, act)


def unmark(message_ids: Iterable[UUID], *, by: str, note: str = "") -> list[Change]:
    """Take back a mistaken Mark sent, so that the message is unknown again."""
    check_note(note)

    def act(book: Book, message: Message) -> Change:
        if (message.state, message.code) != (State.ACCEPTED, progress.MARKED_SENT):
            return Change(message, False, "It does not rest on a person's finding, so there is nothing to take back.")
        for attempt in book.attempts(message):
            if attempt.verdict == Attempt.Verdict.SENT:
                attempt.verdict = ""
        progress.conclude(book, message)
        book.note(Event.Kind.UNMARKED, message, by=by, note=note)
        return Change(message)

    return for_each(message_ids, act)


def replay(message_ids: Iterable[UUID], *, by: str, note: str = "", renew_expiry: bool = False) -> list[Change]:
    """Put dead letters through every guard again, each under its own key."""
    check_note(note)

    def act(book: Book, messages: list[Message]) -> list[Change]:
        obstacles = [_prepare_replay(book, message, renew_expiry) for message in messages]
        facts = Facts(book.transaction, messages)
        return [
            Change(message, False, obstacle) if obstacle else _replay(book, message, facts, by, note)
            for message, obstacle in zip(messages, obstacles, strict=True)
        ]

    return in_books(message_ids, act)


def _prepare_replay(book: Book, message: Message, renew_expiry: bool) -> str:
    """Return what prevents a replay. If nothing does, the message has its text and a time to go in."""
    if message.state != State.DEAD:
        return unchanged(message, "a dead letter").obstacle
    if message.redacted_at:
        return "Its text has been redacted."
    if message.expires_at <= book.now and not renew_expiry:
        return "It is past its expiry. Renew that if it is still worth sending."
    if message.variables is not None:
        fault = content.render(message, drafts.template_named(book, message.template))
        if fault:
            return fault
    if renew_expiry:
        message.expires_at = max(message.expires_at, book.now + timedelta(seconds=settings.SMSGUARD_EXPIRY))
    return ""


def _replay(book: Book, message: Message, facts: Facts, by: str, note: str) -> Change:
    # No device got it, or it would not be dead, so the user's devices are chosen afresh. So are its look-alikes.
    message.devices = None
    message.lifted = [hold for hold in message.lifted or () if hold != Hold.LOOK_ALIKE] or None
    ruling = sequence.judge(book, message, facts)
    if ruling.holds and not sequence.has_room_to_hold(book, book.run(message)):
        return Change(message, False, f"{ruling.holds[0].label}, and the inbox has no room to hold it.")
    if not ruling.refusal:
        message.halt, message.round = "", message.round + 1
        book.note(Event.Kind.REPLAYED, message, by=by, note=note)
    sequence.carry_out(book, message, facts, ruling)
    return Change(message, False, ruling.obstacle) if ruling.refusal else Change(message)


def resend(
    original: Message,
    *,
    by: str,
    note: str = "",
    to: str | None = None,
    text: str | None = None,
    sender: str | None = None,
    despite: UUID | None = None,
) -> Message:
    """Order a second message, optionally corrected, and return it. It is guarded, and may come back held.

    A booking keeps its time and its expiry, if that time is still ahead.
    Raises KeyTaken where the corrected recipient already has such a message, unless `despite` is that one's id.
    """
    check_note(note)
    with open_book(original.agent_id) as book:
        [original] = book.messages([original.id])
        chain = successors.chain(book, original)
        _check_resendable(book, chain)
        copy = drafts.copy_of(
            book,
            original,
            recipient=_recipient(original, to),
            title=original.title,
            text=original.text if text is None else text,
            sender=_sender(original, sender),
        )
        if original.send_at and original.send_at > book.now:
            copy.send_at, copy.expires_at = original.send_at, original.expires_at
        holder = successors.holder_of_key(book, copy)
        confirmed = successors.chain(book, holder) if holder else []
        if holder and original not in confirmed and holder.id != despite:
            raise KeyTaken(holder.id)
        successors.link(book, chain[-1], copy, Succession.RESEND)
        _retire_original(book, original)
        _pass_guards(book, copy, confirmed=[original, *confirmed])
        for message in (original, copy):
            book.note(Event.Kind.RESENT, message, by=by, note=note, original=str(original.id), copy=str(copy.id))
    return copy


def is_superseded(original: Message) -> bool:
    """Say whether a resend, or a later message that has not ended unsent, stands in its place."""
    later = original.successor
    return later is not None and (_stands_in(later) or is_superseded(later))


def _stands_in(successor: Message) -> bool:
    return successor.succession == Succession.RESEND or successor.state not in NOT_SENT


def _check_resendable(book: Book, chain: list[Message]) -> None:
    original, *later = chain
    if any(map(_stands_in, later)):
        raise NotPossible("It has been resent or replaced already. To send another, resend the newest.")
    if original.state not in RESENDABLE or any(attempt.lease_until for attempt in book.attempts(original)):
        raise NotPossible("It is still on its way, so it cannot be resent.")


def _recipient(original: Message, to: str | None) -> str:
    recipient = original.recipient if to is None else to.strip()
    if to is not None and original.channel == Channel.SMS:
        try:
            recipient = phones.normalise(to, settings.SMSGUARD_DEFAULT_REGION)
        except phones.BadNumber as error:
            raise Invalid("to", str(error)) from None
    if not 0 < len(recipient) <= LONGEST_ADDRESS:
        raise Invalid("to", f"Give the recipient, in at most {LONGEST_ADDRESS} characters.")
    return recipient


def _sender(original: Message, sender: str | None) -> str:
    if sender is None:
        return original.sender
    content.check_storable("sender", sender)
    if len(sender) > LONGEST_ADDRESS:
        raise Invalid("sender", f"Give the sender in at most {LONGEST_ADDRESS} characters.")
    return sender.strip()


def _retire_original(book: Book, original: Message) -> None:
    """No retry or replay may follow the copy out."""
    if original.state not in NOT_SENT:
        progress.halt(book, original, Halt.RESENT)
    original.reviewed_at = book.now


def _pass_guards(book: Book, copy: Message, confirmed: list[Message]) -> None:
    """The person has confirmed this very text, a slot for it, and that it may repeat the `confirmed` messages."""
    run, facts = book.run(copy), Facts(book.transaction, [copy])
    copy.lifted = [Hold.APPROVAL_REQUIRED]
    twins = guards.look_alikes(book, copy, facts)
    lifting = [Hold.BUDGET, Hold.LOOK_ALIKE] if twins and set(twins) <= set(confirmed) else [Hold.BUDGET]
    ruling = sequence.judge(book, copy, facts, lifting=lifting)
    if ruling.refusal:
        raise NotPossible(ruling.obstacle)
    if ruling.holds and not sequence.has_room_to_hold(book, run):
        raise NotPossible(f"{ruling.holds[-1].label}, and the inbox has no room to hold it.")
    if not ruling.holds:
        run.limit += 1
    sequence.carry_out(book, copy, facts, ruling)
