"""Corrections, edits and replacements, as an agent hears of them."""

import pytest

from ledger.actions import approve, review
from ledger.models import OptOut
from ledger.providers import sandbox
from tests.api.mcp.calling import Host
from tests.support.caller import request, stored, work

THURSDAY = "The technician comes on Thursday."
RUN = {"X-Run-Id": "run-1"}


def let_go(answer):
    approve.approve({stored(answer).id: stored(answer).holds}, by="ana")
    work(2)


def edit(answer, text):
    return approve.approve_edited(stored(answer), stored(answer).holds, text=text, by="ana")


@pytest.fixture(params=["REST", "MCP"])
def sender(request, caller):
    return caller if request.param == "REST" else Host(caller, RUN)


def test_a_correction_is_held_for_a_person_and_then_goes_out(caller, sender, infrai):
    first = sender.send()
    second = sender.send(text=THURSDAY, why_again="The day has changed.")
    assert (second["status"], second["reason"], second["in_place_of"]) == ("held", "new_wording", first["id"])
    assert "An earlier text in other words went out at" in second["hint"]
    let_go(second)

    again = sender.send(text=THURSDAY, why_again="The day has changed.")
    assert (again["status"], again["id"], again["decided_by"]) == ("already_sent", second["id"], "ana")
    assert [sent.text for sent in infrai.accepted] == [first["text"], THURSDAY]
    original = caller.look(first)
    assert (original["text"], original["followed_by"], "resent_as" in original) == (first["text"], second["id"], False)


def test_a_denial_with_a_reason_offers_the_way_out_three_times(caller, sender):
    caller.change(require_approval=True)
    answer, offered = sender.send(), []
    for index in range(4):
        approve.deny([stored(answer).id], by="ana", reason="Wrong date")
        offered.append("why_again" in caller.look(answer)["hint"])
        answer = sender.send(text=f"Day {index}", why_again="They asked for another date.")

    assert offered == [True, True, True, False]
    assert (answer["repeat"], answer["detail"], "No further wording" in answer["hint"]) == (True, "Wrong date", True)


def test_the_same_words_a_month_later_hear_when_they_went(caller, clock):
    first = caller.send()
    clock.advance(days=30)
    again = caller.send()

    assert (again["status"], f"went out at {first['created_at'][:10]}" in again["hint"]) == ("already_sent", True)
    assert "why_again" not in again["hint"]
    assert caller.send(text=THURSDAY)["reason"] == "new_wording"


def test_after_an_edit_every_read_gives_what_was_really_sent(caller, sender, infrai):
    caller.change(require_approval=True)
    held = sender.send()
    edited = edit(held, THURSDAY)
    work(2)
    reads = [caller.look(held), Host(caller, RUN).call("get_message", id=held["id"]), sender.send()]

    assert [sent.text for sent in infrai.accepted] == [THURSDAY]
    for answer in reads:
        assert (answer["id"], answer["in_place_of"], answer["text"]) == (str(edited.id), held["id"], THURSDAY)
        assert (answer["state"], answer["decided_by"]) == ("accepted", "ana")
        assert ("edited" in answer["hint"], "why_again" in answer["hint"]) == (True, False)


def test_cancelling_the_originals_id_stops_the_edit(caller, infrai):
    caller.change(require_approval=True)
    held = caller.send()
    edit(held, THURSDAY)

    assert caller.post(f"/v1/messages/{held['id']}/cancel").json()["cancelled"]
    work(2)
    assert infrai.calls == []


def test_a_replacement_takes_the_slot_and_is_safe_to_repeat(caller, infrai):
    first = caller.send(wait=False)
    foretold = caller.send(text=THURSDAY, replaces=first["id"], dry_run=True)
    second, again = (caller.send(text=THURSDAY, replaces=first["id"]) for _ in range(2))
    work(2)

    assert (foretold["would"], foretold["budget"]["used"]) == ("send", 1)
    assert (second["status"], second["budget"]["used"], again["id"]) == ("sent", 1, second["id"])
    assert "not_replaced" not in second | again
    assert (caller.look(first)["code"], caller.look(first)["followed_by"]) == ("replaced", second["id"])
    assert [sent.text for sent in infrai.accepted] == [THURSDAY]


def test_a_replacement_that_comes_too_late_says_so(caller, infrai):
    first = caller.send()
    late = caller.send(text=THURSDAY, replaces=first["id"])

    assert (late["status"], late["not_replaced"], late["id"]) == ("already_sent", True, first["id"])
    assert (late["hint"].startswith("Nothing was replaced"), len(infrai.calls)) == (True, 1)


def test_no_agent_replaces_anothers_message(caller, add_agent):
    waiting = caller.send(wait=False)

    assert add_agent().post("/v1/sms/send", request(replaces=waiting["id"])).json()["field"] == "replaces"
    assert caller.look(waiting)["state"] == "queued"


def test_an_unknown_that_has_left_the_queue_promises_no_check(add_agent):
    caller = add_agent(sandbox=True)
    unknown = caller.send(to=sandbox.UNKNOWN_NUMBER)
    review.mark_reviewed([stored(unknown).id], by="ana")

    assert ["a person will check" in answer["hint"] for answer in (unknown, caller.look(unknown))] == [True, False]


def test_an_opt_out_that_was_lifted_is_not_told_as_standing(add_agent):
    caller = add_agent(sandbox=True)
    refused = caller.send(to=sandbox.OPTED_OUT_NUMBER)
    OptOut.objects.all().delete()
    again = caller.send(to=sandbox.OPTED_OUT_NUMBER)

    assert ["has opted out" in answer["hint"] + answer["detail"] for answer in (refused, again)] == [True, False]
    assert "lifted" in again["detail"]


@pytest.mark.parametrize("limits", [{}, {"require_approval": True}], ids=["queued", "held"])
def test_a_message_past_its_expiry_is_told_as_expired_while_no_worker_runs(caller, clock, limits):
    caller.change(**limits)
    waiting = caller.send(wait=False, expires_in=60)
    clock.advance(61)
    heard = [caller.look(waiting), caller.send(), caller.get(f"/v1/messages/{waiting['id']}", wait=50).json()]

    assert {(answer["status"], answer["state"]) for answer in heard} == {("rejected", "expired")}
