import pytest

from ledger.actions import review
from ledger.errors import Invalid, NotPossible
from ledger.models import Event, Message, Template
from tests.fakes.script import drop, refuse
from tests.support.caller import NUMBER, number, request, stored, work


@pytest.fixture
def dead(caller, infrai):
    infrai.queue(refuse("SENDER_NOT_REGISTERED"))
    return stored(caller.send())


@pytest.fixture
def unknown(caller, infrai):
    infrai.queue(drop(accepted=True))
    return stored(caller.send())


@pytest.mark.parametrize(("sent", "status"), [(True, "already_sent"), (False, "rejected")])
def test_a_person_settles_an_unknown_and_nothing_is_sent(caller, infrai, unknown, sent, status):
    review.settle_unknown([unknown.id], sent=sent, by="olga", note="Asked the customer.")
    work()

    assert (caller.send()["status"], len(infrai.calls)) == (status, 1)
    assert list(unknown.events.values_list("actor", "note")) == [("olga", "Asked the customer.")]


def test_an_unknown_cannot_be_replayed(unknown):
    assert not review.replay([unknown.id], by="olga")[0].done


def test_a_resend_is_one_new_linked_message_with_a_slot_of_its_own(caller, infrai, unknown):
    copy = review.resend(unknown, by="olga")
    with pytest.raises(NotPossible, match="already"):
        review.resend(unknown, by="olga")
    work()

    assert [sent.key for sent in infrai.accepted] == [str(unknown.id), str(copy.id)]
    answer = caller.send()
    assert (answer["status"], answer["resent_as"], copy.predecessor_id) == ("unknown", str(copy.id), unknown.id)
    assert answer["budget"] == {"limit": 6, "used": 2}


def test_a_dead_letter_that_was_resent_cannot_also_be_replayed(infrai, dead):
    review.resend(dead, by="olga", to="+1 415 555 0143", text="Corrected")
    assert not review.replay([dead.id], by="olga")[0].done
    work()

    assert [(sent.to, sent.text) for sent in infrai.accepted] == [("+14155550143", "Corrected")]


@pytest.mark.parametrize("correction", [{"to": "555"}, {"text": " "}, {"text": "a" * 1601}])
def test_a_bad_correction_changes_nothing(dead, correction):
    with pytest.raises(Invalid):
        review.resend(dead, by="olga", **correction)

    assert Message.objects.get().state == "dead"


def test_a_resend_meets_the_other_guards_and_gives_the_agent_no_free_slot(caller, dead):
    caller.change(daily_limit=1)

    assert review.resend(dead, by="olga").holds == ["daily_limit"]
    assert caller.send()["budget"] == {"limit": 5, "used": 1}


def test_a_replay_meets_the_guards_again(caller, dead):
    caller.send(run_id="another")
    review.replay([dead.id], by="olga")

    assert caller.send()["reason"] == "look_alike"


def test_a_replay_does_not_count_against_itself(caller, dead):
    caller.change(daily_limit=1, recipient_limit=1)

    assert review.replay([dead.id], by="olga")[0].message.state == "queued"


def test_messages_that_a_bulk_replay_passes_over_still_count_against_it(caller, dead):
    caller.send(run_id="b", text="Second")
    caller.change(recipient_limit=1)
    review.replay(Message.objects.values_list("id", flat=True), by="olga")

    assert caller.send()["reason"] == "recipient_limit"


def test_a_stale_dead_letter_is_replayed_only_if_its_expiry_is_renewed(infrai, clock, dead):
    clock.advance(hours=25)
    assert "expiry" in review.replay([dead.id], by="olga")[0].obstacle

    review.replay([dead.id], by="olga", renew_expiry=True)
    work()
    assert len(infrai.accepted) == 1


def test_marking_reviewed_twice_is_one_event(dead):
    assert [review.mark_reviewed([dead.id], by="olga")[0].done for _ in range(2)] == [True, False]
    assert Event.objects.filter(kind="reviewed").count() == 1


class TestTemplates:
    @pytest.fixture(autouse=True)
    def template(self, db):
        return Template.objects.create(name="shipped", text="Order {order} for {name} has shipped.")

    def body(self, **fields):
        return request(text=None, template="shipped", variables={"order": 7, "name": "{order}"}) | fields

    def test_the_rendered_text_is_frozen(self, caller, infrai):
        caller.send(**self.body(wait=False))
        Template.objects.update(text="Changed")
        work()

        assert [sent.text for sent in infrai.accepted] == ["Order 7 for {order} has shipped."]
        assert caller.send(**self.body())["text_differs"] is False

    @pytest.mark.parametrize(
        ("fields", "named"), [({"template": "gone"}, "gone"), ({"variables": {"order": 7}}, "name")]
    )
    def test_the_callers_mistake_is_a_400(self, caller, fields, named):
        response = caller.post("/v1/sms/send", self.body(**fields))

        assert (response.status_code, Message.objects.count()) == (400, 0)
        assert named in response.json()["detail"]

    @pytest.mark.parametrize("broken", ["Order {order", "{name}" * 300, " "])
    def test_a_broken_one_goes_to_the_dead_letters_until_it_is_mended(self, caller, infrai, broken):
        Template.objects.update(text=broken)
        answer = caller.send(**self.body())
        work()
        assert (answer["status"], answer["code"], infrai.calls) == ("failed", "broken_template", [])
        assert not review.replay([stored(answer).id], by="olga")[0].done

        Template.objects.update(text="Order {order} is on its way.")
        review.replay([stored(answer).id], by="olga")
        work()

        assert [(sent.to, sent.text) for sent in infrai.accepted] == [(NUMBER, "Order 7 is on its way.")]

    def test_a_mended_text_that_nobody_has_seen_still_needs_its_approval(self, caller):
        caller.change(require_approval=True)
        Template.objects.update(text="{")
        answer = caller.send(**self.body(to=number(1)))
        Template.objects.update(text="Mended")
        review.replay([stored(answer).id], by="olga")

        assert (caller.look(answer)["reason"], caller.look(answer)["text"]) == ("approval_required", "Mended")


def test_mending_the_default_sender_mends_its_dead_letters(caller, infrai):
    caller.change(default_sender="Amce", allowed_senders=["Other"])
    infrai.queue(refuse("SENDER_NOT_REGISTERED"))
    answer = caller.send()
    caller.change(default_sender="Acme")
    review.replay([stored(answer).id], by="olga")
    work()

    assert [sent.sender for sent in infrai.accepted] == ["Acme"]
