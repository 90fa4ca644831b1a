"""Records what became of a call, however late the news comes."""

import random
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.conf import settings

from ledger import ids
from ledger.core import progress
from ledger.core.book import Book
from ledger.core.content import storable
from ledger.models import Attempt, Event, Message, Part
from ledger.providers.base import Answer, Outcome
from ledger.recipients import conversations, devices, opt_outs
from ledger.sending.dispatch import Call
from ledger.states import Channel, Halt

FIRST_POLL = timedelta(seconds=10)
LONGEST_RETRY_AFTER = 7 * 24 * 3600
# For a refusal over credentials or credit that opened no breaker to wait behind, as in the sandbox.
CONFIG_WAIT = 900
# So many, and a refusal that looks like the account's is taken for the message's own.
REFUSALS_OF_ITS_OWN = 3
LARGEST_COST = 10**12
MOST_SEGMENTS = 255


@dataclass(frozen=True, slots=True)
class Result:
    call: Call
    # None when the lease was too far gone for the call to be made.
    answer: Answer | None
    latency_ms: int | None = None


def settle(results: list[tuple[Book, Result]]) -> list[Message]:
    """Record each call's result, and return its message as it then stands."""
    transaction = results[0][0].transaction
    messages = {m.id: m for m in transaction.messages([result.call.outbound.message_id for _, result in results])}
    for book, result in results:
        message = messages[result.call.outbound.message_id]
        [attempt] = [a for a in book.attempts(message) if a.id == result.call.outbound.attempt_id]
        # A receipt can overtake the provider's own answer, and a save can be repeated.
        if attempt.finished_at is None:
            _record(book, message, attempt, result)
            progress.conclude(book, message)
    return [messages[result.call.outbound.message_id] for _, result in results]


def lapse(book: Book, message: Message) -> None:
    """Give up on calls whose process has died or stalled: nobody knows whether they were made."""
    for attempt in book.attempts(message):
        if attempt.lease_until and attempt.lease_until <= book.now:
            attempt.outcome, attempt.lease_until = Attempt.Outcome.UNKNOWN, None
            attempt.error_code = "lease_lapsed"
            attempt.error_detail = "The process that was calling the provider stopped before saving an answer."
            attempt.poll_at = _first_poll(book, attempt)
            book.note(Event.Kind.LAPSED, message, attempt=attempt.number)
    progress.conclude(book, message)


def backoff(refusals: int) -> float:
    """Exponential with full jitter, so that messages which failed together do not return together."""
    return random.uniform(0, min(settings.SMSGUARD_RETRY_CAP, settings.SMSGUARD_RETRY_BASE * 2 ** min(refusals, 40)))


def _record(book: Book, message: Message, attempt: Attempt, result: Result) -> None:
    attempt.lease_until, attempt.finished_at, attempt.latency_ms = None, book.now, result.latency_ms
    if result.answer is None:
        attempt.outcome, attempt.unreached, attempt.poll_at = Attempt.Outcome.SKIPPED, True, None
        attempt.error_code = attempt.error_detail = ""
        if attempt.probe:
            book.breakers.return_probe(attempt.provider)
        return
    answer = replace(result.answer, code=storable(result.answer.code, 100)) if result.answer.code else result.answer
    if answer.outcome == Outcome.CONFIG and _is_own_fault(book, message, attempt):
        answer = replace(answer, outcome=Outcome.FIXABLE, isolated=True)
    book.breakers.record(attempt.provider, answer, probe=attempt.probe)
    if attempt.outcome == Attempt.Outcome.ACCEPTED:
        # A receipt has proved it already, so only an acceptance has anything to add.
        if answer.outcome == Outcome.ACCEPTED:
            _copy_acceptance(book, attempt, answer)
            if answer.code and not attempt.delivery:
                _copy_error(message, attempt, answer)
        return
    _copy_outcome(book, message, attempt, answer)
    if answer.opted_out and message.channel == Channel.SMS:
        attempt.error_code = Halt.OPTED_OUT.value
        facts = {"sandbox": message.sandbox, "erased": not message.recipient}
        if opt_outs.add_from_provider(result.call.outbound.to, attempt.provider, sender=attempt.sender, **facts):
            conversations.announce_opt_out_in(book, message)
    if answer.token:
        devices.heed_verdict(attempt, answer)


def _is_own_fault(book: Book, message: Message, attempt: Attempt) -> bool:
    """The breaker has closed between each of its refusals, so the provider does take other messages."""
    same = (attempt.provider, attempt.target, attempt.round, Attempt.Outcome.CONFIG, False)
    earlier = [a for a in book.attempts(message) if (a.provider, a.target, a.round, a.outcome, a.probe) == same]
    return not attempt.probe and not message.sandbox and len(earlier) >= REFUSALS_OF_ITS_OWN - 1


def _copy_outcome(book: Book, message: Message, attempt: Attempt, answer: Answer) -> None:
    attempt.outcome = answer.outcome.value
    _copy_error(message, attempt, answer)
    attempt.request_id = storable(answer.request_id, 255)
    attempt.pinned, attempt.unreached = answer.pinned, answer.unreached
    attempt.poll_at = None
    if answer.outcome in (Outcome.ACCEPTED, Outcome.UNKNOWN, Outcome.PERMANENT):
        attempt.poll_at = _first_poll(book, attempt)
    if answer.outcome == Outcome.ACCEPTED:
        _copy_acceptance(book, attempt, answer)
    elif answer.outcome in (Outcome.RETRY, Outcome.CONFIG, Outcome.UNKNOWN):
        _plan_retry(book, message, attempt, answer)


def _copy_error(message: Message, attempt: Attempt, answer: Answer) -> None:
    attempt.error_code = answer.code
    # Providers quote numbers and texts, which must not come back once they have been erased.
    attempt.error_detail = "" if message.redacted_at else storable(answer.detail, 500)


def _copy_acceptance(book: Book, attempt: Attempt, answer: Answer) -> None:
    provider_ids = [storable(provider_id, 255) for provider_id in answer.message_ids[:MOST_SEGMENTS]]
    attempt.provider_message_id = provider_ids[0] if provider_ids else ""
    attempt.request_id = storable(answer.request_id, 255)
    attempt.provider_state = attempt.provider_state or storable(answer.provider_state, 100)
    attempt.idempotent_replay = answer.idempotent_replay
    if answer.segments is not None and 0 < answer.segments <= MOST_SEGMENTS:
        attempt.segments = answer.segments
    if answer.cost_micros is not None and 0 <= answer.cost_micros <= LARGEST_COST:
        attempt.cost_micros, attempt.currency = answer.cost_micros, storable(answer.currency, 3)
    if len(provider_ids) > 1:
        known = {part.provider_message_id for part in book.store.select(Part, "attempt_id", [attempt.id])}
        for provider_id in provider_ids:
            if provider_id not in known:
                book.save(Part(id=ids.new_id(), attempt_id=attempt.id, provider_message_id=provider_id))


def _plan_retry(book: Book, message: Message, attempt: Attempt, answer: Answer) -> None:
    # An outage or a busy provider is not the message's fault, so it uses up none of its attempts.
    in_outage = attempt.probe or book.breakers.opened_at(attempt.provider) is not None
    attempt.counted = answer.outcome == Outcome.RETRY and not in_outage and not answer.throttled
    same = [a for a in book.attempts(message) if (a.target, a.round) == (attempt.target, attempt.round)]
    tries = sum(a.counted or (answer.throttled and a.outcome == Outcome.RETRY) for a in same)
    wait = max(backoff(max(tries, 1)), min(answer.retry_after or 0, LONGEST_RETRY_AFTER))
    if answer.outcome == Outcome.CONFIG and not in_outage:
        wait = max(wait, CONFIG_WAIT)
    attempt.retry_at = book.now + timedelta(seconds=wait)


def _first_poll(book: Book, attempt: Attempt) -> datetime | None:
    return book.now + FIRST_POLL if attempt.channel == Channel.SMS else None
