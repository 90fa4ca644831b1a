"""The real breakers against simulated rate limits, on a simulated clock and with no database."""

import random
from collections import Counter, deque
from datetime import UTC, datetime, timedelta

import pytest

from ledger.core import pace
from ledger.core.breakers import Breakers, Slot
from ledger.models import Breaker
from ledger.providers.base import Answer, Outcome

START = datetime(2027, 1, 1, tzinfo=UTC)
SECONDS = 60
TICK = 0.08
MOST_PER_TICK = 62


def sliding_second(limit):
    taken = deque(maxlen=limit)

    def takes(now):
        if len(taken) == limit and now - taken[0] < 1:
            return False
        taken.append(now)
        return True

    return takes


def clock_second(limit):
    asked = Counter()

    def takes(now):
        asked[int(now)] += 1
        return asked[int(now)] <= limit

    return takes


def token_bucket(limit, seconds_of_burst=0.3):
    state = {"tokens": 1, "at": 0}

    def takes(now):
        tokens = min(max(1, limit * seconds_of_burst), state["tokens"] + (now - state["at"]) * limit)
        state.update(tokens=tokens - (tokens >= 1), at=now)
        return tokens >= 1

    return takes


def deep_bucket(limit):
    return token_bucket(limit, seconds_of_burst=5)


@pytest.fixture
def drain(monkeypatch):
    """Returns the counts of calls taken and refused. Each answer is saved one tick after its call."""
    breaker, stored = Breaker(provider="infrai"), []

    def read_sample(_, now):
        seconds = pace.sample_seconds(breaker)
        recent = [refused for at, refused in stored if at > now - timedelta(seconds=seconds)]
        return pace.Sample(seconds, len(recent), sum(recent), breaker.pace)

    monkeypatch.setattr(Breaker, "save", lambda *_, **__: None)
    monkeypatch.setattr(Breakers, "_read", lambda *_: breaker)
    monkeypatch.setattr(Breakers, "_lock", lambda *_: breaker)
    monkeypatch.setattr(pace.Sample, "read", read_sample)

    def run(takes):
        counts, in_flight = Counter(), []
        for tick in range(int(SECONDS / TICK)):
            breakers = Breakers(START + timedelta(seconds=tick * TICK))
            for _, taken in in_flight:
                answer = Answer(Outcome.ACCEPTED) if taken else Answer(Outcome.RETRY, throttled=True)
                breakers.record("infrai", answer, probe=False)
            for attempt, taken in in_flight:
                attempt[1] = not taken
            in_flight = []
            while len(in_flight) < MOST_PER_TICK and breakers.take("infrai") == Slot.SEND:
                stored.append([breakers.now, False])
                in_flight.append((stored[-1], takes(tick * TICK)))
            counts.update(taken for _, taken in in_flight)
            del stored[:-1000]
        assert breaker.opened_at is None
        return counts[True], counts[False]

    return run


@pytest.mark.parametrize("limit", [1, 5, 30, 100, 400])
@pytest.mark.parametrize("kind", [sliding_second, clock_second, token_bucket, deep_bucket])
def test_most_of_a_limit_is_reached_with_few_refusals(drain, kind, limit):
    taken, refused = drain(kind(limit))

    assert taken >= 0.8 * limit * SECONDS
    assert refused < 0.25 * taken + 3 * MOST_PER_TICK


def test_refusals_that_have_nothing_to_do_with_speed_do_not_slow_the_drain(drain):
    chance = random.Random(1)

    taken, refused = drain(lambda now: chance.random() > 0.09)

    assert taken + refused > 0.9 * MOST_PER_TICK * SECONDS / TICK
