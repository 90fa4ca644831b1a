import pytest

from ledger.actions import agents
from ledger.models import Attempt, Event, Message, Run
from ledger.providers import sandbox
from tests.fakes.script import drop, fail_after_accepting, refuse
from tests.support.caller import NUMBER, Caller, request, stored, work


def test_a_text_goes_out_and_the_answer_says_so(caller, infrai):
    answer = caller.send(sender="AcmeOps")

    [sent] = infrai.accepted
    assert (sent.to, sent.text, sent.sender, sent.key) == (NUMBER, request()["text"], "AcmeOps", answer["id"])
    expected = {
        "status": "sent",
        "state": "accepted",
        "repeat": False,
        "message_id": sent.id,
        "encoding": "GSM-7",
        "segments": 1,
        "cost_usd": "0.007475",
        "budget": {"limit": 5, "used": 1},
        "sandbox": False,
    }
    assert {name: answer[name] for name in expected} == expected


@pytest.mark.parametrize(
    "again",
    [
        {"text": "We have escalated 8842!"},
        {"to": "+1 (415) 555-0142"},
        {"purpose": " NO-ti_ fy"},
        {"run_id": " run-1 "},
        {"step_id": None, "sender": "Other"},
        {"step_id": ""},
    ],
)
def test_a_repeat_in_any_spelling_sends_nothing(caller, infrai, again):
    first, second = caller.send(), caller.send(**again)

    assert len(infrai.calls) == 1
    assert (second["status"], second["id"], second["text"]) == ("already_sent", first["id"], first["text"])
    assert second["text_differs"] == ("text" in again)
    assert second["budget"]["used"] == 1


@pytest.mark.parametrize("other", [{"run_id": "run-2"}, {"step_id": "2"}, {"purpose": "other"}, {"to": "+14155550143"}])
def test_each_part_of_the_key_makes_a_new_message(caller, infrai, other):
    caller.send()

    assert caller.send(text="Something else", **other)["status"] == "sent"
    assert len(infrai.accepted) == 2


def test_parts_of_the_key_cannot_run_into_each_other(caller):
    assert caller.send(run_id='a","b', step_id="c")["id"] != caller.send(run_id="a", step_id='b","c')["id"]


@pytest.mark.parametrize("numeric", [8842, 8842.0])
def test_a_numeric_run_id_means_its_string(caller, numeric):
    assert caller.send(run_id=numeric)["id"] == caller.send(run_id="8842")["id"]


def test_text_goes_out_exactly_as_given(caller, infrai):
    text = "  Ünï\u202ecode 😀\r\n{x} %s '; --\t"
    caller.send(text=text)

    assert infrai.accepted[0].text == text == caller.send()["text"]


def test_agents_do_not_share_keys_or_budgets(caller, add_agent):
    caller.send()

    assert add_agent().send(text="Other words")["budget"] == {"limit": 5, "used": 1}
    assert Message.objects.count() == 2


def test_a_rotated_key_keeps_dedupe_and_the_old_one_stops_at_once(caller, infrai):
    caller.send()
    old = caller.agent.keys.get()
    rotated = Caller(caller.agent, agents.issue_key(caller.agent, by="tests"))
    agents.revoke_key(old, by="tests")

    assert rotated.send()["status"] == "already_sent"
    for path in ("/v1/sms/send", "/v1/sms/batch"):
        body = request(run_id="new")
        assert caller.post(path, body if "send" in path else {"messages": [body]}).status_code == 401
    assert len(infrai.calls) == 1


def test_a_repeat_at_the_limit_hears_that_its_text_went_out(caller):
    caller.change(run_budget=1)
    caller.send()

    assert caller.send_another()["status"] == "budget_exhausted"
    assert caller.send()["status"] == "already_sent"


def test_an_over_budget_message_is_held_once_however_often_it_is_repeated(caller, infrai):
    caller.change(run_budget=0)
    answers = [caller.send(text=f"Wording {n}") for n in range(9)]

    assert {(a["status"], a["id"], a["text"]) for a in answers} == {("budget_exhausted", answers[0]["id"], "Wording 0")}
    assert (Run.objects.get().held, stored(answers[0]).repeats, infrai.calls) == (1, 8, [])
    kept = Event.objects.filter(kind="reworded").order_by("id").values_list("note", flat=True)
    assert list(kept) == [f"Wording {n}" for n in range(1, 6)]


@pytest.mark.parametrize("behaviour", [fail_after_accepting(), drop(accepted=True), refuse("VENDOR_TIMEOUT")])
def test_an_unknown_outcome_is_never_sent_again(caller, infrai, clock, behaviour):
    infrai.queue(behaviour)
    statuses = {caller.send()["status"] for _ in range(20)}
    clock.advance(hours=1)
    work()

    assert (statuses, len(infrai.calls)) == ({"unknown"}, 1)


def test_a_rejected_text_is_never_reported_as_sent(caller, infrai):
    infrai.queue(refuse("INTERNAL", "to must be E.164"))

    assert [caller.send()["status"] for _ in range(2)] == ["rejected", "rejected"]
    assert len(infrai.calls) == 1


def test_without_waiting_the_worker_sends_it(caller, infrai):
    answer = caller.send(wait=False)
    assert (answer["status"], infrai.calls) == ("queued", [])

    work(2)

    assert (caller.look(answer)["status"], len(infrai.accepted)) == ("sent", 1)


def test_the_attempt_is_committed_before_the_provider_is_called(caller, infrai, monkeypatch):
    from ledger.providers.infrai import Infrai

    seen, real_send = [], Infrai.send

    def send(self, outbound):
        seen.append(list(Attempt.objects.values_list("outcome", "message__state")))
        return real_send(self, outbound)

    monkeypatch.setattr(Infrai, "send", send)
    caller.send()

    assert seen == [[("pending", "sending")]]


@pytest.mark.parametrize("junk", ["a\x00b", "\ud800", "x" * 100_000])
def test_nothing_that_a_provider_says_stops_its_outcome_being_saved(caller, infrai, junk):
    from tests.fakes.script import respond

    data = {"message_id": junk, "state": junk, "segments": 10**30, "cost_usd": 1e300}
    infrai.queue(
        respond(200, {"ok": True, "data": data, "metadata": {"request_id": junk}}),
        respond(400, {"ok": False, "error": {"code": junk, "message": junk, "request_id": junk}}),
    )

    assert caller.send_another()["state"] in ("accepted", "unknown")
    assert caller.send_another()["state"] in ("rejected", "unknown")
    assert not Attempt.objects.filter(finished_at=None).exists()


def test_a_live_agent_with_no_provider_is_told_the_setting_and_claims_nothing(add_agent):
    response = add_agent().post("/v1/sms/send", request())

    assert (response.status_code, response.json()["code"]) == (503, "no_provider")
    assert "INFRAI_API_KEY" in response.json()["detail"]
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("to", "status", "state"),
    [
        (NUMBER, "sent", "accepted"),
        (sandbox.PERMANENT_NUMBER, "rejected", "rejected"),
        (sandbox.RETRY_FOREVER_NUMBER, "queued", "queued"),
        (sandbox.CONFIG_NUMBER, "queued", "queued"),
        (sandbox.FIXABLE_NUMBER, "failed", "dead"),
        (sandbox.UNKNOWN_NUMBER, "unknown", "unknown"),
    ],
)
def test_a_test_agent_reaches_only_the_sandbox(add_agent, infrai, to, status, state):
    answer = add_agent(sandbox=True).send(to=to)

    assert (answer["status"], answer["state"], answer["sandbox"], infrai.calls) == (status, state, True, [])
