import time
from datetime import timedelta
from itertools import pairwise

import pytest
from django.core.exceptions import ImproperlyConfigured

from ledger.jobs import cluster_state
from ledger.models import Attempt, Breaker, Event, OptOut, PollTurn
from ledger.providers import registry, sandbox
from ledger.receipts import choice, poll
from tests.fakes.script import drop, hold, refuse, respond
from tests.support.caller import NUMBER, stored
from tests.support.processes import eventually
from tests.support.receipts import LONG_TEXT, attempt_of, deliver, events, poll_once, reads


@pytest.fixture
def agent(add_agent):
    return add_agent(run_budget=1000)


@pytest.fixture
def later(clock):
    def poll_after(seconds=11):
        clock.advance(seconds)
        poll_once()

    return poll_after


def ages_at_each_poll(answer, clock):
    ages = []
    while (attempt := attempt_of(answer)).poll_at:
        ages.append(attempt.poll_at - attempt.started_at)
        clock.set(attempt.poll_at + timedelta(milliseconds=1))
        poll_once()
    return ages


def test_the_first_poll_finds_a_delivery_and_is_the_last(infrai, agent, later):
    infrai.new_state = "delivered"
    answer = agent.send()

    later()
    later(3600)

    assert (stored(answer).state, stored(answer).cost_micros, len(reads(infrai))) == ("delivered", 7475, 1)


def test_polls_thin_out_and_end_after_72_hours(infrai, agent, clock):
    ages = ages_at_each_poll(agent.send(), clock)

    gaps = [after - before for before, after in pairwise(ages[:-1])]
    assert gaps == sorted(gaps)
    assert (ages[0] < timedelta(seconds=30), ages[-1]) == (True, timedelta(hours=72))
    assert 10 < len(reads(infrai)) == len(ages) <= 16
    assert not events(Event.Kind.RECEIPT)


@pytest.mark.parametrize(("provider", "most"), [("twilio", 6), ("vonage", 4)])
def test_there_are_fewer_polls_with_callbacks_and_fewest_where_they_are_charged(request, agent, clock, provider, most):
    fake = request.getfixturevalue(provider)

    ages_at_each_poll(agent.send(), clock)

    assert 3 <= len(reads(fake)) <= most


def test_a_delivered_text_is_polled_until_it_has_a_price(twilio, agent, later):
    answer = agent.send()
    deliver(twilio.status_callback(twilio.accepted[0], "delivered"))
    twilio.accepted[0].state = "queued"

    later(61)
    assert (stored(answer).state, stored(answer).cost_micros) == ("delivered", None)
    twilio.accepted[0].state = "delivered"
    later(3600)

    assert (stored(answer).cost_micros, attempt_of(answer).poll_at) == (7900, None)


def test_every_part_of_a_long_text_is_polled(vonage, agent, later):
    vonage.new_state = "delivered"
    answer = agent.send(text=LONG_TEXT)
    deliver(vonage.status_callback(vonage.accepted[0], part=1))

    later()

    assert (stored(answer).state, len(reads(vonage))) == ("delivered", 2)


def test_the_sandbox_gives_receipts(add_agent, later):
    tester = add_agent(sandbox=True)
    answers = [tester.send(to=to) for to in (NUMBER, sandbox.UNDELIVERED_NUMBER, sandbox.UNKNOWN_NUMBER)]

    later()

    assert [stored(answer).state for answer in answers] == ["delivered", "undelivered", "unknown"]
    assert not Attempt.objects.filter(poll_at__isnull=False).exists()


def test_an_id_that_the_provider_denies_is_a_finding_and_nothing_is_sent_again(infrai, agent, later):
    answer = agent.send()
    infrai.by_id.clear()

    later()
    later(3600)

    assert [(event["attempt"], event["finding"]) for event in events(Event.Kind.FINDING)] == [(1, "missing")]
    assert attempt_of(answer).missing_at
    assert (stored(answer).state, len(infrai.calls), len(reads(infrai))) == ("accepted", 1, 1)


def test_absence_from_a_report_that_lags_is_no_finding(vonage, agent, later):
    answer = agent.send()
    vonage.accepted.clear()

    later()

    attempt = attempt_of(answer)
    assert (attempt.polls, attempt.missing_at, bool(attempt.poll_at)) == (1, None, True)


@pytest.mark.parametrize("suppressed", [True, False])
@pytest.mark.parametrize("failure", ["rejected", "undelivered"])
def test_a_failure_at_infrai_is_checked_against_its_suppression_list(infrai, agent, later, failure, suppressed):
    infrai.new_state, infrai.suppressed = "failed", {NUMBER} if suppressed else set()
    if failure == "rejected":
        infrai.queue(refuse("INVALID_ARGUMENT"))
    answer = agent.send()

    for _ in range(3):
        later()

    assert (stored(answer).state, stored(answer).code == "opted_out") == (failure, suppressed)
    assert OptOut.objects.filter(number=NUMBER, sandbox=False, source="provider").exists() == suppressed
    assert infrai.requests.count(("POST", "/v1/sms/suppression/check")) == 1


def test_a_failed_read_is_tried_again_and_never_counts_towards_the_breaker(infrai, agent, later):
    infrai.new_state = "delivered"
    answers = [agent.send_another() for _ in range(8)]

    with infrai.outage(respond(500)):
        later()
    assert not Breaker.objects.filter(failures__gt=0).exists()
    later(600)

    assert {stored(answer).state for answer in answers} == {"delivered"}


def test_a_read_that_always_fails_confirms_nothing_and_still_backs_off(infrai, agent, clock):
    answer = agent.send()
    clock.advance(hours=48)

    with infrai.outage(respond(500)):
        poll_once()
        ages = ages_at_each_poll(answer, clock)

    assert (len(ages), ages[-1], attempt_of(answer).polls) == (5, timedelta(hours=72), 0)


def test_a_429_stops_the_polls_for_as_long_as_it_asks(infrai, agent, later):
    infrai.new_state = "delivered"
    answer = agent.send()

    with infrai.outage(refuse("RATE_LIMIT_USER", retry_after=600)):
        later()
    later(300)
    assert len(reads(infrai)) == 1
    later(301)

    assert stored(answer).state == "delivered"


def test_an_open_breaker_stops_the_polls_until_its_own_read_succeeds(infrai, agent, later, clock):
    agent.send()
    Breaker.objects.create(provider="infrai", opened_at=clock.now())

    later()
    assert not reads(infrai)
    Breaker.objects.update(may_probe=True)
    later()

    assert len(reads(infrai)) == 1


def test_a_provider_that_hangs_holds_up_neither_the_job_nor_the_others(
    settings, infrai, add_agent, agent, clock, monkeypatch
):
    settings.SMSGUARD_PROVIDER_TIMEOUT = 200
    registry.forget()
    monkeypatch.setattr(poll, "LONGEST_WAIT", 0.1)
    slow, tester = agent.send(), add_agent(sandbox=True)
    infrai.go_down(hold(respond(500)))

    for _ in range(2):
        quick = tester.send_another()
        clock.advance(11)
        eventually(lambda quick=quick: poll.poll_due() or (reads(infrai) and stored(quick).state == "delivered"))

    assert (len(reads(infrai)), attempt_of(slow).polls) == (1, 0)
    infrai.release()
    eventually(lambda: not PollTurn.objects.filter(free_at__gt=clock.now()).exists())


@pytest.mark.parametrize("overdue", [20, 7200])
def test_a_first_poll_goes_ahead_of_any_backlog(infrai, agent, later, clock, monkeypatch, overdue):
    monkeypatch.setattr(poll, "MOST_PER_TURN", 1)
    *_, new = [agent.send_another() for _ in range(3)]
    clock.advance(overdue)
    oldest, newest, _ = Attempt.objects.order_by("id")
    Attempt.objects.filter(id=oldest.id).update(polls=3, poll_at=clock.now() - timedelta(hours=1))
    Attempt.objects.filter(id=newest.id).update(polls=3, poll_at=clock.now())

    later(0)

    assert reads(infrai) == [f"/v1/sms/status/{new['message_id']}"]


def test_a_backlog_longer_than_a_turn_considers_is_worked_off_from_its_latest(infrai, agent, later, clock, monkeypatch):
    monkeypatch.setattr(choice, "FIRST_CONSIDERED", 2)
    monkeypatch.setattr(choice, "MOST_CONSIDERED", 2)
    infrai.new_state = "delivered"
    answers = [agent.send_another() for _ in range(3)]

    later(60)
    assert [stored(answer).state for answer in answers] == ["accepted", "delivered", "delivered"]
    later(0)
    assert stored(answers[0]).state == "delivered"


@pytest.mark.parametrize("first_considered", [1, 10])
def test_an_unknown_goes_first_and_a_price_last(twilio, agent, later, monkeypatch, first_considered):
    monkeypatch.setattr(choice, "FIRST_CONSIDERED", first_considered)
    monkeypatch.setattr(poll, "MOST_PER_TURN", 1)
    twilio.queue(drop(accepted=True))
    answers = [agent.send_another() for _ in range(3)]
    deliver(twilio.status_callback(twilio.accepted[2]))

    later(61)
    assert [attempt_of(answer).polls for answer in answers] == [1, 0, 0]
    later(0)
    assert [attempt_of(answer).polls for answer in answers] == [1, 1, 0]


@pytest.mark.parametrize(("setting", "rate"), [("", 50), ("25", 25)])
def test_polls_keep_to_the_providers_rate(infrai, agent, later, configure, setting, rate):
    configure(INFRAI_POLL_RATE=setting)
    for _ in range(11):
        agent.send_another()

    started = time.monotonic()
    later()

    assert len(reads(infrai)) == 11
    assert 10 / (time.monotonic() - started) <= rate


@pytest.mark.parametrize("setting", ["fast", "0.5", "nan", "inf"])
def test_an_unusable_poll_rate_is_named_at_start_up(infrai, configure, setting):
    configure(INFRAI_POLL_RATE=setting)

    with pytest.raises(ImproperlyConfigured, match="INFRAI_POLL_RATE"):
        registry.configured()


def test_nothing_is_polled_while_the_worker_stops(infrai, agent, later, monkeypatch):
    agent.send()
    monkeypatch.setattr(cluster_state.stopping, "value", True)

    later()

    assert not reads(infrai)


def test_an_unknown_that_cannot_be_looked_up_is_left_to_a_person(infrai, agent, later):
    infrai.queue(drop(accepted=True))
    answer = agent.send()

    later()

    assert (stored(answer).state, attempt_of(answer).poll_at, reads(infrai)) == ("unknown", None, [])
