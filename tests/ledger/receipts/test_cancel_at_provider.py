from concurrent.futures import ThreadPoolExecutor

import pytest

from ledger.actions import cancel
from ledger.models import Event, Message
from tests.fakes.script import drop, hold, respond
from tests.support.caller import stored
from tests.support.processes import eventually
from tests.support.receipts import attempt_of, deliver, poll_once


def ask(answer):
    [change] = cancel.cancel([stored(answer).id], by="ada")
    return change


@pytest.mark.parametrize("provider", ["infrai", "twilio"])
def test_a_confirmed_cancellation_is_reported_and_asked_once(request, add_agent, provider):
    fake, agent = request.getfixturevalue(provider), add_agent()
    fake.new_state = "queued"
    answer = agent.send()

    results = [agent.post(f"/v1/messages/{answer['id']}/cancel").json() for _ in range(2)]

    assert [(result["cancelled"], result["state"]) for result in results] == [(True, "cancelled")] * 2
    assert (len(fake.requests), Event.objects.filter(kind="cancelled").count()) == (2, 1)
    assert (attempt_of(answer).poll_at, agent.send()["state"], len(fake.calls)) == (None, "cancelled", 1)


def test_a_refused_cancellation_leaves_the_text_sent(infrai, caller):
    infrai.new_state = "sent"

    change = ask(caller.send())

    assert (change.done, change.obstacle, change.message.state) == (False, cancel.REFUSED, "accepted")
    assert caller.send()["status"] == "already_sent"


@pytest.mark.parametrize("trouble", [respond(500), respond(200, b"OK"), drop(), None])
def test_no_usable_answer_is_no_cancellation_and_a_poll_finds_the_truth(infrai, caller, clock, trouble):
    answer = caller.send()

    with infrai.outage(trouble):
        change = ask(answer)
    assert (change.done, change.obstacle, change.message.state) == (False, cancel.UNCONFIRMED, "accepted")
    infrai.accepted[0].state = "cancelled"
    clock.advance(11)
    poll_once()

    assert stored(answer).state == "cancelled"


def test_a_provider_that_cannot_cancel_is_not_asked(vonage, add_agent):
    change = ask(add_agent().send())

    assert (change.done, change.obstacle, len(vonage.requests)) == (False, cancel.HANDED_OVER, 1)


def test_the_ledger_goes_on_during_the_call_and_the_result_is_fresh(twilio, add_agent):
    answer = add_agent().send()
    twilio.go_down(hold(respond(200, {"sid": answer["message_id"], "status": "canceled"})))

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask, answer)
        eventually(lambda: len(twilio.requests) == 2)
        assert deliver(twilio.status_callback(twilio.accepted[0])).status_code == 200
        twilio.release()

    assert (asking.result().done, asking.result().message.state) == (False, "delivered")


def test_each_of_several_messages_gets_its_own_result(infrai, caller):
    caller.send_another(wait=False), caller.send_another(), caller.send_another()
    infrai.accepted[0].state = "delivered"

    changes = cancel.cancel(Message.objects.values_list("id", flat=True), by="ada")

    assert [change.done for change in changes] == [True, False, True]
