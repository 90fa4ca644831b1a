"""A message's state follows from its attempts. This module alone draws that conclusion."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings

from ledger.core.book import Book
from ledger.deadlines import lease
from ledger.models import Attempt, Event, Message
from ledger.providers import registry
from ledger.states import HALT_STATES, WAITING, WENT_OUT, Channel, Halt, State, may_move

Outcome, Verdict, Delivery = Attempt.Outcome, Attempt.Verdict, Attempt.Delivery

# A text has one target, and a push one for each device.
THE_PHONE = 0
# Stands in until dispatch, which knows a device's platform, names the provider.
ANY_PROVIDER = ""
# The message takes the first of these that any of its targets has reached.
_PRECEDENCE = [
    State.DELIVERED,
    State.ACCEPTED,
    State.SENDING,
    State.UNKNOWN,
    State.QUEUED,
    State.UNDELIVERED,
    State.DEAD,
    State.REJECTED,
    State.DENIED,
    State.EXPIRED,
    State.CANCELLED,
]
_DELIVERY_STATES = {
    "": State.ACCEPTED,
    Delivery.DELIVERED: State.DELIVERED,
    Delivery.UNDELIVERED: State.UNDELIVERED,
    Delivery.CANCELLED: State.CANCELLED,
}


class Progress(NamedTuple):
    """How far one target has got."""

    state: State
    code: str = ""
    detail: str = ""
    attempt: Attempt | None = None
    # The providers that may be called next, each with the earliest time.
    next_calls: dict[str, datetime] = {}


def by_target(book: Book, message: Message) -> dict[int, Progress]:
    attempts = book.attempts(message)
    if message.channel == Channel.SMS or not message.devices:
        return {THE_PHONE: of_target(message, attempts, book.now)}
    return {t: of_target(message, [a for a in attempts if a.target == t], book.now) for t in message.devices}


def conclude(book: Book, message: Message) -> None:
    """Bring the message's state, due time and provider's ids into line with its attempts."""
    targets = list(by_target(book, message).values())
    best = min(targets, key=lambda progress: _PRECEDENCE.index(progress.state))
    if best.state not in WENT_OUT and _stands(message, best):
        return
    book.move(message, best.state, best.code, best.detail)
    message.due_at = min((at for progress in targets for at in progress.next_calls.values()), default=None)
    if best.attempt:
        message.provider, message.request_id = best.attempt.provider, best.attempt.request_id
        message.provider_message_id = best.attempt.provider_message_id
    # A replayed answer quotes the price of the send that it repeats.
    priced = {a.provider_message_id: a for a in book.attempts(message) if a.cost_micros is not None}
    if priced:
        message.cost_micros = sum(attempt.cost_micros or 0 for attempt in priced.values())
        message.currency = next(iter(priced.values())).currency


def _stands(message: Message, best: Progress) -> bool:
    """A hold or a final verdict gives way to nothing but a late acceptance."""
    return (message.state == State.HELD and not message.halt) or not may_move(message.state or best.state, best.state)


def is_unfinished(book: Book, message: Message) -> bool:
    """Whether a further call could still follow, unless it is halted."""
    if message.state in WAITING | {State.SENDING, State.UNKNOWN} or message.due_at:
        return True
    return any(attempt.lease_until for attempt in book.attempts(message))


def halt(book: Book, message: Message, reason: Halt, detail: str = "") -> None:
    """Make no further call. What is in flight, or may have gone out, still ends as it really did."""
    message.halt, message.holds = reason, None
    book.save(message)
    conclude(book, message)
    if detail and message.code == reason:
        message.detail = detail


def halt_and_note(book: Book, message: Message, reason: Halt) -> None:
    halt(book, message, reason)
    book.note(Event.Kind.HALTED, message, reason=reason)


def of_target(message: Message, attempts: list[Attempt], now: datetime) -> Progress:
    if taken := [a for a in attempts if _was_taken(a)]:
        return _after_acceptance(taken)
    if in_doubt := [a for a in attempts if a.outcome == Outcome.UNKNOWN and not a.verdict]:
        return _showing(State.UNKNOWN, in_doubt[0])._replace(next_calls=_key_replay(message, attempts, now))
    if attempts and attempts[-1].outcome == Outcome.PENDING:
        return Progress(State.SENDING, attempt=attempts[-1])
    this_round = [a for a in attempts if a.round == message.round]
    ended = _ending(this_round)
    if ended and not (message.halt and ended.state == State.DEAD):
        return ended
    last = this_round[-1] if this_round else None
    if message.halt:
        reason = Halt(message.halt)
        return Progress(HALT_STATES[reason], reason.value, str(reason.label), last)
    waiting = _showing(State.QUEUED, last) if last else Progress(State.QUEUED)
    return waiting._replace(next_calls=_retries(message, attempts, now))


def _was_taken(attempt: Attempt) -> bool:
    return attempt.outcome == Outcome.ACCEPTED or (attempt.outcome, attempt.verdict) == (
        Outcome.UNKNOWN,
        Verdict.SENT,
    )


def _after_acceptance(taken: list[Attempt]) -> Progress:
    attempt = max(
        taken,
        key=lambda a: (a.delivery == Delivery.DELIVERED, a.delivery != "", a.outcome == Outcome.ACCEPTED),
    )
    if attempt.outcome == Outcome.UNKNOWN:
        return Progress(State.ACCEPTED, "marked_sent", "A person confirmed that it went out.", attempt)
    if attempt.delivery == Delivery.CANCELLED:
        return Progress(State.CANCELLED, Halt.CANCELLED.value, "The provider confirmed the cancellation.", attempt)
    return _showing(_DELIVERY_STATES[attempt.delivery], attempt)


def _ending(attempts: list[Attempt]) -> Progress | None:
    if not attempts:
        return None
    last = attempts[-1]
    verdicts = {attempt.verdict for attempt in attempts}
    if Verdict.NOT_SENT in verdicts:
        return Progress(State.CANCELLED, "marked_not_sent", "A person confirmed that it did not go out.", last)
    if Verdict.SENT in verdicts:
        return Progress(State.DEAD, "refused_late", "It was marked as sent, but the provider never took it.", last)
    if last.outcome == Outcome.PERMANENT:
        return _showing(State.REJECTED, last)
    # A fallback's account may lack what the first provider's has, so the message goes back to that one.
    needs_mending = last.outcome == Outcome.FIXABLE and not _may_go_back(last, attempts)
    if needs_mending or sum(a.counted for a in attempts) >= settings.SMSGUARD_MAX_ATTEMPTS:
        return _showing(State.DEAD, last)
    return None


def _may_go_back(last: Attempt, attempts: list[Attempt]) -> bool:
    return registry.get(last.provider) in registry.for_sms()[1:] and not any(a.pinned for a in attempts)


def _showing(state: State, attempt: Attempt) -> Progress:
    return Progress(state, attempt.error_code, attempt.error_detail, attempt)


def _retries(message: Message, attempts: list[Attempt], now: datetime) -> dict[str, datetime]:
    """In the order to try them: a provider that has not refused this message comes before one that has."""
    if pinned := [attempt.provider for attempt in attempts if attempt.pinned]:
        names = pinned[:1]
    elif message.sandbox:
        names = [registry.SANDBOX]
    elif message.channel == Channel.SMS:
        unable = {a.provider for a in attempts if (a.round, a.outcome) == (message.round, Outcome.FIXABLE)}
        names = [provider.name for provider in registry.for_sms() if provider.name not in unable]
    else:
        names = [attempts[-1].provider] if attempts else []
    if not names:
        return {ANY_PROVIDER: now}
    latest = {a.provider: a for a in attempts if a.round == message.round and a.outcome != Outcome.SKIPPED}
    names.sort(key=lambda name: latest[name].number if name in latest else 0)
    return {name: (latest[name].retry_at or now) if name in latest else now for name in names}


def _key_replay(message: Message, attempts: list[Attempt], now: datetime) -> dict[str, datetime]:
    """Repeating a call under its key is safe only while the provider is known to remember that key."""
    last = attempts[-1]
    provider = registry.get(last.provider)
    if message.halt or not provider or not provider.replay_window:
        return {}
    with_this_key = [attempt for attempt in attempts if attempt.provider == last.provider]
    tries = sum(a.counted or a.outcome == Outcome.UNKNOWN for a in attempts if a.round == message.round)
    if last.outcome in (Outcome.PENDING, Outcome.PERMANENT, Outcome.FIXABLE) or tries >= settings.SMSGUARD_MAX_ATTEMPTS:
        return {}
    due = max(last.retry_at or now, now)
    forgotten_at = with_this_key[0].started_at + timedelta(seconds=provider.replay_window)
    return {last.provider: due} if due + lease() <= forgotten_at else {}
