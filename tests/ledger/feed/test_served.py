"""The command, the worker and a waiter, as real processes."""

from concurrent.futures import ThreadPoolExecutor

import httpx

from ledger.models import Webhook
from tests.fakes.subscriber import HANG, Subscriber
from tests.ledger.feed.following import events_of
from tests.support.processes import eventually


def test_the_command_prints_only_the_secret_and_a_killed_worker_loses_no_post(add_agent, processes):
    agent = add_agent("support", sandbox=True, require_approval=True)
    with Subscriber() as subscriber:
        printed = processes.run("agent", "webhook", "support", subscriber.url)
        [subscriber.secret] = printed.stdout.splitlines()
        assert (printed.returncode, printed.stderr) == (0, "")
        subscriber.answer = lambda event: HANG
        for _ in range(3):
            agent.send_another()
        doomed = processes.start("qcluster")
        eventually(lambda: subscriber.requests)

        doomed.kill()
        subscriber.answer = lambda event: 200
        processes.start("qcluster")

        eventually(lambda: {e["id"] for e in subscriber.events} == {e["id"] for e in events_of(agent)})
    assert processes.run("agent", "webhook", "support", "--remove").returncode == 0
    assert not Webhook.objects.exists()


def test_a_waiter_hears_of_a_send_that_another_process_made(add_agent, processes):
    agent = add_agent(sandbox=True)
    server = processes.serve("--no-worker")
    url = f"{server.url}/v1/events?wait=50"

    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(httpx.get, url, headers=agent.headers, timeout=40)
        # This one has begun later and run out, so by now the first is waiting.
        assert httpx.get(f"{server.url}/v1/events?wait=0.3", headers=agent.headers).json()["results"] == []
        sent = agent.send()

    assert call.result().json()["results"][0]["data"]["id"] == sent["id"]
