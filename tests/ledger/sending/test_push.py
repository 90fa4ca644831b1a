import pytest

from ledger.actions import review
from ledger.core.group_commit import commit
from ledger.models import Attempt, Device, Template
from ledger.recipients import devices
from ledger.sending import calls
from ledger.sending.admit import admit
from ledger.sending.drafts import Request
from ledger.states import Channel
from tests.support.caller import stored, work


@pytest.fixture
def app(add_agent):
    return add_agent(sandbox=True)


def by_device(app, answer):
    outcomes = {}
    for attempt in app.look(answer)["attempts"]:
        outcomes.setdefault(attempt["device_id"], []).append(attempt["outcome"])
    return outcomes


def live(app, user_id="user-1"):
    return sorted(device["device_id"] for device in app.get("/v1/devices", user_id=user_id).json()["results"])


def test_each_device_is_called_at_most_once_and_only_a_refusal_is_retried(app, clock):
    for name, token in {"fine": "ok", "dead": "unregistered", "busy": "busy", "lost": "unknown"}.items():
        app.register(name, token)
    answer = app.push()
    assert (answer["status"], answer["budget"]["used"]) == ("sent", 1)
    assert app.push(text="Other words")["status"] == "already_sent"
    app.register("newcomer", "ok-2")
    clock.advance(60)
    work(2)

    expected = {"fine": ["accepted"], "dead": ["permanent"], "busy": ["retry", "accepted"], "lost": ["unknown"]}
    assert by_device(app, answer) == expected
    assert (live(app), stored(answer).due_at) == (["busy", "fine", "lost", "newcomer"], None)


def test_a_user_with_no_live_device_is_rejected(app, add_agent):
    add_agent(sandbox=True).register("anothers", "ok")
    answer = app.push()

    assert (answer["status"], answer["code"], answer["budget"]["used"]) == ("rejected", "no_devices", 0)


def test_a_token_that_moves_leaves_its_first_user_and_gets_none_of_their_retries(app, clock):
    app.register("phone", "busy")
    answer = app.push()
    app.register("phone", "busy", user_id="user-2")
    clock.advance(60)
    work()

    assert (live(app), live(app, "user-2")) == ([], ["phone"])
    assert (by_device(app, answer), app.look(answer)["code"]) == ({"phone": ["retry"]}, "no_devices")


def test_a_device_removed_before_its_retry_leaves_nothing_waiting(app, clock):
    app.register("fine", "ok")
    app.register("busy", "busy")
    answer = app.push()
    app.delete("/v1/devices/busy")
    clock.advance(60)
    work()

    assert (stored(answer).state, stored(answer).due_at, Attempt.objects.count()) == ("accepted", None, 2)


@pytest.mark.parametrize("narrowing", [{"platform": "fcm"}, {"device_id": "android"}])
@pytest.mark.parametrize("by_template", [False, True])
def test_a_request_or_its_template_may_name_a_platform_or_a_device(app, narrowing, by_template):
    app.register("iphone", "ok-1")
    app.register("android", "ok-2", platform="fcm")
    Template.objects.create(name="update", title="Update", text="Please update.", **narrowing)
    answer = app.push(text=None, title=None, template="update") if by_template else app.push(**narrowing)

    assert by_device(app, answer) == {"android": ["accepted"]}


def test_a_token_registered_again_since_the_call_began_is_not_retired(app):
    app.register("phone", "unregistered")
    key = app.agent.keys.get().id
    asked = Request(key_id=key, channel=Channel.PUSH, run_id="r", purpose="p", recipient="user-1", text="Hi")
    [decision] = commit(app.agent.id, admit, [asked])
    app.register("phone", "unregistered")
    calls.complete(decision.calls[0])

    assert live(app) == ["phone"]


def test_a_suspect_token_is_suspended_until_it_is_restored(app):
    app.register("phone", "suspect")
    answer = app.push()
    assert (answer["state"], live(app)) == ("dead", [])

    devices.restore(Device.objects.get(), by="olga")
    assert live(app) == ["phone"]
    app.register("phone", "ok")
    review.replay([stored(answer).id], by="olga")
    work()
    assert by_device(app, answer) == {"phone": ["fixable", "accepted"]}


def test_a_push_and_a_text_share_the_runs_budget(app):
    app.change(run_budget=1)
    app.register("phone", "ok")
    app.send()

    assert app.push()["status"] == "budget_exhausted"


def test_an_oversized_payload_is_a_400(app):
    response = app.post("/v1/push/send", {"run_id": "r", "purpose": "p", "user_id": "u", "text": "é" * 2100})

    assert (response.status_code, response.json()["field"]) == (400, "text")


def test_a_repeat_for_another_device_is_told_that_it_was_not_reached(app):
    app.register("phone", "ok-1")
    app.register("tablet", "ok-2")
    app.push(device_id="phone")

    assert "first named" in app.push(device_id="tablet")["hint"]
    assert "first named" not in app.push(device_id="phone")["hint"]
