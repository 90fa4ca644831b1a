from urllib.parse import quote

import pytest

from tests.fakes.script import drop, refuse
from tests.support.caller import NUMBER, work


def listed(caller, **query):
    return [message["id"] for message in caller.get("/v1/messages", **query).json()["results"]]


def cancel(caller, answer):
    return caller.post(f"/v1/messages/{answer['id']}/cancel")


def test_a_message_reads_as_it_was_answered_with_its_attempts(caller):
    sent = caller.send()
    looked = caller.look(sent)

    [attempt] = looked.pop("attempts")
    assert looked == sent
    assert (attempt["outcome"], attempt["message_id"], attempt["cost"]) == ("accepted", sent["message_id"], "0.007475")


def test_every_attempt_is_shown_in_order(caller, infrai, clock):
    infrai.queue(refuse("MAINTENANCE"))
    queued = caller.send()
    clock.advance(minutes=2)
    work(2)

    assert [(a["number"], a["outcome"]) for a in caller.look(queued)["attempts"]] == [(1, "retry"), (2, "accepted")]


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ({}, ["push", "queued", "sent"]),
        ({"run_id": "run-2"}, ["queued"]),
        ({"to": "+1 (415) 555-0142"}, ["sent"]),
        ({"to": NUMBER.replace("+", " ")}, ["sent"]),
        ({"user_id": "user-1"}, ["push"]),
        ({"user_id": NUMBER}, []),
        ({"purpose": "REMINDER"}, ["queued"]),
        ({"purpose": "%"}, []),
        ({"channel": "sms"}, ["queued", "sent"]),
        ({"state": "rejected"}, ["push"]),
        ({"run_id": "run-1", "channel": "sms"}, ["sent"]),
    ],
)
def test_filters_combine(add_agent, query, names):
    caller = add_agent(sandbox=True)
    made = {
        "sent": caller.send(),
        "queued": caller.send_another(run_id="run-2", purpose="reminder", wait=False),
        "push": caller.push(),
    }

    assert listed(caller, **query) == [made[name]["id"] for name in names]


@pytest.mark.parametrize(
    "query",
    [{"limit": 0}, {"limit": 201}, {"cursor": "x"}, {"state": "sent"}, {"to": "555"}, {"purpose": "\0"}, {"run": "1"}],
    ids=ascii,
)
def test_a_bad_filter_is_named(caller, query):
    response = caller.get("/v1/messages", **query)

    assert (response.status_code, [response.json()["field"]]) == (400, list(query))


def test_pages_neither_skip_nor_repeat_while_messages_arrive(caller):
    made = [caller.send_another()["id"] for _ in range(4)]
    first = caller.get("/v1/messages", limit=2).json()
    caller.send_another()
    last = caller.get("/v1/messages", limit=2, cursor=first["next_cursor"]).json()

    assert [message["id"] for message in first["results"] + last["results"]] == made[::-1]
    assert last["next_cursor"] is None


@pytest.mark.parametrize("limits", [{}, {"require_approval": True}], ids=["queued", "held"])
def test_a_cancelled_message_never_goes_out(caller, infrai, limits):
    caller.change(**limits)
    waiting = caller.send(wait=False)
    answers = [cancel(caller, waiting).json() for _ in range(2)]
    work()

    assert [(answer["cancelled"], answer["state"]) for answer in answers] == [(True, "cancelled")] * 2
    assert (caller.send()["status"], infrai.calls) == ("rejected", [])


@pytest.mark.parametrize(("script", "status"), [((), "sent"), ((drop(accepted=True),), "unknown")])
def test_cancelling_too_late_says_so(caller, infrai, script, status):
    infrai.new_state = "delivered"
    infrai.queue(*script)
    answer = cancel(caller, caller.send()).json()

    assert (answer["cancelled"], answer["status"], "not cancelled" in answer["hint"]) == (False, status, True)


def test_a_text_that_the_provider_still_has_is_cancelled_there(caller):
    answer = cancel(caller, caller.send()).json()

    assert (answer["cancelled"], answer["state"]) == (True, "cancelled")


def test_a_run_shows_its_budget_states_and_cost(caller):
    caller.change(run_budget=2)
    for _ in range(3):
        caller.send_another()
    run = caller.get("/v1/runs/run-1").json()

    assert (run["budget"], run["states"]) == ({"limit": 2, "used": 2}, {"accepted": 2, "held": 1})
    assert (run["cost_usd"], run["unpriced"]) == ("0.014950", 0)


@pytest.mark.parametrize("run_id", ["org/repo#12", "заявка 7?", "100%", "two\nlines"])
def test_any_run_id_can_be_looked_up(caller, run_id):
    caller.send(run_id=run_id)

    assert caller.get(f"/v1/runs/{quote(run_id, safe='')}").json()["run_id"] == run_id


def test_an_agent_sees_and_cancels_only_its_own(caller, add_agent):
    waiting, other = caller.send(wait=False), add_agent()
    tries = [other.get(f"/v1/messages/{waiting['id']}"), cancel(other, waiting), other.get("/v1/runs/run-1")]

    assert [response.status_code for response in tries] == [404] * 3
    assert listed(other) == listed(other, run_id="run-1") == listed(other, to=NUMBER) == []
    assert caller.look(waiting)["state"] == "queued"
