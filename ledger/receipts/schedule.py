"""What is left to learn about an attempt, and when to ask."""

from datetime import datetime, timedelta
from enum import Enum, auto

from ledger.models import Attempt
from ledger.providers import reads, registry
from ledger.providers.base import Outcome
from ledger.providers.reads import Delivery
from ledger.sending.settle import FIRST_POLL
from ledger.states import Halt

# Carriers have given up by then.
LAST_POLL = timedelta(hours=72)
SHORTEST_WAIT_FOR_PRICE = timedelta(minutes=1)
# Each poll comes when the attempt is this many times as old as at the one before.
GROWTH = 2
GROWTH_WITH_CALLBACKS = 8
GROWTH_WHEN_CHARGED = 30
# A read that failed taught nothing. It still backs off, so that one which always fails cannot hold up the others.
GROWTH_AFTER_FAILURE = 1.1


class Question(Enum):
    RECEIPT = auto()
    ORPHAN = auto()
    SUPPRESSION = auto()


def open_question(attempt: Attempt) -> Question | None:
    provider = registry.get(attempt.provider)
    failed = attempt.outcome == Outcome.PERMANENT or attempt.delivery == Delivery.UNDELIVERED
    if failed and isinstance(provider, reads.ChecksSuppression) and attempt.error_code != Halt.OPTED_OUT:
        return Question.SUPPRESSION
    if attempt.outcome == Outcome.UNKNOWN and isinstance(provider, reads.FindsOrphans):
        return Question.ORPHAN
    if attempt.outcome == Outcome.ACCEPTED and isinstance(provider, reads.ReadsReceipts):
        unpriced = provider.prices_come_late and attempt.cost_micros is None
        unfinished = not attempt.delivery or (unpriced and attempt.delivery != Delivery.CANCELLED)
        return Question.RECEIPT if unfinished and not attempt.missing_at else None
    return None


def after_news(attempt: Attempt, now: datetime) -> datetime | None:
    return now if open_question(attempt) == Question.SUPPRESSION else next_poll(attempt, now)


def after_failure(attempt: Attempt, now: datetime) -> datetime | None:
    return next_poll(attempt, now, GROWTH_AFTER_FAILURE)


def next_poll(attempt: Attempt, now: datetime, growth: float | None = None) -> datetime | None:
    last = attempt.started_at + LAST_POLL
    question = open_question(attempt)
    if now >= last or question is None:
        return None
    shortest = SHORTEST_WAIT_FOR_PRICE if attempt.delivery else FIRST_POLL
    wait = (now - attempt.started_at) * ((growth or _growth(attempt, question)) - 1)
    return min(now + max(wait, shortest), last)


def _growth(attempt: Attempt, question: Question) -> int:
    provider = registry.get(attempt.provider)
    if isinstance(provider, reads.ReadsReceipts) and provider.reads_are_charged:
        return GROWTH_WHEN_CHARGED
    # An orphan's callbacks were probably lost in the same outage as its answer.
    if isinstance(provider, reads.ReceivesWebhooks) and provider.calls_back and question == Question.RECEIPT:
        return GROWTH_WITH_CALLBACKS
    return GROWTH
