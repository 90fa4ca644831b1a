"""What only the Python client does."""

import asyncio
import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, time, timedelta
from uuid import uuid4

import pytest
from smsguard_client import AsyncClient, CallFailed, Client

from tests.support.caller import NUMBER

TEXT = {"purpose": "escalation", "to": NUMBER, "text": "Ticket 8842 is escalated."}


def test_answers_have_attributes_and_are_still_json(live, add_agent):
    with Client(live.url, add_agent(sandbox=True).key) as client:
        run = client.run(uuid4())
        answer = run.wait(run.send(**TEXT, metadata={"ticket": "8842"}))
        client.sandbox_reply(NUMBER, "YES")
        *_, event = client.events(follow=False)

    assert (answer.status, answer.budget.used, answer.attempts[0].outcome) == ("sent", 1, "accepted")
    assert (answer.reason, answer.metadata, hasattr(answer, "staus")) == (None, {"ticket": "8842"}, False)
    assert (event.type, event.data.from_, event.data.in_reply_to) == ("reply.received", NUMBER, answer.id)
    assert json.loads(json.dumps(answer)) == copy.deepcopy(answer) == pickle.loads(pickle.dumps(answer))


def test_a_failure_survives_a_task_queue():
    error = pickle.loads(pickle.dumps(CallFailed("No answer.", "no_answer", unconfirmed=True)))

    assert (str(error), error.unconfirmed) == ("No answer. (no_answer)", True)


def test_times_may_be_pythons_own(live):
    nine = datetime.combine(date.fromordinal(datetime.now().astimezone().toordinal() + 3), time(9))
    run = Client(live.url, live.caller.key).run("..")
    booked = run.send(**TEXT, send_at=nine, time_zone="Asia/Tokyo", expires_in=timedelta(hours=1))

    assert (booked.due_at, booked.expires_at) == (f"{nine:%F}T00:00:00.000Z", f"{nine:%F}T01:00:00.000Z")
    assert run.cancel().cancelled == [booked.id]


def test_threads_share_one_client(live):
    run = Client(live.url, live.caller.key).run("ticket")
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda index: run.send(**TEXT | {"text": f"Wording {index}"}), range(8)))

    assert [answer.text for answer in answers] == live.texts * 8


def test_the_blocking_client_works_inside_an_event_loop(live):
    async def notebook():
        client = Client(live.url, live.caller.key)
        return client.run("ticket").send(**TEXT).status, list(client.events(follow=False))[-1].type

    assert asyncio.run(notebook()) == ("sent", "message.accepted")


def test_an_async_client_outlives_an_event_loop(live):
    run = AsyncClient(live.url, live.caller.key, retries=0).run("ticket")

    assert [asyncio.run(run.send(**TEXT)).status for _ in range(2)] == ["sent", "already_sent"]


def test_a_failed_send_is_logged_without_its_number(live, caplog):
    Client(live.url, live.caller.key).run("ticket").send(**TEXT | {"to": "555-0142"})

    assert caplog.messages == ["A send through smsguard ended as not_sent (invalid_request)."]


@pytest.mark.parametrize("name", ["send_text", "cancel"])
def test_a_model_is_told_of_a_tool_that_does_not_exist(name):
    answer = Client("http://127.0.0.1:1", "key").run("ticket").tools(purpose="notice").call(name, TEXT)

    assert json.loads(answer)["detail"].startswith(f"There is no tool {name}")
