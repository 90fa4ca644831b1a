"""A message in place of another: a new wording, an approver's edit and an operator's resend."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from ledger.actions import approve, review
from ledger.core import progress, words
from ledger.core.book import for_each
from ledger.errors import KeyTaken, NotPossible
from ledger.models import Message, Run, Template
from ledger.reports import waiting
from tests.api.mcp.calling import Host
from tests.fakes.script import accept, drop, hold, refuse
from tests.ledger.admin.console import LIST, Person
from tests.support.caller import NUMBER, number, stored, work

TUESDAY, THURSDAY = "A technician comes on Tuesday.", "A technician comes on Thursday."
WRONG_DATE = {"text": THURSDAY, "why_again": "The date was wrong."}


def approve_as_shown(answer):
    message = stored(answer)
    [change] = approve.approve({message.id: message.holds}, by="ann")
    assert change.done, change.obstacle
    work()


def texts(fake):
    return [sent.text for sent in fake.accepted]


class TestLateWords:
    def test_other_words_a_day_after_the_last_ended_wait_for_a_person(self, caller, infrai, clock):
        first = caller.send(text=TUESDAY)
        clock.advance(hours=23)
        assert caller.send(text=THURSDAY)["status"] == "already_sent"
        clock.advance(hours=2)
        held = caller.send(text=THURSDAY)

        assert (held["status"], held["reason"], held["repeat"]) == ("held", "new_wording", False)
        assert (stored(held).predecessor_id, texts(infrai)) == (stored(first).id, [TUESDAY])
        assert caller.send(text="In yet other words")["id"] == held["id"]
        approve_as_shown(held)
        assert (caller.send(text=THURSDAY)["status"], texts(infrai)) == ("already_sent", [TUESDAY, THURSDAY])

    @pytest.mark.parametrize("again", [TUESDAY, "a technician comes on TUESDAY!"])
    def test_the_same_words_stay_a_repeat(self, caller, clock, again):
        first = caller.send(text=TUESDAY)
        clock.advance(days=30)

        assert (caller.send(text=again)["id"], Message.objects.count()) == (first["id"], 1)

    def test_a_late_call_on_a_redacted_message_is_held_whatever_it_says(self, caller, clock):
        first = caller.send(text=TUESDAY)
        for_each([stored(first).id], words.redact)
        assert caller.send(text=TUESDAY)["status"] == "already_sent"
        clock.advance(days=2)

        assert caller.send(text=TUESDAY)["reason"] == "new_wording"

    def test_a_message_that_still_waits_has_not_ended(self, caller, clock):
        caller.change(require_approval=True)
        first = caller.send(text=TUESDAY, expires_in=5 * 86400)
        clock.advance(days=2)

        assert caller.send(text=THURSDAY)["id"] == first["id"]


class TestWhyAgain:
    def test_it_gives_a_denied_text_a_way_out(self, caller, infrai):
        caller.change(require_approval=True)
        approve.deny([stored(caller.send(text=TUESDAY)).id], by="ann", reason="Wrong date, say Thursday.")
        held = caller.send(**WRONG_DATE)
        approve_as_shown(held)

        assert (stored(held).why_again, stored(held).decided_by) == ("The date was wrong.", "ann")
        assert texts(infrai) == [THURSDAY]

    def test_repeating_the_call_makes_one_successor(self, caller):
        caller.send(text=TUESDAY)
        answers = [caller.send(**WRONG_DATE) for _ in range(3)]

        assert ([a["repeat"] for a in answers], Message.objects.count()) == ([False, True, True], 2)

    def test_a_key_gets_three_and_only_the_newest_waits(self, caller, infrai):
        caller.send(text=TUESDAY)
        answers = [caller.send(text=f"Correction {n}", why_again="Wrong again.") for n in range(5)]

        assert [answer["id"] for answer in answers[2:]] == [answers[2]["id"]] * 3
        assert [stored(answer).state for answer in answers[:3]] == ["cancelled", "cancelled", "held"]
        assert texts(infrai) == [TUESDAY]

    def test_approving_it_stops_a_first_wording_that_has_not_left(self, caller, infrai, clock):
        infrai.queue(refuse("RATE_LIMIT_USER", retry_after=600))
        first = caller.send(text=TUESDAY)
        approve_as_shown(caller.send(**WRONG_DATE))
        clock.advance(700)
        work(2)

        assert (stored(first).state, texts(infrai)) == ("cancelled", [THURSDAY])

    def test_it_means_nothing_on_a_first_call(self, caller):
        assert caller.send(**WRONG_DATE)["status"] == "sent"


class TestCorrections:
    @pytest.fixture
    def booked(self, caller, clock):
        return caller.send(text=TUESDAY, send_at=(clock.now() + timedelta(hours=2)).isoformat())

    def deny(self, answer):
        assert approve.deny([stored(answer).id], by="ann", reason="No.")[0].done
        return answer

    def test_a_held_first_wording_gives_way(self, caller):
        caller.change(require_approval=True)
        answers = [caller.send(text=TUESDAY), caller.send(**WRONG_DATE)]

        assert [stored(answer).state for answer in answers] == ["cancelled", "held"]

    def test_after_a_denial_each_wording_hears_its_own_fate(self, caller, booked):
        self.deny(caller.send(**WRONG_DATE))

        assert [caller.send(text=text)["state"] for text in (TUESDAY, THURSDAY, "Other")] == [
            "queued",
            "denied",
            "queued",
        ]

    def test_after_a_denial_the_first_can_still_be_replaced(self, caller, infrai, booked, clock):
        self.deny(caller.send(**WRONG_DATE))
        answers = [caller.send(text="Friday", replaces=booked["id"]) for _ in range(2)]
        clock.advance(hours=3)
        work()

        assert ([answer["status"] for answer in answers], texts(infrai)) == (["sent", "already_sent"], ["Friday"])

    def test_after_a_denial_an_unknown_can_still_be_resent_once(self, caller, infrai):
        infrai.queue(drop())
        unknown = stored(caller.send(text=TUESDAY))
        self.deny(caller.send(**WRONG_DATE))

        assert review.resend(unknown, by="olga").state == "queued"
        with pytest.raises(NotPossible):
            review.resend(unknown, by="olga")

    def test_a_denial_cannot_be_washed_out_through_a_refused_replacement(self, caller, infrai):
        caller.send(text=TUESDAY)
        denied = self.deny(caller.send(**WRONG_DATE))
        refused = caller.send(text=THURSDAY, to="+881612345678", replaces=denied["id"])
        caller.send(text=THURSDAY, replaces=refused["id"])

        assert (refused["status"], texts(infrai)) == ("rejected", [TUESDAY])

    def test_one_whose_template_was_broken_still_needs_its_approver(self, caller, infrai):
        Template.objects.create(name="note", text="{")
        caller.send(text=TUESDAY)
        dead = stored(caller.send(text=None, template="note", why_again="Wrong."))
        Template.objects.update(text=THURSDAY)

        assert review.replay([dead.id], by="olga")[0].message.holds == ["new_wording"]

    def test_the_first_is_stopped_through_any_chain(self, caller, infrai, booked, clock):
        held = caller.send(**WRONG_DATE)
        approve_as_shown(caller.send(text="Friday", replaces=held["id"]))
        clock.advance(hours=3)
        work()

        assert texts(infrai) == ["Friday"]

    def test_a_lost_call_that_turns_out_refused_does_not_follow_its_correction(self, caller, infrai, clock):
        infrai.queue(hold(refuse("RATE_LIMIT_USER")))
        with ThreadPoolExecutor() as pool:
            pool.submit(caller.send, text=TUESDAY)
            infrai.wait_for_calls(1)
            clock.advance(300)
            work()
            approve_as_shown(caller.send(**WRONG_DATE))
            infrai.release()
        clock.advance(120)
        work(2)

        assert texts(infrai) == [THURSDAY]

    @pytest.mark.parametrize("budget", [1, 5])
    @pytest.mark.parametrize("edited", [False, True])
    def test_it_takes_over_the_slot_of_the_wording_that_it_stops(self, caller, booked, budget, edited):
        Run.objects.update(limit=budget)
        held = caller.send(**WRONG_DATE)
        if edited:
            approve.approve_edited(stored(held), stored(held).holds, text="Friday", by="ann")
        else:
            approve_as_shown(held)

        assert (stored(booked).state, caller.send()["budget"]) == ("cancelled", {"limit": budget, "used": 1})

    def test_a_wording_that_may_have_left_keeps_its_slot_until_it_is_known_not_to_have(self, caller, infrai):
        infrai.queue(drop())
        unknown = stored(caller.send(text=TUESDAY))
        approve_as_shown(caller.send(**WRONG_DATE))
        assert Run.objects.get().used == 2
        review.settle_unknown([unknown.id], sent=False, by="olga")

        assert Run.objects.get().used == 1

    def test_it_takes_its_slot_back_if_the_provider_then_proves_that_it_left(self, caller, infrai):
        infrai.queue(drop())
        unknown = stored(caller.send(text=TUESDAY))
        approve_as_shown(caller.send(**WRONG_DATE))
        review.settle_unknown([unknown.id], sent=False, by="olga")

        def prove(book, message):
            book.attempts(message)[0].outcome = "accepted"
            progress.conclude(book, message)

        for_each([unknown.id], prove)

        assert (Message.objects.filter(state="accepted").count(), Run.objects.get().used) == (2, 2)

    def test_a_reason_can_move_a_booking_or_go_back_to_earlier_words(self, caller, booked):
        moved = caller.send(text=TUESDAY, why_again="It should go now.")
        approve_as_shown(caller.send(**WRONG_DATE))

        assert (moved["status"], caller.send(text=TUESDAY, why_again="Tuesday after all.")["status"]) == (
            "held",
            "held",
        )

    def test_the_card_shows_the_wording_that_stands(self, caller, booked):
        caller.send(**WRONG_DATE)
        [card] = waiting.with_context([stored(caller.send(text="Friday", why_again="Wrong again."))])

        assert card.predecessor.text == TUESDAY

    def test_with_no_run_id_another_conversations_text_is_left_alone(self, caller, infrai, clock):
        host = Host(caller)
        host.send(text="Dentist at 9.", send_at=(clock.now() + timedelta(hours=2)).isoformat())
        answers = [host.send(text=text, why_again="It is about something else.") for text in ("Parcel", "Invoice")]
        approve_as_shown(answers[0])
        clock.advance(hours=3)
        work()

        assert (texts(infrai), stored(answers[1]).state) == (["Parcel", "Dentist at 9."], "held")


class TestEdits:
    @pytest.fixture
    def held(self, caller):
        caller.change(require_approval=True)
        return stored(caller.send(text=TUESDAY))

    def test_the_agent_reads_what_was_sent(self, caller, infrai, held):
        edited = approve.approve_edited(held, held.holds, text=THURSDAY, by="ann")
        work()
        again = caller.send(text=TUESDAY)

        assert (again["id"], again["status"], again["text"]) == (str(edited.id), "already_sent", THURSDAY)
        assert (texts(infrai), again["budget"]["used"]) == ([THURSDAY], 1)

    def test_a_second_click_makes_no_second_message(self, held):
        approve.approve_edited(held, held.holds, text=THURSDAY, by="ann")

        with pytest.raises(NotPossible):
            approve.approve_edited(held, held.holds, text=THURSDAY, by="ann")
        assert not approve.approve({held.id: held.holds}, by="bob")[0].done

    def test_the_host_can_replace_it_by_the_id_that_it_knows(self, caller, held):
        edited = approve.approve_edited(held, held.holds, text=THURSDAY, by="ann")
        answer = caller.send(text="Friday", replaces=str(held.id))

        assert (answer["status"], Message.objects.get(id=edited.id).state) == ("held", "cancelled")

    def test_the_new_words_meet_the_guards(self, add_agent, held):
        add_agent().send(text=THURSDAY)

        assert approve.approve_edited(held, held.holds, text=THURSDAY, by="ann").holds == ["look_alike"]


class TestACorrectedNumber:
    @pytest.fixture
    def mistyped(self, caller, infrai):
        infrai.queue(refuse("INVALID_ARGUMENT"))
        return stored(caller.send(to=number(1)))

    def test_the_agent_that_corrects_it_second_hears_of_the_resend(self, caller, infrai, mistyped):
        copy = review.resend(mistyped, by="olga", to=NUMBER)
        work()
        answer = caller.send(text="In other words")

        assert (answer["id"], answer["status"], len(infrai.accepted)) == (str(copy.id), "already_sent", 1)

    def test_the_operator_who_corrects_it_second_is_warned(self, caller, infrai, mistyped):
        corrected = stored(caller.send())

        with pytest.raises(KeyTaken) as warning:
            review.resend(mistyped, by="olga", to=NUMBER)
        assert (warning.value.message_id, Message.objects.count()) == (corrected.id, 2)
        review.resend(mistyped, by="olga", to=NUMBER, despite=corrected.id)
        work()
        assert len(infrai.accepted) == 2

    def test_the_first_number_never_hears_of_the_other_persons_text(self, caller, mistyped):
        review.resend(mistyped, by="olga", to=NUMBER)
        held = caller.send(to=number(1), **WRONG_DATE)

        assert caller.send(to=number(1))["id"] == held["id"]
        assert caller.send()["to"] == NUMBER
        work()
        assert "went out" not in caller.look(held)["hint"]

    def test_a_replacement_cannot_carry_a_resend_back_to_a_key_that_had_its_text(self, caller, infrai):
        infrai.queue(accept(), refuse("INVALID_ARGUMENT"))
        copy = review.resend(stored(caller.send()), by="olga", to=number(1))
        work()

        assert (caller.send(text=THURSDAY, replaces=str(copy.id))["not_replaced"], len(infrai.calls)) == (True, 2)


class TestResendingABooking:
    @pytest.fixture
    def cancelled(self, caller, clock):
        booked = caller.send(send_at=(clock.now() + timedelta(days=3)).isoformat(), expires_in=600)
        caller.post(f"/v1/messages/{booked['id']}/cancel")
        return stored(booked)

    def test_it_keeps_a_time_that_is_still_ahead_and_its_expiry(self, infrai, clock, cancelled):
        copy = review.resend(cancelled, by="olga")
        work()
        assert (copy.due_at, copy.expires_at, infrai.calls) == (cancelled.send_at, cancelled.expires_at, [])
        clock.advance(days=3, seconds=1)
        work()

        assert len(infrai.accepted) == 1

    def test_the_operator_is_told_that_it_is_scheduled(self, cancelled):
        typed = {"to": cancelled.recipient, "text": cancelled.text, "note": "Cancelled by mistake"}

        assert "It is scheduled for" in Person("operator").submit(f"{LIST}{cancelled.id}/resend/", **typed)

    def test_it_goes_at_once_when_its_time_has_passed(self, infrai, clock, cancelled):
        clock.advance(days=4)
        review.resend(cancelled, by="olga")
        work()

        assert len(infrai.accepted) == 1


def test_a_resend_can_mend_the_sender(caller, infrai):
    infrai.queue(refuse("SENDER_NOT_REGISTERED"))
    dead = stored(caller.send(sender="ACEM"))
    review.resend(dead, by="olga", sender="ACME")
    work()

    assert (dead.state, [sent.sender for sent in infrai.accepted], Run.objects.get().limit) == ("dead", ["ACME"], 6)


def test_a_mistaken_mark_sent_can_be_taken_back(caller, infrai):
    infrai.queue(drop())
    unknown, sent = stored(caller.send_another()), stored(caller.send_another())
    review.settle_unknown([unknown.id], sent=True, by="olga")
    changes = review.unmark([unknown.id, sent.id], by="olga")

    assert [(change.done, change.message.state) for change in changes] == [(True, "unknown"), (False, "accepted")]
