import logging
from datetime import timedelta

import pytest

from ledger.actions import cancel, review
from ledger.core.group_commit import commit
from ledger.models import Attempt, Breaker, Message
from ledger.sending import calls, dispatch
from ledger.sending.admit import admit
from ledger.sending.drafts import Request
from ledger.sending.settle import backoff, settle
from ledger.states import Channel
from tests.fakes.script import accept, drop, fail_after_accepting, refuse
from tests.fakes.twilio import FakeTwilio
from tests.support.caller import NUMBER, stored, work


def outcomes(answer):
    return list(stored(answer).attempts.order_by("number").values_list("outcome", flat=True))


def work_for(clock, seconds, step):
    for _ in range(int(seconds / step)):
        clock.advance(step)
        work(2)


@pytest.fixture
def claimed(caller):
    """A call whose attempt is committed, and which its process has not made yet."""
    key = caller.agent.keys.get().id
    asked = Request(key_id=key, channel=Channel.SMS, run_id="run-1", purpose="notify", recipient=NUMBER, text="Hi")
    [decision] = commit(caller.agent.id, admit, [asked])
    return decision.calls[0]


def lose_lease(caller, clock):
    clock.advance(21)
    work()
    assert caller.send()["status"] == "unknown"
    return Message.objects.get()


@pytest.mark.parametrize(("refusals", "ceiling"), [(1, 2), (3, 8), (6, 60), (5000, 60)])
def test_backoff_is_full_jitter_under_a_doubling_capped_ceiling(monkeypatch, refusals, ceiling):
    monkeypatch.setattr("random.uniform", lambda low, high: (low, high))

    assert backoff(refusals) == (0, ceiling)


def test_a_refused_text_is_retried_with_its_stored_words(caller, infrai, clock):
    infrai.queue(refuse("RATE_LIMIT_USER"), refuse("MAINTENANCE"))
    answer = caller.send()
    assert caller.send(text="Other words")["status"] == "queued"
    work_for(clock, 20, 5)

    assert outcomes(answer) == ["retry", "retry", "accepted"]
    assert {(call.text, call.key) for call in infrai.calls} == {(answer["text"], answer["id"])}
    assert (caller.send()["budget"]["used"], "code" in caller.send()) == (1, False)


def test_retry_after_is_honoured_beyond_the_cap(caller, infrai, clock):
    infrai.queue(refuse("RATE_LIMIT_USER", retry_after=300))
    answer = caller.send()
    work_for(clock, 280, 140)
    assert outcomes(answer) == ["retry"]

    work_for(clock, 30, 30)
    assert outcomes(answer) == ["retry", "accepted"]


def test_a_message_is_dead_when_its_attempts_run_out_and_a_replay_has_new_ones(caller, infrai, clock, settings):
    settings.SMSGUARD_MAX_ATTEMPTS = 2
    infrai.queue(*[refuse("MAINTENANCE")] * 3)
    answer = caller.send()
    work_for(clock, 180, 60)
    dead = caller.send()
    assert (dead["status"], dead["state"], dead["code"], len(infrai.calls)) == ("failed", "dead", "MAINTENANCE", 2)

    review.replay([stored(answer).id], by="olga")
    work_for(clock, 120, 60)

    assert outcomes(answer) == ["retry"] * 3 + ["accepted"]
    assert caller.send()["budget"] == {"limit": 5, "used": 1}


def test_a_message_expires_rather_than_arrive_stale(caller, infrai, clock):
    infrai.queue(refuse("MAINTENANCE", retry_after=60))
    answer = caller.send(expires_in=30)
    work_for(clock, 120, 40)

    assert (caller.look(answer)["code"], len(infrai.calls)) == ("expired", 1)


def test_a_lapsed_lease_is_unknown_and_does_not_count_against_the_provider(caller, infrai, clock, claimed):
    lose_lease(caller, clock)
    work_for(clock, 7200, 3600)

    assert (infrai.calls, Breaker.objects.filter(failures__gt=0).count()) == ([], 0)


def test_a_sender_that_wakes_past_its_lease_does_not_call(caller, infrai, clock, claimed):
    lose_lease(caller, clock)

    assert (calls.complete(claimed).state, infrai.calls) == ("queued", [])
    work()
    assert (caller.send()["status"], len(infrai.calls)) == ("already_sent", 1)


def test_a_late_acceptance_overrides_a_persons_verdict(caller, clock, claimed):
    result = calls.perform(claimed)
    review.settle_unknown([lose_lease(caller, clock).id], sent=False, by="olga")
    assert caller.send()["status"] == "rejected"

    commit(caller.agent.id, settle, [result])

    assert caller.send()["status"] == "already_sent"


@pytest.mark.parametrize(("act", "state"), [("sent", "dead"), ("not sent", "cancelled"), ("resend", "cancelled")])
def test_a_late_refusal_never_requeues_what_a_person_has_dealt_with(caller, infrai, clock, claimed, act, state):
    infrai.queue(refuse("MAINTENANCE"))
    result = calls.perform(claimed)
    message = lose_lease(caller, clock)
    if act == "resend":
        review.resend(message, by="olga")
    else:
        review.settle_unknown([message.id], sent=act == "sent", by="olga")
    commit(caller.agent.id, settle, [result])
    work_for(clock, 120, 60)

    assert (caller.send()["state"], len(infrai.accepted)) == (state, act == "resend")


def test_cancelling_a_call_in_flight_reports_no_success_but_stops_its_retry(caller, infrai, clock, claimed):
    infrai.queue(refuse("MAINTENANCE"))
    [change] = cancel.cancel([claimed.outbound.message_id], by="olga")
    calls.complete(claimed)
    work_for(clock, 120, 60)

    assert (change.done, caller.send()["state"], len(infrai.calls)) == (False, "cancelled", 1)


def test_an_adapter_that_raises_leaves_an_unknown(caller, monkeypatch):
    monkeypatch.setattr("ledger.providers.infrai.Infrai.send", lambda *_: 1 / 0)

    assert caller.send()["status"] == "unknown"


def test_one_message_that_cannot_be_prepared_is_dead_and_blocks_no_other(caller, monkeypatch, caplog):
    answers = [caller.send_another(wait=False) for _ in range(3)]
    sender_of = dispatch._sender
    monkeypatch.setattr(dispatch, "_sender", lambda *a: 1 / 0 if str(a[1].id) == answers[1]["id"] else sender_of(*a))
    with caplog.at_level(logging.ERROR):
        work()

    assert [(stored(a).state, stored(a).code) for a in answers] == [
        ("accepted", ""),
        ("dead", "internal_error"),
        ("accepted", ""),
    ]
    assert "dead_letter" in caplog.messages


def test_urgent_messages_pass_the_backlog(caller, infrai, configure):
    configure(INFRAI_SEND_RATE="0.01")
    caller.change(urgent_purposes=["outage"])
    caller.send_another(wait=False)
    urgent = caller.send_another(wait=False, purpose="outage")
    work(2)

    assert [sent.text for sent in infrai.accepted] == [urgent["text"]]


class TestRepeatingUnderTheSameKey:
    @pytest.fixture(autouse=True)
    def confirmed_keys(self, infrai, configure):
        infrai.honour_keys = True
        configure(INFRAI_IDEMPOTENCY_WINDOW="600")

    @pytest.mark.parametrize("went_out", [True, False])
    def test_it_settles_an_unknown_with_one_text_and_one_price(self, caller, infrai, clock, went_out):
        infrai.queue(drop(accepted=went_out))
        answer = caller.send()
        work_for(clock, 10, 5)

        assert (answer["status"], caller.look(answer)["status"]) == ("unknown", "sent")
        assert (len(infrai.accepted), caller.look(answer)["cost_usd"]) == (1, "0.007475")
        assert Attempt.objects.get(number=2).idempotent_replay == went_out

    def test_it_is_never_tried_after_the_window(self, caller, infrai, clock):
        infrai.queue(fail_after_accepting())
        answer = caller.send()
        work_for(clock, 1200, 600)

        assert (caller.look(answer)["status"], len(infrai.calls), stored(answer).due_at) == ("unknown", 1, None)

    def test_a_refused_repeat_proves_nothing_about_the_first_call(self, caller, infrai, clock):
        infrai.queue(drop(), refuse("INVALID_ARGUMENT"))
        answer = caller.send()
        work_for(clock, 30, 10)

        assert (outcomes(answer), caller.look(answer)["status"]) == (["unknown", "permanent"], "unknown")


class TestTheBreaker:
    @pytest.fixture(autouse=True)
    def roomy(self, caller):
        caller.change(run_budget=1000)

    def is_open(self):
        return Breaker.objects.filter(opened_at__isnull=False).exists()

    def test_five_failures_in_a_row_stop_calls(self, caller, infrai):
        failures = [refuse("MAINTENANCE"), drop()] * 2
        infrai.queue(*failures, accept(), *failures, refuse("INVALID_ARGUMENT"), refuse("SENDER_NOT_REGISTERED"))
        for _ in range(11):
            caller.send_another()
        assert not self.is_open()

        infrai.queue(drop())
        caller.send_another()

        assert (caller.send_another()["status"], len(infrai.calls), self.is_open()) == ("queued", 12, True)

    @pytest.mark.parametrize("trouble", ["outage", "maintenance", "empty wallet"])
    def test_an_hour_of_trouble_ends_with_each_message_sent_once(self, caller, infrai, clock, trouble):
        if trouble == "outage":
            infrai.go_down()
        else:
            infrai.always(refuse("MAINTENANCE" if trouble == "maintenance" else "INSUFFICIENT_CREDIT"))
        answers = [caller.send_another() for _ in range(12)]
        work_for(clock, 3600, 60)
        assert Attempt.objects.count() <= 5 + (0 if trouble == "outage" else 60)

        infrai.come_back()
        infrai.always(accept())
        clock.advance(60)
        work_for(clock, 12, 1)

        assert sorted(sent.key for sent in infrai.accepted) == sorted(answer["id"] for answer in answers)
        assert set(Message.objects.values_list("state", flat=True)) == {"accepted"}

    def test_a_probe_is_a_free_read_then_a_single_send_and_the_backlog_follows_at_a_pace(self, caller, infrai, clock):
        infrai.queue(refuse("INSUFFICIENT_CREDIT"))
        caller.send_another()
        for _ in range(30):
            caller.send_another(wait=False)
        assert Breaker.objects.get().read_at < clock.now() + timedelta(seconds=5)
        clock.advance(5)
        while not infrai.accepted:
            work()

        assert [method for method, _ in infrai.requests] == ["POST", "GET", "POST"]
        work()
        assert (self.is_open(), len(infrai.accepted) < 30) == (False, True)

    def test_a_send_rate_spaces_the_calls(self, caller, infrai, clock, configure):
        configure(INFRAI_SEND_RATE="0.01")
        assert [caller.send_another()["status"] for _ in range(3)] == ["sent", "queued", "queued"]

        work_for(clock, 240, 40)

        times = list(Attempt.objects.order_by("id").values_list("started_at", flat=True))
        assert len(times) == 3
        assert min(times[1] - times[0], times[2] - times[1]) >= timedelta(seconds=100)

    def test_one_message_that_always_reads_as_a_config_fault_ends_as_a_dead_letter(self, caller, infrai, clock):
        infrai.always(lambda call: refuse("INSUFFICIENT_CREDIT") if call.text == "Costly" else accept())
        costly = caller.send(text="Costly")
        for _ in range(12):
            caller.send_another(wait=False)
            work_for(clock, 120, 60)

        assert (stored(costly).state, self.is_open()) == ("dead", False)
        assert Message.objects.filter(state="accepted").count() == 12

    def test_a_busy_fallback_does_not_keep_a_message_from_a_healthy_provider(self, caller, infrai, clock, configure):
        with FakeTwilio() as twilio:
            configure(twilio.env, TWILIO_SEND_RATE="0.001")
            infrai.queue(*[refuse("MAINTENANCE")] * 2)
            for _ in range(2):
                caller.send_another()
            work_for(clock, 20, 5)

        assert (len(twilio.accepted), len(infrai.accepted)) == (1, 1)

    def test_a_fallback_that_lacks_the_destination_leaves_the_text_to_the_first(self, caller, infrai, clock, configure):
        with FakeTwilio() as twilio:
            configure(twilio.env)
            infrai.queue(refuse("INSUFFICIENT_CREDIT"))
            twilio.always(refuse(21408))
            answer = caller.send()
            work_for(clock, 20, 5)

        assert outcomes(answer) == ["config", "fixable", "accepted"]
