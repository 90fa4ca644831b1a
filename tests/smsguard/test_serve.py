import json
import os
import re
import shlex
import signal
import socket
import stat
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import psutil
import pytest
from django.db import connection

from ledger.models import Message
from smsguard.server import BODY_GRACE
from tests.fakes.script import hold
from tests.support.caller import request
from tests.support.processes import database_url, eventually, free_port


@pytest.fixture
def newcomer(tmp_path):
    return {"DATABASE_URL": "", "SMSGUARD_SECRET_KEY": "", "SMSGUARD_DATA_DIR": str(tmp_path / "data")}


@pytest.fixture
def empty_database(db, tmp_path):
    if connection.vendor == "sqlite":
        yield f"sqlite:///{tmp_path}/empty.sqlite3"
        return
    name = f"{connection.settings_dict['NAME']}_empty"
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {name}")
        yield f"{database_url()}_empty"
        cursor.execute(f"DROP DATABASE {name} WITH (FORCE)")


def test_the_first_start_gives_a_newcomer_all_that_they_need(processes, newcomer, tmp_path):
    server = processes.serve(**newcomer)
    _, url, _, header, _, _, _, body = shlex.split(re.search(r"curl .*", server.output)[0])
    headers = dict([header.split(": ")])
    answers = [httpx.post(url, content=body, headers=headers, timeout=60).json() for _ in range(2)]
    assert [(a["status"], a["sandbox"]) for a in answers] == [("sent", True), ("already_sent", True)]

    queued = httpx.post(url, json=json.loads(body) | {"step_id": "2", "text": "Later", "wait": False}, headers=headers)
    path = f"{server.url}/v1/messages/{queued.json()['id']}"
    eventually(lambda: httpx.get(path, headers=headers).json()["status"] == "sent")

    with httpx.Client(base_url=server.url, follow_redirects=True, timeout=60) as browser:
        page = browser.get("/")
        assert browser.get(re.search(r'href="(/static/[^"]+\.css)', page.text)[1]).status_code == 200
        name, password = re.search(r"Login +(\S+) / (\S+)", server.output).groups()
        form = {"username": name, "password": password, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        assert browser.post(str(page.url), data=form | {"next": "/admin/"}).url.path == "/admin/"
        assert "DEBUG" not in browser.get("/no-such-page").text

    private = [tmp_path / "data" / name for name in ("", "secret_key", "smsguard.sqlite3")]
    assert [stat.S_IMODE(path.stat().st_mode) for path in private] == [0o700, 0o600, 0o600]
    assert server.stop() == 0
    assert "sg_test" not in processes.serve("--no-worker", **newcomer).output


def test_a_deployed_server_prints_no_secret_into_its_log(processes, empty_database):
    server = processes.serve("--no-worker", DATABASE_URL=empty_database, SMSGUARD_PUBLIC_URL="http://sms.example.com")

    assert [words in server.output for words in ("Login ", "sg_test", "smsguard user add")] == [False, False, True]
    assert processes.run("user", "list", DATABASE_URL=empty_database).stdout == ""


def test_two_servers_starting_at_once_migrate_and_greet_once(processes, empty_database):
    servers = [processes.start_server("--no-worker", DATABASE_URL=empty_database) for _ in range(2)]
    output = "".join(server.wait_until_serving().output for server in servers)

    assert (output.count("Login "), output.count("Test key"), "Traceback" in output) == (1, 1, False)


@pytest.mark.parametrize("stop", ["SIGTERM", "Ctrl-C"])
def test_stopping_lets_calls_in_flight_finish(processes, caller, infrai, stop):
    server = processes.serve(**infrai.env, SMSGUARD_PROVIDER_TIMEOUT="60")
    infrai.always(hold())
    caller.send_another(wait=False)
    infrai.wait_for_calls(1)
    family = psutil.Process(server.pid).children(recursive=True)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(
            httpx.post, f"{server.url}/v1/sms/send", json=request(), headers=caller.headers, timeout=60
        )
        infrai.wait_for_calls(2)
        server.popen.terminate() if stop == "SIGTERM" else server.signal_group(signal.SIGINT)
        psutil.wait_procs(family, timeout=2)
        infrai.release()

        assert waiting.result().json()["status"] == "sent"
    assert server.popen.wait(60) == 0
    assert list(Message.objects.values_list("state", flat=True)) == ["accepted", "accepted"]
    assert "Traceback" not in server.output


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets another process aim a signal at a thread.")
@pytest.mark.parametrize("target", ["server", "web process"])
def test_a_signal_that_lands_on_another_thread_still_stops_the_process(processes, target):
    process = psutil.Process(processes.serve("--no-worker").pid)
    if target == "web process":
        [process] = [child for child in process.children() if "--multiprocessing-fork" in child.cmdline()]

    os.kill(min(thread.id for thread in process.threads()[1:]), signal.SIGTERM)

    process.wait(60)


def test_a_taken_port_is_one_clear_line(processes):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        result = processes.run("serve", "--port", taken.getsockname()[1])

    assert result.returncode == 2
    assert re.fullmatch(r"smsguard: cannot listen on .* in use.*\n", result.stderr)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("DATABASE_URL", "nonsense"),
        ("DATABASE_URL", "mysql://user:hunter2@127.0.0.1/name"),
        ("DATABASE_URL", "postgres://user:hunter2@127.0.0.1:{closed_port}/name"),
        ("DATABASE_URL", "postgres://user:hunter2@127.0.0.1:{closed_port}/name?no_such_option=1"),
        ("DATABASE_URL", "sqlite:////no/such/folder/file"),
        ("MAX_SENDS_PER_RUN", "five"),
        ("SMSGUARD_PROVIDER_TIMEOUT", "10s"),
        ("SMSGUARD_DEFAULT_REGION", "UK"),
        ("SMSGUARD_PROVIDERS", "twillio"),
    ],
)
def test_a_bad_setting_is_one_line_that_names_it(processes, setting, value):
    result = processes.run("serve", "--port", free_port(), **{setting: value.format(closed_port=free_port())})

    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert setting in result.stderr
    assert "hunter2" not in result.stderr


def test_a_machine_with_another_secret_key_refuses_to_start_until_it_is_adopted(processes):
    processes.serve("--no-worker").stop()
    other = {"SMSGUARD_SECRET_KEY": "another-" * 8}

    assert "SMSGUARD_SECRET_KEY" in processes.run("qcluster", **other).stderr
    processes.run("rekey", **other)
    assert processes.serve("--no-worker", **other).stop() == 0


def test_clients_that_stall_in_mid_body_cannot_take_every_thread(processes, caller, infrai):
    server = processes.serve("--no-worker", SMSGUARD_MAX_WAITING="4", SMSGUARD_MAX_WAITERS="0", **infrai.env)
    head = f"POST /v1/sms/send HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {caller.key}\r\n"
    body = json.dumps(request()).encode()
    with ExitStack() as stack:

        def begin_a_send():
            client = stack.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), 60))
            client.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body[:10])
            return client

        slow = begin_a_send()
        time.sleep(BODY_GRACE + 0.5)
        slow.sendall(body[10:])
        assert slow.recv(12) == b"HTTP/1.1 200"

        stalled = [begin_a_send() for _ in range(100)]

        assert httpx.get(f"{server.url}/healthz", timeout=60).status_code == 200
        sent = httpx.post(f"{server.url}/v1/sms/send", json=request(), headers=caller.headers, timeout=60)
        assert sent.json()["status"] == "already_sent"
        assert {client.recv(12) for client in stalled} == {b"HTTP/1.1 408"}
