"""Every limit, against a real server with several processes."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import httpx
import pytest

from tests.fakes.script import accept, fail_after_accepting
from tests.support.caller import number, request


@pytest.fixture
def send_at_once(processes, infrai):
    server = processes.serve("--processes", 3, "--no-worker", **infrai.env)

    def send_all(caller, bodies):
        infrai.accepted.clear()
        barrier = Barrier(len(bodies))

        def send(body):
            barrier.wait()
            response = client.post("/v1/sms/send", json=body)
            assert response.status_code == 200, response.text
            return response.json().get("reason") or response.json()["status"]

        client = httpx.Client(base_url=server.url, headers=caller.headers, timeout=60)
        with client, ThreadPoolExecutor(len(bodies)) as pool:
            return Counter(pool.map(send, bodies))

    return send_all


def test_parallel_calls_with_one_key_send_one_text(send_at_once, add_agent, infrai):
    infrai.always(accept(latency=0.05))
    heard = send_at_once(add_agent(), [request(text=f"Wording {n}") for n in range(50)])
    assert (heard["sent"], heard["queued"] + heard["already_sent"], len(infrai.accepted)) == (1, 49, 1)

    infrai.always(fail_after_accepting())
    caller = add_agent()
    heard = sum((send_at_once(caller, [request()] * 5) for _ in range(4)), Counter())
    assert (heard["unknown"] + heard["queued"], len(infrai.calls)) == (20, 2)


def test_every_limit_is_exact_under_parallel_calls(send_at_once, add_agent, infrai):
    one_run = [request(to=number(n)) for n in range(50)]
    caller = add_agent()
    assert (send_at_once(caller, one_run), len(infrai.accepted)) == ({"sent": 5, "budget": 45}, 5)
    assert send_at_once(caller, one_run) == {"already_sent": 5, "budget": 45}

    many_runs = [request(run_id=n, to=number(50 + n)) for n in range(50)]
    heard = send_at_once(add_agent(daily_limit=7), many_runs)
    assert (heard, len(infrai.accepted)) == ({"sent": 7, "daily_limit": 43}, 7)

    heard = send_at_once(add_agent(), [request(run_id=n, text=f"Text {n}") for n in range(50)])
    assert (heard, len(infrai.accepted)) == ({"sent": 10, "recipient_limit": 40}, 10)

    heard = send_at_once(add_agent(), [request(run_id=n) for n in range(50)])
    assert (heard, len(infrai.accepted)) == ({"sent": 1, "look_alike": 49}, 1)
