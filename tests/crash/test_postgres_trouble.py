"""Real processes against a database that is pooled, silent, read-only or cut off."""

import time
from contextlib import ExitStack, contextmanager

import pytest
from django.db import connection

from ledger.models import Attempt, Message
from tests.benchmarks.scratch import scratch_database
from tests.crash.client import number
from tests.crash.pooler import Pooler
from tests.crash.relay import Relay
from tests.crash.run import CrashRun, Plan
from tests.support.processes import database_url, eventually

# Several times what the product promises, so that a slow machine passes, and far below the minutes of a hang.
SOON = 40
END_OTHER_BACKENDS = """
    SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = %s AND pid <> pg_backend_pid()"""


@pytest.fixture(params=["direct", "pooler"])
def relay(request, db):
    with ExitStack() as stack:
        url = stack.enter_context(Pooler(database_url())).url if request.param == "pooler" else database_url()
        yield stack.enter_context(Relay(url))


def ask_to_send(client, index, **fields):
    body = {"run_id": f"run-{index}", "purpose": "notify", "to": number(index), "text": "Hello"}
    return client.post("/v1/sms/send", json=body | fields).status_code


def health(client):
    return client.get("/healthz").status_code


def assert_sends_resume(client, infrai, first):
    eventually(lambda: ask_to_send(client, first) == 200, SOON)
    eventually(lambda: ask_to_send(client, first + 1, wait=False) == 200, SOON)
    eventually(lambda: {number(first), number(first + 1)} <= {sent.to for sent in infrai.accepted}, SOON)
    eventually(lambda: health(client) == 200, SOON)
    assert len({sent.to for sent in infrai.accepted}) == len(infrai.accepted)


@contextmanager
def read_only():
    name = connection.settings_dict["NAME"]
    with connection.cursor() as cursor:
        cursor.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        # Twice, since a backend that is just starting has read the old setting but is not listed yet.
        for _ in range(2):
            time.sleep(0.5)
            cursor.execute(END_OTHER_BACKENDS, [name])
        try:
            yield
        finally:
            cursor.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")


def test_two_servers_behind_a_pooler_migrate_an_empty_database_once(processes):
    with scratch_database() as empty, Pooler(empty) as pooler:
        servers = [processes.start_server("--no-worker", "--processes", 1, DATABASE_URL=pooler.url) for _ in range(2)]
        output = "".join(server.wait_until_serving().output for server in servers)

    assert (output.count("Test key"), "ERROR" in output) == (1, False)


def test_one_server_outlives_cut_silent_and_read_only_connections(relay, serve, infrai):
    _, client = serve(DATABASE_URL=relay.url)
    assert_sends_resume(client, infrai, 0)

    relay.cut()
    assert [ask_to_send(client, 2), health(client), client.get("/v1/messages").status_code] == [200] * 3

    relay.fall_silent()
    asked_at = time.monotonic()
    assert (health(client), ask_to_send(client, 3), client.get("/v1/messages").status_code) == (503, 503, 503)
    assert time.monotonic() < asked_at + SOON
    relay.fail_over()
    assert_sends_resume(client, infrai, 3)

    with read_only():
        assert (ask_to_send(client, 5), health(client)) == (503, 503)
        eventually(lambda: client.get("/v1/messages").status_code == 200)
    assert_sends_resume(client, infrai, 5)
    assert not Message.objects.filter(state="unknown").exists()


def test_a_commit_whose_answer_is_lost_sends_each_text_once_and_tells_the_truth(relay, serve, infrai):
    _, client = serve(DATABASE_URL=relay.url)
    assert_sends_resume(client, infrai, 0)

    losses = iter([True])
    relay.loses_commit_answer = lambda: Message.objects.filter(recipient=number(2)).exists() and next(losses, False)
    first = client.text(number(2))
    assert (first["status"], first["repeat"], relay.lost_commit_answers) == ("sent", False, 1)

    losses = iter([True])
    claimed = Attempt.objects.filter(message__recipient=number(3))
    relay.loses_commit_answer = lambda: claimed.exists() and next(losses, False)
    queued = client.text(number(3), wait=False)
    eventually(lambda: client.look(queued)["status"] == "sent")
    assert ([call.to for call in infrai.calls][2:], relay.lost_commit_answers) == ([number(2), number(3)], 2)


@pytest.mark.timeout(600)
def test_with_no_kill_a_fleet_behind_a_pooler_has_no_unknown_that_never_left(processes):
    run = CrashRun(Plan(messages=1100, agents=100, network_faults=3, blips=1, pooler=True), processes)

    verdict = run.play()

    assert not any(verdict.broken.values()), verdict.broken
    assert (verdict.excused, run.relay.lost_commit_answers > 0) == (False, True)
    assert set(run.traffic.errors) <= {503}
