"""A message's state follows from its attempts. This module alone draws that conclusion."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.conf import settings

from ledger.core import charges, words
from ledger.core.book import Book
from ledger.deadlines import lease
from ledger.models import Attempt, Event, Message
from ledger.providers import registry
from ledger.providers.base import Provider
from ledger.states import HALT_STATES, IN_LINE, NOT_SENT, ON_ITS_WAY, WAITING, WENT_OUT, Channel, Halt, Hold, State

Outcome, Verdict, Delivery = Attempt.Outcome, Attempt.Verdict, Attempt.Delivery

# The code of a message that is accepted only because a person said so.
MARKED_SENT = "marked_sent"
MARKED_NOT_SENT = "marked_not_sent"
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


def sms_providers(chosen: Sequence[str]) -> list[Provider]:
    """Return the providers for texts, in order, of an agent whose `providers` are `chosen`."""
    return [provider for provider in map(registry.get, chosen) if provider] if chosen else registry.for_sms()


def by_target(book: Book, message: Message) -> dict[int, Progress]:
    attempts = book.attempts(message)
    if message.channel == Channel.SMS or not message.devices:
        return {THE_PHONE: _of_target(book, message, attempts)}
    return {t: _of_target(book, message, [a for a in attempts if a.target == t]) for t in message.devices}


def conclude(book: Book, message: Message) -> None:
    """Bring the message into line with its attempts. Raises IllegalMove if they lead where it may not go."""
    targets = list(by_target(book, message).values())
    best = min(targets, key=lambda progress: _PRECEDENCE.index(progress.state))
    # A hold or a final verdict gives way to nothing but a late acceptance.
    stands = message.state in NOT_SENT or (message.state == State.HELD and not message.halt)
    if stands and best.state not in (*WENT_OUT, message.state):
        return
    book.move(message, best.state, best.code, best.detail)
    message.due_at = min((at for progress in targets for at in progress.next_calls.values()), default=None)
    _copy_from_attempts(book, message, best)
    _follow_up(book, message)


def _copy_from_attempts(book: Book, message: Message, best: Progress) -> None:
    if best.attempt:
        message.provider, message.request_id = best.attempt.provider, best.attempt.request_id
        message.provider_message_id = best.attempt.provider_message_id
    may_have_left = best.state in WENT_OUT or best.state == State.UNKNOWN
    message.left_at = best.attempt.started_at if best.attempt and may_have_left else None
    if best.state == State.DELIVERED:
        message.delivered_at = message.changed_at
    # A replayed answer quotes the price of the send that it repeats.
    priced = {a.provider_message_id: a for a in book.attempts(message) if a.cost_micros is not None}
    if priced:
        message.cost_micros = sum(attempt.cost_micros or 0 for attempt in priced.values())
        message.currency = next(iter(priced.values())).currency


def _follow_up(book: Book, message: Message) -> None:
    """Do what follows from a message's new state: to its charge, to those in line behind it, and to a secret."""
    charges.correct(book, message)
    if message.state in ON_ITS_WAY:
        return
    for follower in book.messages([UUID(key) for key in message.followers or ()]):
        if follower.code == IN_LINE:
            follower.due_at = book.now
    message.followers = None
    if message.sensitive and not message.redacted_at and not _may_be_tried(book, message):
        words.redact_secret(book, message)


def _may_be_tried(book: Book, message: Message) -> bool:
    if message.state in WAITING or message.due_at:
        return True
    return any(attempt.lease_until for attempt in book.attempts(message))


def is_unfinished(book: Book, message: Message) -> bool:
    """Say whether a further call could still follow, unless the message is halted."""
    return message.state == State.UNKNOWN or _may_be_tried(book, message)


def hold(book: Book, message: Message, reasons: list[Hold]) -> None:
    """Keep the message for a person. The first reason is the one that its agent hears."""
    if message.holds != reasons:
        book.note(Event.Kind.HELD, message, holds=reasons)
    message.holds, message.due_at = reasons, None
    book.move(message, State.HELD, reasons[0].value, str(reasons[0].label))
    _follow_up(book, message)


def hold_waiting(book: Book, message: Message, reason: Hold) -> None:
    """Hold a message that is queued, or add a reason to one that is held. Any other is left as it is."""
    if message.state in (State.QUEUED, State.HELD):
        hold(book, message, [other for other in Hold if other == reason or other in (message.holds or ())])


def halt(book: Book, message: Message, reason: Halt, detail: str = "") -> None:
    """Make no further call. What is in flight, or may have gone out, still ends as it really did."""
    # A replay mends a template, and must then meet the holds that the message was made with.
    message.halt, message.holds = reason, message.holds if reason == Halt.BROKEN_TEMPLATE else None
    book.save(message)
    conclude(book, message)
    if detail and message.code == reason:
        message.detail = detail


def halt_and_note(book: Book, message: Message, reason: Halt) -> None:
    halt(book, message, reason)
    book.note(Event.Kind.HALTED, message, reason=reason)


def _of_target(book: Book, message: Message, attempts: list[Attempt]) -> Progress:
    taken = [a for a in attempts if _was_taken(a)]
    if taken:
        return _after_acceptance(taken)
    in_doubt = [a for a in attempts if a.outcome == Outcome.UNKNOWN and not a.verdict]
    if in_doubt:
        return _showing(State.UNKNOWN, in_doubt[0])._replace(next_calls=_key_replay(message, attempts, book.now))
    if attempts and attempts[-1].outcome == Outcome.PENDING:
        return Progress(State.SENDING, attempt=attempts[-1])
    this_round = [a for a in attempts if a.round == message.round]
    providers = _provider_names(book, message)
    halted = message.halt or (Halt.REDACTED if message.redacted_at else "")
    ended = _ending(this_round, providers)
    if ended and not (halted and ended.state == State.DEAD):
        return ended
    last = this_round[-1] if this_round else None
    if halted:
        reason = Halt(halted)
        return Progress(HALT_STATES[reason], reason.value, str(reason.label), last)
    waiting = _showing(State.QUEUED, last) if last else Progress(State.QUEUED)
    return waiting._replace(
        next_calls=_retries(message, attempts, providers, max(book.now, message.send_at or book.now))
    )


def _provider_names(book: Book, message: Message) -> list[str]:
    names = [provider.name for provider in sms_providers(book.agent.providers)]
    # An answer leaves from the number that the person wrote to, which only that provider's account has.
    return [message.provider] if message.in_reply_to and message.provider in names else names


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
        return Progress(State.ACCEPTED, MARKED_SENT, "A person confirmed that it went out.", attempt)
    if attempt.delivery == Delivery.CANCELLED:
        return Progress(State.CANCELLED, Halt.CANCELLED.value, "The provider confirmed the cancellation.", attempt)
    return _showing(_DELIVERY_STATES[attempt.delivery], attempt)


def _ending(attempts: list[Attempt], providers: list[str]) -> Progress | None:
    if not attempts:
        return None
    last = attempts[-1]
    verdicts = {attempt.verdict for attempt in attempts}
    if Verdict.NOT_SENT in verdicts:
        return Progress(State.CANCELLED, MARKED_NOT_SENT, "A person confirmed that it did not go out.", last)
    if Verdict.SENT in verdicts:
        return Progress(State.DEAD, "refused_late", "It was marked as sent, but the provider never took it.", last)
    if last.outcome == Outcome.PERMANENT:
        return _showing(State.REJECTED, last)
    # A fallback's account may lack what the first provider's has, so the message goes back to that one.
    may_go_back = last.provider in providers[1:] and not any(a.pinned for a in attempts)
    needs_mending = last.outcome == Outcome.FIXABLE and not may_go_back
    if needs_mending or sum(a.counted for a in attempts) >= settings.SMSGUARD_MAX_ATTEMPTS:
        return _showing(State.DEAD, last)
    return None


def _showing(state: State, attempt: Attempt) -> Progress:
    return Progress(state, attempt.error_code, attempt.error_detail, attempt)


def _retries(message: Message, attempts: list[Attempt], providers: list[str], now: datetime) -> dict[str, datetime]:
    """Name the providers in the order to try them: one that has not refused this message comes first."""
    pinned = [attempt.provider for attempt in attempts if attempt.pinned]
    if pinned:
        names = pinned[:1]
    elif message.sandbox:
        names = [registry.SANDBOX]
    elif message.channel == Channel.SMS:
        unable = {a.provider for a in attempts if (a.round, a.outcome) == (message.round, Outcome.FIXABLE)}
        names = [name for name in providers if name not in unable]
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
    if message.halt or message.redacted_at or not provider or not provider.replay_window:
        return {}
    with_this_key = [attempt for attempt in attempts if attempt.provider == last.provider]
    tries = sum(a.counted or a.outcome == Outcome.UNKNOWN for a in attempts if a.round == message.round)
    if last.outcome in (Outcome.PENDING, Outcome.PERMANENT, Outcome.FIXABLE) or tries >= settings.SMSGUARD_MAX_ATTEMPTS:
        return {}
    due = max(last.retry_at or now, now)
    forgotten_at = with_this_key[0].started_at + timedelta(seconds=provider.replay_window)
    return {last.provider: due} if due + lease() <= forgotten_at else {}
