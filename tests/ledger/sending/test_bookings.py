"""Texts for later, and replacing them."""

from datetime import UTC, datetime, time, timedelta

import pytest

from ledger.actions import approve, pause
from ledger.models import Message, Run
from tests.fakes.script import drop
from tests.support.caller import number, request, stored, work

NOW = datetime(2027, 3, 1, 18, tzinfo=UTC)


@pytest.fixture(autouse=True)
def _monday(clock):
    clock.set(NOW)


def later(**length):
    return (NOW + timedelta(**length)).isoformat()


def texts(fake):
    return [sent.text for sent in fake.accepted]


def test_it_spends_its_slot_at_once_and_leaves_at_its_time(caller, infrai, clock):
    answer = caller.send(send_at=later(days=30), expires_in=60)
    assert (answer["status"], answer["due_at"], answer["budget"]["used"]) == ("queued", "2027-03-31T18:00:00.000Z", 1)
    clock.set(NOW + timedelta(days=30, minutes=-1))
    work()
    assert infrai.calls == []
    clock.advance(61)
    work()

    assert caller.send(send_at=later(days=30))["status"] == "already_sent"


@pytest.mark.parametrize(
    ("fields", "due_at"),
    [
        ({"send_at": "2027-03-02T09:00:00+01:00"}, "2027-03-02T08:00"),
        ({"send_at": "2027-03-02T09:00:00", "time_zone": "Asia/Tokyo"}, "2027-03-02T00:00"),
        ({"send_at": "2027-03-02T09:00:00", "time_zone": "recipient"}, "2027-03-02T17:00"),
        ({"send_at": "2027-03-20T09:00:00", "time_zone": "recipient"}, "2027-03-20T16:00"),
        ({"send_at": "2027-04-04T02:30:00", "time_zone": "Australia/Sydney"}, "2027-04-03T15:30"),
    ],
)
def test_a_time_means_one_instant(caller, fields, due_at):
    assert caller.send(**fields)["due_at"].startswith(due_at)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"send_at": later(minutes=-11)}, "in the past"),
        ({"send_at": later(days=35, minutes=5)}, "35 days"),
        ({"send_at": "0001-01-01T00:00:00+10:00"}, "send_at"),
        ({"send_at": "2027-03-14T02:30:00", "time_zone": "America/New_York"}, "does not exist"),
        ({"send_at": "2027-03-02T09:00:00", "time_zone": "recipient", "to": "+61412345678"}, "any of"),
        ({"send_at": "2027-03-02T09:00:00"}, "time_zone"),
    ],
)
def test_a_time_that_is_unclear_or_out_of_range_claims_nothing(caller, fields, said):
    response = caller.post("/v1/sms/send", request(**fields))

    assert (response.status_code, said in response.json()["detail"], Message.objects.count()) == (400, True, 0)


def test_a_time_just_past_sends_now(caller):
    assert caller.send(send_at=later(minutes=-2))["status"] == "sent"


def test_a_week_of_reminders_is_booked_in_a_minute_and_all_leave(caller, infrai, clock):
    caller.change(run_budget=10, daily_limit=1, recipient_limit=1)
    answers = [caller.send(step_id=day, send_at=later(days=day)) for day in range(1, 8)]
    for day in range(1, 8):
        clock.set(NOW + timedelta(days=day, seconds=1))
        work()

    assert ({answer["status"] for answer in answers}, len(infrai.accepted)) == ({"queued"}, 7)


def test_the_daily_limit_is_that_of_the_day_booked_and_a_cancelled_booking_gives_it_back(caller):
    caller.change(daily_limit=2, run_budget=10)
    answers = [caller.send_another(send_at=later(days=2)) for _ in range(3)]
    assert [answer.get("reason") for answer in answers] == [None, None, "daily_limit"]
    assert caller.send_another()["status"] == "sent"
    caller.post("/v1/runs/run-1/cancel")

    assert caller.send_another(send_at=later(days=2))["status"] == "queued"


def test_the_recipient_limit_holds_in_every_hour_that_a_booking_falls_in(caller):
    caller.change(recipient_limit=2, run_budget=10)
    minutes = [600, 650, 625, 700, 560]
    answers = [caller.send(step_id=m, text=f"At {m}", send_at=later(minutes=m)) for m in minutes]

    assert [answer.get("reason") for answer in answers] == [None, None, "recipient_limit", None, None]


def test_a_look_alike_is_one_that_leaves_within_ten_minutes(caller):
    answers = [caller.send(step_id=m, send_at=later(minutes=m)) for m in (600, 595, 615)]

    assert [answer.get("reason") for answer in (*answers, caller.send())] == [None, "look_alike", None, None]


def test_twins_that_a_pause_brings_together_do_not_both_leave(caller, infrai, clock):
    answers = [caller.send(step_id=hour, send_at=later(hours=hour)) for hour in (1, 2)]
    pause.set_paused(None, paused=True, by="olga")
    clock.advance(hours=3)
    pause.set_paused(None, paused=False, by="olga")
    work(2)
    assert [stored(answer).state for answer in answers] == ["accepted", "held"]
    approve.approve({stored(answers[1]).id: ["look_alike"]}, by="ann")
    work()

    assert len(infrai.accepted) == 2


def test_a_booking_waits_for_quiet_hours_and_for_its_time_when_approved_early(caller):
    caller.change(quiet_start=time(21), quiet_end=time(8), require_approval=True)
    held = stored(caller.send(send_at="2027-03-03T06:00:00", time_zone="recipient"))
    [change] = approve.approve({held.id: held.holds}, by="ann")

    assert change.message.due_at == datetime(2027, 3, 3, 16, tzinfo=UTC)


class TestReplaces:
    def test_the_new_one_takes_its_place_and_its_slot(self, caller, infrai, clock):
        caller.change(run_budget=1, daily_limit=1, recipient_limit=1)
        first = caller.send(text="At 3", send_at=later(hours=1))
        moved = {"text": "At 4", "send_at": later(hours=1, minutes=5), "replaces": first["id"]}
        answers = [caller.send(**moved) for _ in range(2)]
        clock.advance(hours=2)
        work(2)

        assert [(a["status"], a["repeat"], a["budget"]["used"]) for a in answers] == [
            ("queued", False, 1),
            ("queued", True, 1),
        ]
        assert (stored(first).state, texts(infrai)) == ("cancelled", ["At 4"])
        assert caller.send(text="At 3")["id"] == answers[0]["id"]

    def test_it_claims_the_key_of_another_recipient(self, caller, infrai):
        first = caller.send(send_at=later(hours=1))
        second = caller.send(to=number(1), replaces=first["id"])

        assert (caller.send(to=number(1))["id"], caller.send()["state"]) == (second["id"], "cancelled")
        assert len(infrai.accepted) == 1

    @pytest.mark.parametrize(("behaviours", "status"), [([], "already_sent"), ([drop()], "unknown")])
    def test_nothing_is_sent_if_the_first_went_out_or_may_have(self, caller, infrai, behaviours, status):
        infrai.queue(*behaviours)
        first = caller.send()
        answer = caller.send(text="Other", step_id="new", replaces=first["id"])

        assert (answer["id"], answer["status"], len(infrai.calls)) == (first["id"], status, 1)

    def test_it_cannot_give_another_key_a_second_text(self, caller, infrai):
        sent, booked = caller.send(), caller.send(step_id="2", text="Later", send_at=later(hours=1))
        answer = caller.send(text="Again", replaces=booked["id"])

        assert (answer["id"], stored(booked).state, len(infrai.calls)) == (sent["id"], "queued", 1)

    @pytest.mark.parametrize("fate", ["held", "denied", "cancelled"])
    def test_one_that_no_person_let_go_still_needs_one(self, caller, infrai, fate):
        caller.change(require_approval=True)
        first = caller.send()
        caller.change(require_approval=False)
        if fate == "denied":
            approve.deny([stored(first).id], by="ann", reason="No.")
        if fate == "cancelled":
            caller.post(f"/v1/messages/{first['id']}/cancel")

        assert (caller.send(text="Other", replaces=first["id"])["status"], infrai.calls) == ("held", [])
        assert Run.objects.get().held == 1

    def test_a_bad_replacement_leaves_the_first_alone(self, caller, add_agent):
        first = caller.send(send_at=later(hours=1))
        bad = [(caller, {"run_id": "another"}), (caller, {"send_at": later(days=40)}), (add_agent(), {})]
        responses = [who.post("/v1/sms/send", request(replaces=first["id"], **fields)) for who, fields in bad]

        assert ([response.status_code for response in responses], stored(first).state) == ([400] * 3, "queued")

    def test_a_dry_run_replaces_nothing(self, caller):
        first = caller.send(send_at=later(hours=1))
        caller.send(text="Other", replaces=first["id"], dry_run=True)

        assert (Message.objects.get().state, Message.objects.get().successor_id) == ("queued", None)
