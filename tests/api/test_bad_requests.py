import json
from contextlib import ExitStack

import httpx
import pytest
from django.db import OperationalError
from django.test import Client

from api import capacity, reading
from ledger.models import Message, Run
from tests.support.caller import request

SEND = "/v1/sms/send"
BAD_FIELDS = [
    *[("text", value) for value in ("", " \n\t", "\u200b", "x" * 1601, "a\0b", "a\ud800", None, 5, ["x"], {}, True)],
    *[
        (field, value)
        for field in ("run_id", "step_id", "purpose", "sender")
        for value in ("x" * 201, "a\0", "\udfff", True, [], {"a": 1}, 1e300, 10**300, float("nan"), float("inf"))
    ],
    *[(field, value) for field in ("run_id", "purpose", "to") for value in (None, "", "  ")],
    ("purpose", "-_-"),
    *[("to", value) for value in ("555-0142", "+1415555****", "+14155550142 x12", "+19005550142", 14155550142)],
    *[("to", value) for value in ("+14155550142, +14155550143", "+1\0", "\ud800", "+" + "1" * 5000, [])],
    *[("expires_in", value) for value in (0, -1, 1e300, 10**400, float("nan"), "soon", True, [])],
    *[(field, value) for field in ("wait", "dry_run") for value in ("maybe", 2, [], {})],
    *[("variables", value) for value in ([], "x", {"a": None}, {"a": {}}, {"a": "\0"}, {"a": "no template"})],
    *[("metadata", value) for value in ([], "x", {"a": 1}, {"a": None}, {"": "x"}, {"a": "\0"}, {"a": "x" * 501})],
    *[("metadata", value) for value in ({"x" * 65: "a"}, {str(name): "a" for name in range(21)})],
    *[("why_again", value) for value in ("x" * 301, "a\0", 5, True)],
    *[("send_at", value) for value in ("", "tomorrow", "2027-01-05", "2027-02-30T09:00Z", 1800000000, [])],
    *[("send_at", value) for value in ("2027-01-05T09:00:00", "9999-12-31T23:59:59-23:00", "2027-01-05T09:00+25:00")],
    *[("time_zone", value) for value in ("Europe/London", "Mars/Base", "../etc/passwd", 5)],
    *[(field, value) for field in ("replaces", "in_reply_to") for value in ("", "msg_4Tq8", [], -1)],
    ("sensitive", "very"),
    ("template", "as well as text"),
    ("stepId", "1"),
    ("body", "The provider's name for text"),
]


def error_of(response, status):
    error = response.json()
    assert (response.status_code, response["Content-Type"]) == (status, "application/json")
    assert (error.keys(), error["status"]) == ({"status", "code", "detail", "field"}, "error")
    return error


@pytest.mark.parametrize(("field", "value"), BAD_FIELDS, ids=lambda value: ascii(value)[:24])
def test_a_bad_field_is_named_and_claims_nothing(add_agent, field, value):
    error = error_of(add_agent(sandbox=True).post(SEND, request(**{field: value})), 400)

    assert (error["code"], error["field"], field in error["detail"]) == ("invalid_request", field, True)
    assert not Run.objects.exists()


def test_the_limits_themselves_are_allowed(caller):
    longest = dict.fromkeys(("run_id", "step_id", "purpose"), "x" * 200)

    assert caller.send(text="y" * 1600, **longest)["status"] == "sent"


def test_a_mended_request_goes_out(caller):
    error_of(caller.post(SEND, request(text="")), 400)

    assert caller.send()["status"] == "sent"


def test_a_misspelt_field_is_told_the_right_one(caller):
    assert "did you mean step_id?" in caller.post(SEND, request(stepid="1")).json()["detail"]


@pytest.mark.parametrize("name", ["\ud800", "a\0", "x" * 60_000], ids=["surrogate", "nul", "long"])
def test_any_unknown_name_can_be_quoted(caller, name):
    assert len(error_of(caller.post(SEND, request() | {name: 1}), 400)["field"]) <= 200


@pytest.mark.parametrize("path", [SEND, "/v1/sms/batch", "/v1/push/send", "/v1/devices"])
@pytest.mark.parametrize(
    "body",
    [b" ", b"{", b"run_id=1", b'{"text": "\xff"}', b"[" * 60_000, b'{"a":' * 10_000, b'{"run_id": %s}' % (b"9" * 9000)],
    ids=lambda body: str(body[:12]),
)
def test_broken_json_is_refused(caller, path, body):
    assert error_of(caller.post(path, body), 400)["code"] == "invalid_json"


@pytest.mark.parametrize("body", [[], "text", 5, None])
def test_the_body_must_be_an_object(caller, body):
    assert error_of(caller.post(SEND, body), 400)["field"] == "body"


def test_json_is_read_whatever_the_headers_say(caller):
    body, headers = b"\xef\xbb\xbf" + json.dumps(request()).encode(), caller.headers | {"Accept": "text/html"}
    response = Client().post(SEND, body, content_type="application/x-www-form-urlencoded", headers=headers)

    assert response.json()["status"] == "sent"


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    ("path", "body", "limit"), [(SEND, request(), 64 * 1024), ("/v1/sms/batch", {"messages": [request()]}, 1024 * 1024)]
)
def test_a_real_server_takes_a_body_up_to_the_limit(live, path, body, limit, chunked):
    def post(size):
        padded = json.dumps(body).ljust(size).encode()
        content = iter([padded[:100], padded[100:]]) if chunked else padded
        return httpx.post(live.url + path, content=content, headers=live.caller.headers, timeout=60)

    refused = post(limit + 1)
    assert (refused.status_code, refused.json()["code"], Message.objects.count()) == (413, "too_large", 0)
    assert (post(limit).status_code, Message.objects.count()) == (200, 1)


@pytest.mark.parametrize("header", ["", "Bearer", "Basic abc", "Bearer sg_live_wrong", "Bearer é"])
@pytest.mark.parametrize(("method", "path"), [("POST", SEND), ("GET", "/v1/messages"), ("DELETE", "/v1/devices/1")])
def test_the_key_is_checked_before_the_request(db, header, method, path):
    response = Client().generic(method, path, b"{", headers={"Authorization": header})

    assert (error_of(response, 401)["code"], response["WWW-Authenticate"]) == ("unauthorized", "Bearer")


@pytest.mark.parametrize("path", ["/v1/nothing", "/v1/sms/send/", "/v1/messages/1", "/v1/runs/none", "/v1/runs/%00"])
def test_what_does_not_exist_is_a_404(caller, path):
    assert error_of(caller.get(path), 404)["code"] == "not_found"


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [("GET", SEND, "POST"), ("PUT", "/v1/devices", "GET, POST"), ("OPTIONS", SEND, "POST")],
)
def test_a_wrong_method_is_told_the_right_ones(caller, method, path, allowed):
    response = Client().generic(method, path, headers=caller.headers)

    assert (error_of(response, 405)["code"], response["Allow"]) == ("method_not_allowed", allowed)


@pytest.mark.parametrize(("path", "body"), [(SEND, request()), ("/v1/sms/batch", {"messages": [request()]})])
def test_an_overloaded_server_says_when_to_return_and_claims_nothing(caller, settings, path, body):
    settings.SMSGUARD_MAX_WAITING = 0
    response = caller.post(path, body)

    assert (error_of(response, 503)["code"], response["Retry-After"]) == ("overloaded", "1")
    assert caller.get("/v1/messages").json()["results"] == []


@pytest.mark.parametrize(
    ("fault", "status", "code"), [(OperationalError, 503, "database_unavailable"), (KeyError, 500, "internal_error")]
)
def test_a_failure_keeps_the_shape_and_its_cause_stays_in_the_log(caller, monkeypatch, fault, status, code):
    def fail(*_):
        raise fault("private")

    monkeypatch.setattr(reading, "page", fail)
    error = error_of(caller.get("/v1/messages"), status)

    assert (error["code"], "private" in error["detail"]) == (code, False)


def test_one_agent_cannot_take_every_place(caller, add_agent, settings):
    settings.SMSGUARD_MAX_WAITING = 10
    with ExitStack() as waiting:
        for _ in range(9):
            waiting.enter_context(capacity.place(caller.agent.id))

        assert [agent.post(SEND, request()).status_code for agent in (caller, add_agent())] == [503, 200]
    assert caller.post(SEND, request()).status_code == 200
