"""`replaces`, where it meets corrections, other keys and the bounds on runaway agents."""

from datetime import UTC, datetime, timedelta

import pytest

from ledger.actions import approve, review
from ledger.models import Event, Message, OptOut, Run, Tally
from ledger.recipients import opt_outs, privacy
from ledger.sending import new_messages, replacements, sequence
from tests.api.mcp.calling import Host
from tests.support.caller import NUMBER, number, request, stored, work

NOW = datetime(2027, 3, 1, 12, tzinfo=UTC)
LATER = (NOW + timedelta(hours=2)).isoformat()


@pytest.fixture(autouse=True)
def _noon(clock):
    clock.set(NOW)


@pytest.fixture
def booked(caller):
    return caller.send(text="Booked", send_at=LATER)


@pytest.fixture
def all_that_leaves(infrai, clock):
    """Approve whatever is held, let every booking fall due, and return the texts that went out."""

    def run():
        approve.approve({message.id: message.holds for message in Message.objects.filter(state="held")}, by="ann")
        clock.advance(hours=3)
        work(2)
        return [sent.text for sent in infrai.accepted]

    return run


def cancel(caller, answer):
    assert caller.post(f"/v1/messages/{answer['id']}/cancel").json()["cancelled"]
    return answer


@pytest.mark.parametrize("erased", [False, True])
def test_the_first_stops_even_if_the_new_recipient_has_opted_out(caller, booked, all_that_leaves, erased):
    opt_outs.add([number(1)], source=OptOut.Source.CONSOLE, by="olga")
    if erased:
        privacy.erase(number(1), channel="sms", by="olga")
    answer = caller.send(text="Moved", to=number(1), replaces=booked["id"])

    assert (answer["code"], answer["id"] is None, "not_replaced" in answer) == ("opted_out", erased, False)
    assert all_that_leaves() == []


def test_in_an_opened_run_another_conversations_text_is_not_stopped(caller, all_that_leaves):
    first = cancel(caller, Host(caller).send(text="Booked", send_at=LATER))
    Host(caller).send(text="Another matter", why_again="It is about something else.")
    caller.send(text="Moved", run_id=first["run_id"], purpose=first["purpose"], replaces=first["id"])

    assert sorted(all_that_leaves()) == ["Another matter", "Moved"]


class TestABookingWithACorrection:
    def correct(self, caller):
        return caller.send(text="Correction", why_again="It was wrong.")

    @pytest.mark.parametrize("edited", [False, True])
    def test_it_can_be_replaced_after_its_correction_was(self, caller, all_that_leaves, edited):
        caller.change(require_approval=edited)
        first = caller.send(text="Booked", send_at=LATER)
        if edited:
            approve.approve_edited(stored(first), ["approval_required"], text="Edited", by="ann")
            caller.change(require_approval=False)
        caller.send(text="Second correction", replaces=self.correct(caller)["id"])
        moved, again = (caller.send(text="Moved", send_at=LATER, replaces=first["id"]) for _ in range(2))

        assert (moved["status"], moved["repeat"], moved["budget"]["used"]) == ("queued", False, 1)
        assert (again["id"], "not_replaced" in moved | again) == (moved["id"], False)
        assert all_that_leaves() == ["Moved"]

    def test_it_can_be_replaced_after_its_correction_went_to_someone_else(self, caller, booked, all_that_leaves):
        elsewhere = caller.send(text="Elsewhere", to=number(1), replaces=self.correct(caller)["id"])
        approve.approve({stored(elsewhere).id: stored(elsewhere).holds}, by="ann")
        work()
        caller.send(text="Moved", send_at=LATER, replaces=booked["id"])

        assert all_that_leaves() == ["Elsewhere", "Moved"]

    def test_each_repeated_call_hears_of_its_own_replacement(self, caller, booked):
        calls = [
            {"text": "Elsewhere", "to": number(1), "replaces": self.correct(caller)["id"]},
            {"text": "Moved", "send_at": LATER, "replaces": booked["id"]},
        ]
        first, again = ([caller.send(**call)["id"] for call in calls] for _ in range(2))

        assert (again, len(set(first))) == (first, 2)

    @pytest.mark.parametrize("fields", [{"step_id": "2"}, {"to": number(1)}])
    def test_the_correction_stops_with_it_whatever_the_new_key(self, caller, booked, all_that_leaves, fields):
        self.correct(caller)
        caller.send(text="Moved", replaces=booked["id"], **fields)

        assert all_that_leaves() == ["Moved"]

    def test_a_later_wording_under_the_old_key_does_not_make_a_repeat_replace_again(self, caller, booked):
        moved = {"text": "Moved", "to": number(1), "send_at": LATER, "replaces": booked["id"]}
        first, correction = caller.send(**moved), self.correct(caller)
        caller.send(**moved)

        assert (stored(first).state, stored(correction).state, Message.objects.count()) == ("queued", "held", 3)

    def test_in_a_shared_run_another_conversations_text_is_left_alone(self, caller, all_that_leaves):
        host = Host(caller)
        first = stored(host.send(text="Dentist", send_at=LATER))
        host.send(text="Parcel", why_again="It is about something else.")
        same_key = {"run_id": first.run.name, "purpose": first.purpose}
        for _ in range(2):
            caller.send(text="Moved", send_at=LATER, replaces=str(first.id), **same_key)

        assert all_that_leaves() == ["Parcel", "Moved"]


class TestOntoAKeyWhoseMessageNeverLeft:
    @pytest.fixture
    def cancelled(self, caller):
        return cancel(caller, caller.send(step_id="2", text="Cancelled", send_at=LATER))

    def test_it_goes_and_the_key_hears_of_it(self, caller, booked, cancelled, all_that_leaves):
        moved, again = (caller.send(step_id="2", text="Moved", replaces=booked["id"]) for _ in range(2))
        repeat = caller.send(step_id="2", text="Cancelled")

        assert (moved["status"], again["id"], "not_replaced" in moved | again) == ("sent", moved["id"], False)
        assert (repeat["id"], repeat["status"], all_that_leaves()) == (moved["id"], "already_sent", ["Moved"])

    def test_the_key_still_gets_only_one_text(self, caller, booked, cancelled, all_that_leaves):
        another = caller.send(to=number(1), text="Another", send_at=LATER)
        caller.send(step_id="2", text="Moved", replaces=booked["id"])
        late = [caller.send(step_id="2", text="Twice", replaces=named["id"]) for named in (cancelled, another)]

        assert ([answer["not_replaced"] for answer in late], all_that_leaves()) == ([True, True], ["Moved", "Another"])

    def test_a_denial_under_that_key_still_needs_a_person(self, caller, booked):
        caller.change(require_approval=True)
        approve.deny([stored(caller.send(step_id="2", text="Denied")).id], by="ann", reason="No.")
        caller.change(require_approval=False)

        assert caller.send(step_id="2", text="Denied", replaces=booked["id"])["reason"] == "replaces_unapproved"

    def test_a_key_that_leads_on_to_a_live_message_stays_taken(self, caller, booked, cancelled):
        live = caller.send(step_id="3", text="Live", replaces=cancelled["id"])
        answer = caller.send(step_id="2", text="Moved", replaces=booked["id"])

        assert (answer["not_replaced"], stored(live).successor_id, stored(booked).state) == (True, None, "queued")

    def test_an_operators_resend_is_found_under_that_key_too(self, caller, booked, all_that_leaves):
        mistyped = stored(cancel(caller, caller.send(to=number(1), text="Resent", wait=False)))
        copy = review.resend(mistyped, by="olga", to=NUMBER, despite=stored(cancel(caller, booked)).id)
        work()

        assert caller.send()["resent_as"] == str(copy.id)
        assert (caller.send(text="Twice", replaces=booked["id"])["not_replaced"], all_that_leaves()) == (
            True,
            ["Resent"],
        )


class TestBounds:
    @pytest.fixture
    def holds(self, caller, booked):
        caller.change(require_approval=True)
        return [caller.send_another() for _ in range(sequence.MOST_PER_RUN)]

    def test_a_replacement_past_the_runs_holds_is_only_counted(self, caller, booked, holds):
        answers = [caller.send(text="Moved", replaces=booked["id"]) for _ in range(3)]

        assert {(answer["status"], answer["id"]) for answer in answers} == {("held", None)}
        assert (Run.objects.get().held, Run.objects.get().overflow) == (sequence.MOST_PER_RUN, 3)
        assert (stored(booked).state, Event.objects.filter(kind="replaced").count()) == ("cancelled", 1)

    def test_a_full_run_can_replace_what_needs_no_more_room(self, caller, booked, holds):
        swapped = caller.send_another(replaces=holds[0]["id"])
        caller.change(require_approval=False)

        assert (stored(swapped).state, caller.send(text="Moved", replaces=booked["id"])["status"]) == ("held", "sent")

    def test_refused_replacements_count_as_refusals(self, caller):
        caller.change(allowed_countries=["GB"])
        answer = caller.send()
        for index in range(sequence.MOST_PER_RUN):
            answer = caller.send(text=f"Try {index}", replaces=answer["id"])

        assert (answer["status"], answer["id"], Message.objects.count()) == ("rejected", None, sequence.MOST_PER_RUN)

    def test_two_texts_of_one_chain_cannot_be_replaced_in_turn_for_ever(self, caller, booked, monkeypatch):
        monkeypatch.setattr(replacements, "MOST_REPLACEMENTS", 4)
        waiting = [caller.send(text="Correction", why_again="It was wrong."), booked]
        for _ in range(3):
            waiting.append(caller.send_another(send_at=LATER, replaces=waiting.pop(0)["id"]))
        refused = caller.post("/v1/sms/send", request(step_id="2", replaces=waiting[0]["id"]))

        assert (refused.status_code, stored(waiting[0]).state) == (400, "queued")

    def test_one_key_cannot_take_cancelled_replacements_for_ever(self, caller, booked, monkeypatch):
        monkeypatch.setattr(replacements, "MOST_REPLACEMENTS", 2)
        cancel(caller, booked)
        *early, last = (caller.send_another(send_at=LATER) for _ in range(3))
        for other in early:
            cancel(caller, caller.send(send_at=LATER, replaces=other["id"]))
        refused = caller.post("/v1/sms/send", request(replaces=last["id"]))

        assert (refused.status_code, stored(last).state) == (400, "queued")

    @pytest.mark.parametrize("loop", ["cancels", "replaces"])
    def test_a_host_in_a_loop_stores_only_so_much_in_a_day(self, caller, clock, monkeypatch, loop):
        monkeypatch.setattr(new_messages, "MOST_PER_AGENT", 2)
        caller.change(daily_limit=1, run_budget=100)
        answers = [caller.send_another(send_at=LATER)]
        while answers[-1]["id"] and len(answers) < 45:
            if loop == "cancels":
                cancel(caller, answers[-1])
            instead = {"replaces": answers[-1]["id"]} if loop == "replaces" else {"send_at": LATER}
            answers.append(caller.send_another(wait=False, **instead))

        assert [answer["status"] for answer in answers] == ["queued"] * (2 + 36) + ["held"] * (2 + 1 + 1)
        assert (answers[38]["reason"], Message.objects.count(), Tally.objects.get().overflow) == ("daily_limit", 41, 1)
        assert caller.send_another()["status"] == "sent"
        clock.advance(days=1)
        assert caller.send_another(send_at=(NOW + timedelta(days=2)).isoformat())["status"] == "queued"
