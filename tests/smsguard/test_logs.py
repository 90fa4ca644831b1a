import json
import logging
import subprocess
import sys
import traceback

import httpx
import psycopg
import pytest
from django.db import IntegrityError, connection
from django_q.tasks import async_task

from ledger.models import Message
from smsguard.logs import JSONFormatter
from tests.fakes.script import drop, refuse
from tests.support.caller import NUMBER, request
from tests.support.processes import eventually, free_port

PRIVATE = f"PRIVATE words for {NUMBER}"


def line_for(message="failed", *, logger="ledger", error=None):
    record = logging.LogRecord(logger, logging.ERROR, "", 0, message, (), error and (type(error), error, None))
    line = JSONFormatter().format(record)
    assert "PRIVATE" not in line
    assert NUMBER[2:] not in line
    return json.loads(line)


def test_a_connection_error_keeps_its_cause_and_not_the_password():
    port = free_port()
    with pytest.raises(psycopg.OperationalError) as raised:
        psycopg.connect(f"postgres://guard:PRIVATE@127.0.0.1:{port}/ledger")

    [cause] = line_for(error=raised.value)["causes"]
    assert f'"127.0.0.1", port {port}' in cause
    assert "Connection refused" in cause


def test_a_broken_constraint_is_named_without_its_row(caller):
    caller.send(text=PRIVATE)
    with pytest.raises(IntegrityError) as raised:
        Message.objects.update(state="nonsense")

    assert "message_known_state" in line_for(error=raised.value)["causes"][0]


def test_any_other_exception_gives_its_chain_of_types_only():
    error = ValueError(PRIVATE)
    error.__cause__ = OSError(28, "No space left on device", PRIVATE)

    assert line_for(error=error)["causes"] == ["ValueError", "OSError: No space left on device"]


@pytest.mark.parametrize(
    "message",
    [
        "HTTP Request: POST https://hooks.example.com/PRIVATE-path",
        "GET /webhooks/vonage/receipt?token=PRIVATE&text=PRIVATE",
        "Authorization: Bearer PRIVATE",
        "bad key sg_live_PRIVATE or PRIVATE-infrai",
        "postgres://guard:PRIVATE@db/ledger",
        f"to {NUMBER} \ud800",
    ],
)
def test_a_librarys_line_loses_its_secrets(configure, message):
    configure(SMSGUARD_ALERT_WEBHOOK="https://hooks.example.com/PRIVATE-path", INFRAI_API_KEY="PRIVATE-infrai")

    assert line_for(message, logger="httpx")["event"].startswith(message[:3])


def test_a_traceback_inside_granians_message_keeps_only_its_places():
    with pytest.raises(ValueError, match="PRIVATE") as raised:
        int(PRIVATE)
    written = "".join(traceback.format_exception(raised.value))

    line = line_for(f"Application callable raised an exception\n{written}", logger="_granian")

    assert (line["exception"], __file__ in line["stack"][0]) == ("ValueError", True)


def test_uncaught_exceptions_and_warnings_become_lines_too():
    script = (
        "import django, multiprocessing, sys, threading, warnings; from smsguard import logs;"
        "django.setup(); logs.capture_strays();"
        "fail = logs.exit_on_failure()(int);"
        "child = multiprocessing.get_context('fork').Process(target=fail, args=sys.argv[1:]);"
        "child.start(); child.join(); assert child.exitcode == 1;"
        "thread = threading.Thread(target=int, args=sys.argv[1:]); thread.start(); thread.join();"
        "warnings.warn('old'); int(sys.argv[1])"
    )
    ran = subprocess.run([sys.executable, "-c", script, PRIVATE], capture_output=True, text=True)

    levels = [json.loads(line)["level"] for line in ran.stderr.splitlines()]
    assert levels == ["CRITICAL", "ERROR", "WARNING", "CRITICAL"]
    assert "PRIVATE" not in ran.stderr


def test_a_real_server_logs_json_with_ids_and_nothing_private(processes, caller, infrai):
    server = processes.serve(**infrai.env, SMSGUARD_ALERT_WEBHOOK=f"{infrai.url}/PRIVATE-hook")
    infrai.queue(refuse("INVALID_ARGUMENT", PRIVATE), drop())
    with httpx.Client(base_url=server.url, headers=caller.headers) as http:
        sent = [http.post("/v1/sms/send", json=request(text=f"{PRIVATE} {n}", step_id=str(n))) for n in range(3)]
        http.post("/v1/sms/send", content=f'{{"text": "{PRIVATE}')
        http.post("/webhooks/vonage/receipt", params={"token": "PRIVATE", "msisdn": NUMBER})
        http.get("/admin/", params={"q": PRIVATE}, headers={"Host": NUMBER[1:]})
        http.get("/admin/login/")
        login = {"username": PRIVATE, "password": "PRIVATE", "csrfmiddlewaretoken": http.cookies["csrftoken"]}
        http.post("/admin/login/", params={"next": f"/admin/?q={PRIVATE}"}, data=login)
        async_task("builtins.int", PRIVATE)
        eventually(lambda: "builtins.int" in server.output and "alert_undelivered" in server.output)
        assert _send_without_the_runs_table(http).status_code >= 500
    server.stop()

    greeting = ("smsguard is serving", "  ", "Keep these")
    lines = [json.loads(line) for line in server.output.splitlines() if line and not line.startswith(greeting)]
    assert "Traceback" not in server.output
    assert [line["message"] for line in lines if line["event"] == "attempt"] == [r.json()["id"] for r in sent]
    assert {"django-q", "api.errors", "django.security.DisallowedHost"} <= {line["logger"] for line in lines}
    assert any("AXES" in line["event"] for line in lines)
    for private in ("PRIVATE", NUMBER[2:], caller.key, infrai.env["INFRAI_API_KEY"]):
        assert private not in server.output


def _send_without_the_runs_table(http):
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE ledger_run RENAME TO away")
        try:
            return http.post("/v1/sms/send", json=request(text=PRIVATE))
        finally:
            cursor.execute("ALTER TABLE away RENAME TO ledger_run")
