import pytest

from ledger.actions import approve, review
from ledger.models import Template
from tests.fakes.script import drop, refuse
from tests.support.caller import stored, work
from tests.support.dump import tables_holding

CODE = "Your code is 493-817."
SECRET = {"text": CODE, "sensitive": True}


@pytest.mark.parametrize("behaviours", [[], [drop()], [refuse("INVALID_ARGUMENT", f"Cannot send {CODE}")]])
def test_the_words_are_gone_as_soon_as_no_attempt_can_follow(caller, infrai, behaviours):
    infrai.queue(*behaviours)
    answer = caller.send(**SECRET)

    assert ([call.text for call in infrai.calls], "493" in str(answer.get("text"))) == ([CODE], False)
    assert tables_holding("493-817") == set()


def test_an_operator_can_mark_a_purpose_and_a_templates_variables_go_too(caller):
    Template.objects.create(name="code", text="Your code is {code}.")
    caller.change(sensitive_purposes=["Log-in"])
    caller.send(purpose="login", text=None, template="code", variables={"code": "493-817"})

    assert tables_holding("493-817") == set()


def test_a_retry_still_has_the_words_and_other_wordings_are_never_kept(caller, infrai, clock):
    infrai.queue(refuse("RATE_LIMIT_USER", retry_after=5))
    caller.send(**SECRET)
    caller.send(text="Use 493-817 to log in.")
    assert tables_holding("to log in") == set()
    clock.advance(6)
    work()

    assert ([sent.text for sent in infrai.accepted], tables_holding("493-817")) == ([CODE], set())


def test_a_denied_one_is_redacted_and_keeps_its_reason(caller):
    caller.change(require_approval=True)
    held = caller.send(**SECRET)
    approve.deny([stored(held).id], by="ann", reason="Not now.")

    assert (caller.look(held)["detail"], tables_holding("493-817")) == ("Not now.", set())


def test_a_dead_letter_can_be_replayed_until_it_expires(caller, infrai, clock):
    infrai.queue(*[refuse("SENDER_NOT_REGISTERED")] * 2)
    dead = stored(caller.send(**SECRET, expires_in=300))
    assert review.replay([dead.id], by="olga")[0].done
    work()
    clock.advance(301)
    work()

    assert ([call.text for call in infrai.calls], tables_holding("493-817")) == ([CODE] * 2, set())


def test_the_guards_still_know_the_words_once_they_are_gone(caller, clock):
    caller.send(**SECRET)
    assert [caller.send(text=text)["text_differs"] for text in (CODE, "Other")] == [False, True]
    assert caller.send(**SECRET, run_id="rerun")["reason"] == "look_alike"
    assert caller.send(text="Your code is 4938-17.", run_id="another")["status"] == "sent"
    clock.advance(days=2)

    assert caller.send(**SECRET)["status"] == "already_sent"


def test_another_agent_cannot_guess_at_it_through_the_look_alike_hold(caller, add_agent):
    caller.send(**SECRET)

    assert add_agent().send(text=CODE, dry_run=True)["would"] == "send"


def test_a_replacement_that_comes_to_nothing_keeps_no_words(caller):
    secret = caller.send(text="Your code is 111-111.", sensitive=True, wait=False)
    caller.send(step_id="2", text="Hello")
    caller.send(step_id="2", text=CODE, replaces=secret["id"])

    assert tables_holding("493-817") == set()
