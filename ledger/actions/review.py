"""What an operator can do about messages that failed, or whose fate is unknown."""

from collections.abc import Iterable
from datetime import timedelta
from uuid import UUID

from django.conf import settings

from ledger import ids
from ledger.core import content, progress
from ledger.core.book import Book, for_each, in_books, open_book
from ledger.core.changes import Change, check_note, unchanged
from ledger.errors import Invalid, NotPossible
from ledger.models import Attempt, Event, Message
from ledger.sending import admit, drafts, guards
from ledger.sending.facts import Facts
from ledger.states import NEEDS_REVIEW, NOT_SENT, Channel, Halt, Hold, State
from ledger.values import phones

RESENDABLE = NEEDS_REVIEW | NOT_SENT | {State.ACCEPTED, State.DELIVERED}


def mark_reviewed(message_ids: Iterable[UUID], *, by: str, note: str = "") -> list[Change]:
    check_note(note)

    def act(book: Book, message: Message) -> Change:
        if message.state not in NEEDS_REVIEW or message.reviewed_at:
            return Change(message, False, "It is not waiting for review.")
        message.reviewed_at = book.now
        book.save(message)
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
                book.save(attempt)
        progress.conclude(book, message)
        book.note(Event.Kind.MARKED_SENT if sent else Event.Kind.MARKED_NOT_SENT, message, by=by, note=note)
        return Change(message)

    return for_each(message_ids, act)


def replay(message_ids: Iterable[UUID], *, by: str, note: str = "", renew_expiry: bool = False) -> list[Change]:
    """Put dead letters through every guard again, each under its own key."""
    check_note(note)

    def act(book: Book, messages: list[Message]) -> list[Change]:
        unrendered = [m for m in messages if m.state == State.DEAD and m.variables is not None]
        templates = drafts.templates_named(book, {message.template for message in unrendered})
        faults = {message.id: content.render(message, templates.get(message.template)) for message in unrendered}
        facts = Facts(book, messages)
        changes = []
        for message in messages:
            obstacle = faults.get(message.id) or _replay_obstacle(book, message, renew_expiry)
            changes.append(Change(message, False, obstacle) if obstacle else _replay(book, message, facts, by, note))
        return changes

    return in_books(message_ids, act)


def _replay_obstacle(book: Book, message: Message, renew_expiry: bool) -> str:
    if message.state != State.DEAD:
        return unchanged(message, "a dead letter").obstacle
    if message.redacted_at:
        return "Its text has been redacted."
    if renew_expiry:
        message.expires_at = max(message.expires_at, book.now + timedelta(seconds=settings.SMSGUARD_EXPIRY))
    if message.expires_at <= book.now:
        return "It is past its expiry. Renew that if it is still worth sending."
    return ""


def _replay(book: Book, message: Message, facts: Facts, by: str, note: str) -> Change:
    # No device got it, or it would not be dead, so the user's devices are chosen afresh.
    message.devices = None
    if reason := guards.refusal(message, facts):
        progress.halt_and_note(book, message, reason)
        return Change(message, False, str(reason.label))
    remaining = admit.remaining_holds(message, book.run(message), facts, ())
    if remaining and not admit.has_room_to_hold(book, book.run(message)):
        return Change(message, False, f"{remaining[0].label}, and the inbox has no room to hold it.")
    message.halt, message.round = "", message.round + 1
    book.note(Event.Kind.REPLAYED, message, by=by, note=note)
    return _release_or_hold(book, message, facts, remaining)


def _release_or_hold(book: Book, message: Message, facts: Facts, holds: list[Hold]) -> Change:
    if holds:
        admit.hold(book, message, holds)
    else:
        admit.release(book, message, facts)
    return Change(message)


def resend(original: Message, *, by: str, note: str = "", to: str | None = None, text: str | None = None) -> Message:
    """Order a second message, optionally corrected. It is new, linked, guarded, and may come back held."""
    check_note(note)
    with open_book(original.agent_id) as book:
        [original] = book.messages([original.id])
        _check_resendable(book, original)
        copy = _copy(book, original, to, text)
        run, facts = book.run(original), Facts(book, [copy])
        if reason := guards.refusal(copy, facts):
            raise NotPossible(str(reason.label))
        # The person has confirmed this very text, a slot for it, and that it may repeat the original.
        copy.lifted = [Hold.APPROVAL_REQUIRED]
        lifting = [Hold.LOOK_ALIKE] if copy.fingerprint == original.fingerprint else []
        holds = admit.remaining_holds(copy, run, facts, lifting)
        if holds in ([], [Hold.BUDGET]):
            holds, run.limit = [], run.limit + 1
        elif not admit.has_room_to_hold(book, run):
            raise NotPossible(f"{holds[-1].label}, and the inbox has no room to hold it.")
        book.add(copy, run)
        _release_or_hold(book, copy, facts, holds)
        _retire_original(book, original, copy)
        for message in (original, copy):
            book.note(Event.Kind.RESENT, message, by=by, note=note, original=str(original.id), copy=str(copy.id))
    return copy


def _check_resendable(book: Book, original: Message) -> None:
    if original.successor_id:
        raise NotPossible("It has been resent already. To send a third, resend the second.")
    if original.state not in RESENDABLE or any(attempt.lease_until for attempt in book.attempts(original)):
        raise NotPossible("It is still on its way, so it cannot be resent.")


def _copy(book: Book, original: Message, to: str | None, text: str | None) -> Message:
    recipient = original.recipient if to is None else to.strip()
    if to is not None and original.channel == Channel.SMS:
        try:
            recipient = phones.normalise(to, settings.SMSGUARD_DEFAULT_REGION)
        except phones.BadNumber as error:
            raise Invalid("to", str(error)) from None
    if not 0 < len(recipient) <= 200:
        raise Invalid("to", "Give the recipient, in at most 200 characters.")
    request = drafts.Request(
        key_id=0,
        channel=Channel(original.channel),
        run_id=None,
        step_id=original.step_id,
        purpose=original.purpose,
        recipient=recipient,
        title=original.title,
        text=original.text if text is None else text,
        sender=original.sender,
        platform=original.platform,
        device_id=original.device_id,
    )
    content.check(request.channel, request.title, request.text)
    # Keyed on the original, so that a double click makes one copy.
    copy = drafts.new_message(book, request, book.run(original), ids.digest("resend", original.id.hex).hex())
    content.freeze(copy, request.title, request.text)
    copy.predecessor_id = original.id
    return copy


def _retire_original(book: Book, original: Message, copy: Message) -> None:
    """No retry or replay may follow the copy out."""
    original.successor_id = copy.id
    if original.state not in NOT_SENT:
        progress.halt(book, original, Halt.RESENT)
    original.reviewed_at = book.now
    book.save(original)
