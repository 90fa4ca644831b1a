from datetime import UTC, datetime, time

import pytest

from ledger.actions import agent_settings, approve, pause, review
from ledger.errors import NotPossible
from ledger.models import Event, Message, OptOut, Run, Tally
from ledger.providers import sandbox
from ledger.recipients import opt_outs
from ledger.sending import new_messages, sequence
from tests.fakes.script import refuse
from tests.support.caller import NUMBER, number, request, stored, work

# 23:00 in San Francisco, where NUMBER lives.
NIGHT = datetime(2027, 1, 5, 7, tzinfo=UTC)
QUIET = {"quiet_start": time(21), "quiet_end": time(8)}


def opt_out(to=NUMBER):
    opt_outs.add([to], source=OptOut.Source.CONSOLE, by="sam")


def approve_as_shown(answer):
    message = stored(answer)
    [change] = approve.approve({message.id: message.holds or ["budget"]}, by="ann")
    return change


def test_the_daily_limit_counts_segments_and_starts_again_at_utc_midnight(caller, clock):
    clock.set(datetime(2027, 1, 5, 23, tzinfo=UTC))
    caller.change(daily_limit=3)

    assert caller.send_another(text="a" * 161)["status"] == "sent"
    too_long = caller.send_another(text="b" * 161)
    assert (too_long["status"], too_long["reason"]) == ("held", "daily_limit")
    assert [caller.send_another()["status"] for _ in range(2)] == ["sent", "held"]
    clock.advance(hours=1)
    assert caller.send_another()["status"] == "sent"


def test_the_recipient_limit_is_a_sliding_hour_across_runs(caller, add_agent, clock):
    caller.change(recipient_limit=2)

    def send(run):
        return caller.send(run_id=run, text=run).get("reason")

    assert send("a") is None
    clock.advance(minutes=40)
    assert [send("b"), send("c")] == [None, "recipient_limit"]
    assert add_agent(recipient_limit=1).send()["status"] == "sent"
    clock.advance(minutes=21)
    assert [send("d"), send("e")] == [None, "recipient_limit"]


def test_a_look_alike_under_another_key_is_held_for_ten_minutes(caller, clock):
    caller.send(text="Your order has shipped!")

    assert caller.send(run_id="2", text="your ORDER  has shipped.")["reason"] == "look_alike"
    assert caller.send(run_id="3", text="Your order has shipped!", to=number(1))["status"] == "sent"
    clock.advance(minutes=11)
    assert caller.send(run_id="4", text="Your order has shipped!")["status"] == "sent"


def test_a_text_that_certainly_failed_is_no_look_alike(caller, infrai):
    infrai.queue(refuse("INVALID_ARGUMENT"))

    assert [caller.send(run_id=run)["status"] for run in "ab"] == ["rejected", "sent"]


@pytest.mark.parametrize(
    ("rule", "to", "code"),
    [
        ({"allowed_countries": ["US"]}, "+18765550142", "country_not_allowed"),
        ({"allowed_recipients": [NUMBER]}, number(1), "recipient_not_allowed"),
    ],
)
def test_an_allow_list_rejects_others_and_spends_nothing(caller, infrai, rule, to, code):
    caller.change(**rule)
    answer = caller.send(to=to)

    assert (answer["status"], answer["code"], answer["budget"]["used"], infrai.calls) == ("rejected", code, 0, [])
    assert caller.send()["status"] == "sent"


def test_senders_have_a_default_and_a_closed_list(caller, infrai):
    caller.change(allowed_senders=["Acme", "AcmeOps"], default_sender="Acme")
    refused = caller.post("/v1/sms/send", request(sender="Bank"))
    caller.send()

    assert (refused.status_code, refused.json()["field"]) == (400, "sender")
    assert [sent.sender for sent in infrai.accepted] == ["Acme"]


def test_a_purpose_off_the_list_is_told_the_list_and_claims_nothing(caller):
    caller.change(purposes=["order_update", "reminder"])
    refused = caller.post("/v1/sms/send", request(purpose="order-update-2"))

    assert (refused.status_code, Run.objects.count()) == (400, 0)
    assert "order_update, reminder" in refused.json()["detail"]
    assert caller.send(purpose="Order Update")["status"] == "sent"


def test_a_repeat_still_hears_the_truth_after_its_purpose_is_withdrawn(caller):
    caller.send()
    caller.change(purposes=["other"])

    assert caller.send()["status"] == "already_sent"


def test_an_opted_out_number_is_rejected_in_each_of_its_forms(caller, infrai):
    opt_out("+5491123456789")
    answers = [caller.send(to=to) for to in ("+54 9 11 2345 6789", "+54 11 2345 6789")]

    assert {(a["status"], a["code"], a["budget"]["used"]) for a in answers} == {("rejected", "opted_out", 0)}
    assert infrai.calls == []


@pytest.fixture(params=["held", "queued", "dead"])
def waiting(request, caller, infrai):
    if request.param == "dead":
        infrai.queue(refuse("SENDER_NOT_REGISTERED"))
    caller.change(require_approval=request.param == "held")
    answer = caller.send(wait=request.param != "queued")
    assert answer["state"] == request.param
    return answer


@pytest.mark.parametrize("source", ["console", "provider"])
def test_an_opt_out_stops_a_message_that_waits(caller, infrai, waiting, source):
    if source == "console":
        opt_out()
    else:
        opt_outs.add_from_provider(NUMBER, "infrai", sandbox=False)
    approve_as_shown(waiting)
    review.replay([stored(waiting).id], by="olga")
    work()

    assert (caller.look(waiting)["code"], caller.look(waiting)["status"]) == ("opted_out", "rejected")
    with pytest.raises(NotPossible, match="opted out"):
        review.resend(stored(waiting), by="olga")
    assert infrai.accepted == []


def test_a_providers_opt_out_stops_every_agent(caller, add_agent, infrai):
    infrai.queue(refuse("RECIPIENT_SUPPRESSED"))

    assert [agent.send()["code"] for agent in (caller, add_agent())] == ["opted_out", "opted_out"]
    assert len(infrai.calls) == 1


def test_the_sandbox_never_writes_to_the_live_list(caller, add_agent):
    assert add_agent(sandbox=True).send(to=sandbox.OPTED_OUT_NUMBER)["code"] == "opted_out"
    assert caller.send(to=sandbox.OPTED_OUT_NUMBER)["status"] == "sent"


def test_quiet_hours_delay_a_text_and_tell_the_agent_until_when(caller, infrai, clock):
    clock.set(NIGHT)
    caller.change(**QUIET, urgent_purposes=["Outage"])
    answer = caller.send()
    work()

    assert (answer["status"], answer["due_at"], infrai.calls) == ("queued", "2027-01-05T16:00:00.000Z", [])
    assert answer["due_at"] in answer["hint"]
    assert caller.send(purpose="outage", text="It is down")["status"] == "sent"
    clock.advance(hours=9)
    work()
    assert caller.look(answer)["status"] == "sent"


def test_a_retry_does_not_run_into_quiet_hours(caller, infrai, clock):
    clock.set(NIGHT)
    clock.advance(hours=-3)
    caller.change(**QUIET)
    infrai.queue(refuse("MAINTENANCE", retry_after=7200))
    answer = caller.send()
    clock.advance(hours=3)
    work()

    assert (caller.look(answer)["code"], len(infrai.calls)) == ("quiet_hours", 1)


@pytest.mark.parametrize("everything", [False, True])
def test_a_pause_keeps_messages_from_the_provider_until_it_ends(caller, add_agent, infrai, everything):
    earlier = caller.send_another(wait=False)
    subject = None if everything else caller.agent
    pause.set_paused(subject, paused=True, by="olga")
    answer = caller.send()
    work()

    assert (answer["status"], "paused" in answer["hint"], infrai.calls) == ("queued", True, [])
    assert add_agent().send_another()["status"] == ("queued" if everything else "sent")
    pause.set_paused(subject, paused=False, by="olga")
    work()
    assert {caller.look(a)["status"] for a in (earlier, answer)} == {"sent"}


@pytest.mark.parametrize(
    ("rule", "status"), [({"run_budget": 0}, "budget_exhausted"), ({"allowed_countries": ["GB"]}, "rejected")]
)
def test_past_a_runs_bound_calls_are_only_counted(caller, rule, status):
    caller.change(**rule)
    answers = [caller.send_another() for _ in range(sequence.MOST_PER_RUN + 3)]

    assert {answer["status"] for answer in answers} == {status}
    assert [answer["id"] is None for answer in answers] == [False] * 20 + [True] * 3
    assert "nobody will review it" in answers[-1]["hint"]
    assert (Message.objects.count(), Run.objects.get().overflow) == (20, 3)


def test_ten_thousand_fresh_runs_send_the_daily_limit_and_leave_bounded_rows(add_agent):
    caller = add_agent(sandbox=True)
    statuses = []
    for start in range(0, 10_000, 100):
        batch = [request(run_id=f"run-{n}", to=number(n)) for n in range(start, start + 100)]
        statuses += [r["status"] for r in caller.post("/v1/sms/batch", {"messages": batch}).json()["results"]]

    assert statuses == ["queued"] * 1000 + ["held"] * 9000
    assert (Message.objects.count(), Run.objects.count(), Tally.objects.get().overflow) == (2000, 2000, 8000)
    assert Event.objects.exclude(message=None).count() == 1000


def test_two_forms_of_one_handset_are_one_person_to_every_guard(caller, infrai):
    with_nine, without = "+54 9 11 2345 6789", "+54 11 2345 6789"
    caller.change(recipient_limit=2)
    caller.send(to=with_nine)

    assert caller.send(to=without)["status"] == "already_sent"
    assert caller.send(to=without, run_id="2")["reason"] == "look_alike"
    assert caller.send(to=without, run_id="3", text="Second")["status"] == "sent"
    assert caller.send(to=with_nine, run_id="4", text="Third")["reason"] == "recipient_limit"


def test_messages_that_wait_for_the_morning_keep_counting(caller, clock):
    clock.set(NIGHT)
    caller.change(**QUIET, recipient_limit=2)
    reasons = []
    for run, text in enumerate(["One", "One", "Two", "Three"]):
        reasons.append(caller.send(run_id=run, text=text).get("reason"))
        clock.advance(hours=2)

    assert reasons == [None, "look_alike", None, "recipient_limit"]


def test_holds_that_keep_expiring_are_bounded_by_the_day(caller, clock, monkeypatch):
    monkeypatch.setattr(new_messages, "MOST_PER_AGENT", 2)
    clock.set(NIGHT)
    caller.change(run_budget=0, daily_limit=1)
    for _ in range(6):
        caller.send_another(expires_in=1)
        clock.advance(2)
        work()

    assert Message.objects.count() == 3


def test_a_clock_that_lags_at_midnight_does_not_turn_the_day_back(caller, clock):
    caller.change(daily_limit=1)
    clock.set(datetime(2027, 1, 6, 0, 0, 1, tzinfo=UTC))
    caller.send_another()
    clock.advance(-60)

    assert caller.send_another()["reason"] == "daily_limit"


def test_ending_quiet_hours_releases_what_waited_for_them(caller, clock):
    clock.set(NIGHT)
    caller.change(**QUIET)
    answer = caller.send()
    agent_settings.change(caller.agent, dict.fromkeys(QUIET), by="olga")
    work()

    assert caller.look(answer)["status"] == "sent"
