"""The OpenAPI document against what the API really does."""

import re
import subprocess
import sys
from unittest.mock import Mock

import pytest
from django.core.management import call_command
from django.db import OperationalError
from django.test import Client
from django.urls import URLResolver, get_resolver
from jsonschema import Draft202012Validator

from api import reading
from api.answers import STATUSES
from ledger.actions import review
from ledger.providers import sandbox
from tests.api.mcp.calling import MODERN, Host
from tests.support.caller import Caller, request, stored


@pytest.fixture(scope="module")
def document():
    return Client().get("/openapi.json").json()


def validate(document, schema, value):
    checker = Draft202012Validator.FORMAT_CHECKER
    Draft202012Validator(schema | {"components": document["components"]}, format_checker=checker).validate(value)


def path_of(document, url):
    return next((path for path in document["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", path), url)), url)


@pytest.fixture
def check(document):
    """Holds a response to what the document says of its route and status, and returns its body."""

    def check(response, status=200):
        asked = response.request
        path = path_of(document, asked["PATH_INFO"])
        declared = document["paths"][path][asked["REQUEST_METHOD"].lower()]["responses"][str(status)]
        assert response.status_code == status
        assert all(name in response for name in declared.get("headers", ()))
        if "content" not in declared:
            assert response.content == b""
            return None
        validate(document, declared["content"][response["Content-Type"]]["schema"], response.json())
        return response.json()

    return check


def routes(patterns, prefix="/"):
    for entry in patterns:
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern)


def test_the_document_is_valid_openapi(tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "openapi.yaml")

    assert (tmp_path / "openapi.yaml").read_text().startswith("openapi: 3.1")


def test_every_route_for_machines_is_described(document):
    filled = {re.sub(r"\(\?P<.*?\)|<.*?>", "x", route) for route in routes(get_resolver().url_patterns)}
    served = {re.sub(r"\^|/\?|\$|\\Z", "", route) for route in filled if not route.startswith("/admin/")}

    assert {path_of(document, url) for url in served - {"/", "/docs/", "/openapi.json"}} == document["paths"].keys()


def test_every_json_body_has_examples_that_fit_its_schema(document):
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    parts = [part for op in operations for part in (op.get("requestBody", {}), *op["responses"].values())]
    bodies = [part["content"]["application/json"] for part in parts if "application/json" in part.get("content", ())]

    assert all(body["examples"] for body in bodies)
    assert {*STATUSES, "Text", "iPhone"} <= {name for body in bodies for name in body["examples"]}
    for body in bodies:
        for example in body["examples"].values():
            validate(document, body["schema"], example["value"])


def test_real_answers_of_every_status_fit(add_agent, check):
    caller = add_agent(sandbox=True, run_budget=6)
    reserved = [value for name, value in vars(sandbox).items() if name.endswith("_NUMBER")]
    asked = [request(dry_run=True), request(), request(text="Reworded"), request(dry_run=True), request(run_id="alike")]
    asked += [request(to=to) for to in (sandbox.UNKNOWN_NUMBER, sandbox.FIXABLE_NUMBER, *reserved)]
    asked += [request(run_id="full", to=reserved[0], step_id=index) for index in range(30)]
    answers = [check(caller.post("/v1/sms/send", body)) for body in asked]

    assert {answer["status"] for answer in answers} == {*STATUSES, "dry_run"}
    assert answers[-1]["id"] is None
    unknown = next(answer for answer in answers if answer["status"] == "unknown")
    review.resend(stored(unknown), by="tests", note="Asked again")
    assert "resent_as" in check(caller.get(f"/v1/messages/{unknown['id']}"))
    for message in check(caller.get("/v1/messages", limit=200))["results"]:
        check(caller.get(f"/v1/messages/{message['id']}"))
        check(caller.post(f"/v1/messages/{message['id']}/cancel"))
    assert check(caller.get("/v1/messages", limit=1))["next_cursor"]
    check(caller.get("/v1/runs/run-1"))
    check(caller.post("/v1/sms/batch", {"messages": [request(), request(run_id="new"), {}]}))


def test_real_answers_about_push_fit(add_agent, check):
    caller = add_agent(sandbox=True)
    device = {"user_id": "u", "device_id": "phone", "platform": "fcm", "token": "token", "time_zone": "Europe/London"}
    push = {"run_id": "1", "purpose": "notify", "user_id": "u", "text": "Escalated."}
    check(caller.post("/v1/devices", device), 201)
    check(caller.post("/v1/devices", device | {"time_zone": None}))
    check(caller.get("/v1/devices", user_id="u"))
    check(caller.post("/v1/push/send", push | {"dry_run": True}))
    sent = check(caller.post("/v1/push/send", push))

    assert check(caller.get(f"/v1/messages/{sent['id']}"))["attempts"][0]["device_id"] == "phone"
    check(caller.delete("/v1/devices/phone"), 204)


def test_real_errors_fit(add_agent, check, monkeypatch):
    caller = add_agent()
    check(caller.post("/v1/sms/send", {}), 400)
    check(Caller(None, "wrong").get("/v1/messages"), 401)
    check(caller.get("/v1/runs/none"), 404)
    check(caller.post("/v1/devices", "x" * 70_000), 413)
    check(caller.post("/v1/sms/send", request()), 503)
    monkeypatch.setattr(reading, "page", Mock(side_effect=[KeyError, OperationalError]))
    for status in (500, 503):
        check(caller.get("/v1/messages"), status)


def test_real_answers_of_the_other_routes_fit(caller, check):
    check(Host(caller).post("tools/list"))
    check(Host(caller, version=MODERN).post("nothing"), 404)
    check(Host(caller, {"Accept": "application/json"}, version="1999").post("ping"), 400)
    check(Client().get("/healthz"))
    check(Client().get("/metrics"), 403)
    check(Client().post("/webhooks/twilio/status"), 403)


def test_schemathesis_finds_no_500_and_no_answer_outside_the_document(live, add_agent, tmp_path, document):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{live.url}/openapi.json", "--no-color"]
    command += ["--checks", f"{checks},response_headers_conformance", "--phases", "examples,coverage,fuzzing"]
    command += [
        "--seed",
        "1",
        "--max-examples",
        "15",
        "--suppress-health-check",
        "all",
        "--include-path-regex",
        "^/v1/",
    ]
    command += ["--header", f"Authorization: Bearer {add_agent(sandbox=True).key}", "--request-timeout", "60"]
    # Left to chance, each call that may wait would take up to 50 seconds.
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"query.wait" = 0\n')
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert result.returncode == 0, result.stdout[-8000:] + result.stderr
    assert (
        f"Tested: {sum(len(on) for path, on in document['paths'].items() if path.startswith('/v1/'))}" in result.stdout
    )
