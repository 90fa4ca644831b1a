import math
from collections import Counter, defaultdict
from types import SimpleNamespace

import pytest

from ledger.providers.base import Answer, Outcome
from ledger.sending.drain.places import MOST_PER_CLAIM, Demand, Places
from ledger.sending.drain.window import FIRST_WIDTH
from ledger.sending.lanes import Lane
from ledger.sending.settle import Result

ACCEPTED, UNKNOWN = Answer(Outcome.ACCEPTED), Answer(Outcome.UNKNOWN)


@pytest.fixture
def places():
    return Places()


def backlog(agent_id, provider="slow", urgent=False):
    return Demand(Lane(agent_id, "sms", urgent), (provider,), MOST_PER_CLAIM, newcomer=False)


def one_text(agent_id, urgent=False):
    return Demand(Lane(agent_id, "sms", urgent), ("slow",), 1, newcomer=True)


def share(places, *demands, allowance=math.inf, threads=math.inf):
    dealt = places.share(list(demands), defaultdict(lambda: allowance), lambda calls: calls <= threads)
    return {demand: len(providers) for demand, providers in dealt.items()}


def answer(places, dealt, reply=ACCEPTED, latency_ms=0):
    for demand, count in dealt.items():
        for _ in range(count):
            places.learn(Result(SimpleNamespace(provider=SimpleNamespace(name="slow")), reply, latency_ms))
            places.leave(demand.lane, ["slow"])


def rounds(places, count, **reply):
    sizes = []
    for _ in range(count):
        dealt = share(places, backlog(1))
        sizes.append(sum(dealt.values()))
        answer(places, dealt, **reply)
    return sizes


def test_the_window_starts_narrow_and_doubles_up_to_the_setting(places):
    assert rounds(places, 4) == [16, 32, 62, 62]


def test_trouble_narrows_it_at_once_and_success_widens_it_again(places):
    rounds(places, 3)

    assert rounds(places, 2, reply=UNKNOWN) == [62, 1]
    assert rounds(places, 4) == [1, 2, 4, 8]


def test_a_success_that_began_before_the_trouble_widens_nothing(places):
    rounds(places, 1, reply=UNKNOWN)

    assert rounds(places, 3, latency_ms=60_000) == [1, 1, 1]


@pytest.mark.parametrize("reply", [Answer(Outcome.RETRY, throttled=True), Answer(Outcome.UNKNOWN, isolated=True)])
def test_a_refusal_for_speed_or_of_one_message_is_no_trouble(places, reply):
    assert min(rounds(places, 3, reply=reply)) == FIRST_WIDTH


@pytest.mark.parametrize("most", [1, 2, 5, 64, 500])
def test_nothing_passes_the_setting(settings, most):
    settings.SMSGUARD_MAX_IN_FLIGHT = most
    places = Places()
    rounds(places, 8)

    share(places, backlog(1), backlog(1, urgent=True))
    share(places, *map(one_text, range(2, 1000)))

    assert places.taken == most


@pytest.mark.parametrize("agents", [1, 10, 1000])
@pytest.mark.parametrize("urgent", [False, True])
def test_a_newcomer_gets_a_place_behind_any_backlogs_at_a_slow_provider(places, agents, urgent):
    rounds(places, 3, latency_ms=9000)
    backlogs = [backlog(agent_id, urgent=urgent) for agent_id in range(agents)]
    share(places, *backlogs)
    share(places, *backlogs)

    newcomers = [one_text(agent_id) for agent_id in range(2000, 2006)]
    assert share(places, *backlogs, *newcomers) == dict.fromkeys(newcomers, 1)


@pytest.mark.parametrize(("failures", "gets_one"), [(1, True), (2, False)])
def test_a_newcomer_gets_a_place_after_one_failure_but_not_at_a_failing_provider(places, failures, gets_one):
    rounds(places, 3, latency_ms=9000)
    share(places, backlog(1))
    answer(places, {backlog(1): failures}, UNKNOWN)

    assert share(places, backlog(1), one_text(2)) == ({one_text(2): 1} if gets_one else {})


@pytest.mark.parametrize("allowance", [1, math.inf])
def test_agents_take_turns(places, allowance):
    backlogs, served = [backlog(agent_id) for agent_id in range(100)], Counter()
    while served.total() < 300:
        dealt = share(places, *backlogs, allowance=allowance)
        served.update(dealt)
        answer(places, dealt)

    assert (len(served), max(served.values()) - min(served.values()) <= 1) == (100, True)


def test_a_fresh_urgent_text_takes_the_only_call_that_the_pace_allows(places):
    assert share(places, backlog(1), backlog(2), one_text(2, urgent=True), allowance=1) == {one_text(2, True): 1}


def test_a_full_window_does_not_hold_up_another_provider(places):
    share(places, backlog(1))

    assert share(places, backlog(1), backlog(2, "other")) == {backlog(2, "other"): FIRST_WIDTH}


def test_no_place_is_dealt_without_a_thread(places):
    assert (share(places, backlog(1), threads=3), places.taken) == ({backlog(1): 3}, 3)
