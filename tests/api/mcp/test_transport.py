import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import httpx2
import pytest
from django.test import Client
from mcp import Client as OfficialClient
from mcp.client.streamable_http import streamable_http_client

from api.mcp import tools
from ledger.actions import agents
from ledger.models import Message, Run
from tests.api.mcp.calling import HANDSHAKE, MODERN, TEXT, Host, rpc, send_sms
from tests.fakes.script import hold
from tests.support.caller import number


@pytest.mark.parametrize("method", ["get", "post", "delete"])
@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer sg_live_wrong"}])
def test_the_key_is_checked_before_anything_else(db, method, headers):
    response = Client().generic(method.upper(), "/mcp", b"{" * 100_000, headers=headers)

    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize("version", [HANDSHAKE, MODERN])
@pytest.mark.parametrize(
    "call",
    [
        ("tools/list", {}),
        ("tools/call", {"name": "send_sms", "arguments": TEXT}),
        ("tools/call", {"name": "list_messages"}),
        ("tools/call", {"name": "get_message", "arguments": {"id": "1"}}),
    ],
)
def test_a_revoked_key_stops_at_once(caller, infrai, call, version):
    host = Host(caller, version=version)
    host.tools()
    agents.revoke_key(caller.agent.keys.get(), by="tests")

    assert (host.post(*call).status_code, infrai.calls) == (401, [])


def test_no_request_opens_a_stream(caller):
    for response in (caller.get("/mcp"), caller.delete("/mcp/")):
        assert (response.status_code, response["Allow"]) == (405, "POST")
    listening = Host(caller, version=MODERN).post("subscriptions/listen", {"notifications": {"toolsListChanged": True}})

    assert listening.json()["error"]["code"] == -32601


@pytest.mark.parametrize("body", [b"{", b"[" * 20_000, b'{"a": "\xff"}', b"[]"], ids=lambda body: str(body[:9]))
def test_a_broken_body_is_a_json_rpc_error(caller, body):
    response = Client().post("/mcp", body, content_type="application/json", headers=rpc(caller.key, "ping")[0])

    assert (response.status_code, response.json()["error"]["code"] in (-32700, -32600)) == (400, True)


@pytest.mark.parametrize("version", [HANDSHAKE, MODERN])
def test_a_tool_runs_on_the_thread_that_received_its_request(caller, monkeypatch, version):
    monkeypatch.setitem(tools.BY_NAME, "list_messages", lambda *_: {"thread": threading.get_ident()})

    assert Host(caller, version=version).call("list_messages") == {"thread": threading.get_ident()}


def test_a_notification_is_acknowledged(caller):
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}

    assert Client().post("/mcp", notification, "application/json", headers=rpc(caller.key, "")[0]).status_code == 202


def test_a_large_body_is_refused(caller):
    assert caller.post("/mcp", {"padding": "x" * 65_536}).status_code == 413


def test_an_unknown_tool_is_told_the_real_ones(caller):
    assert "send_sms" in Host(caller).post("tools/call", {"name": "approve"}).json()["error"]["message"]


@pytest.mark.parametrize(("origin", "status"), [("http://localhost:6274", 200), ("https://other.example", 403)])
def test_a_page_on_another_site_is_refused(caller, origin, status):
    assert Host(caller, {"Origin": origin}).post("ping").status_code == status


def test_a_server_starts_without_the_sdk():
    script = "import sys, smsguard.wsgi; print(sorted({'api.docs', 'mcp'} & sys.modules.keys()))"

    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "['api.docs']\n"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("host", [{}, {"Host": "sms.example.com"}])
def test_the_official_client_lists_and_calls_the_tools(live, mode, host):
    async def converse():
        async with (
            httpx2.AsyncClient(headers=live.caller.headers | host | {"X-Run-Id": "run-1"}, timeout=60) as http,
            OfficialClient(streamable_http_client(f"{live.url}/mcp", http_client=http), mode=mode) as client,
        ):
            names = [tool.name for tool in (await client.list_tools()).tools]
            step = {"smsguard/step_id": "notify"}
            sent = await client.call_tool("send_sms", TEXT, meta=step)
            again = await client.call_tool("send_sms", TEXT | {"text": "Other words"}, meta=step)
            looked = await client.call_tool("get_message", {"id": sent.structured_content["id"]})
            listed = await client.call_tool("list_messages", {})
            wrong = await client.call_tool("send_sms", TEXT | {"to": "nobody"})
            return names, [result.structured_content for result in (again, looked, listed)], wrong

    names, (again, looked, listed), wrong = asyncio.run(converse())

    assert (names, live.texts) == (["send_sms", "get_message", "list_messages", "get_replies"], [TEXT["text"]])
    assert (again["status"], again["run_id"], again["step_id"]) == ("already_sent", "run-1", "notify")
    assert looked["id"] == listed["results"][0]["id"] == again["id"]
    assert wrong.is_error


def post(http, call, headers=None):
    return http.post("/mcp", headers=call[0] | (headers or {}), json=call[1]).json()["result"]["structuredContent"]


@pytest.fixture
def http(live):
    with httpx.Client(base_url=live.url, timeout=120, limits=httpx.Limits()) as client:
        yield client


def test_a_header_that_the_web_server_cannot_pass_on_is_not_taken_for_no_id(live, http):
    answer = post(http, send_sms(live.caller.key, TEXT), {"X-Run-Id": "1", "X-Step-Id": "étape".encode()})

    assert (answer["field"], live.texts) == ("step_id", [])


def test_parallel_calls_with_no_run_id_open_one_run_across_processes(processes, caller, infrai):
    server = processes.serve("--no-worker", "--processes", 2, **infrai.env)
    calls = [send_sms(caller.key, TEXT | {"text": f"Wording {index}"}) for index in range(50)]
    with httpx.Client(base_url=server.url, timeout=120) as http, ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda call: post(http, call), calls))

    assert (
        len({answer["id"] for answer in answers} - {None})
        == len(infrai.calls)
        == Run.objects.filter(used=1).count()
        == 1
    )


def test_256_callers_wait_on_the_provider_together_and_hold_no_connection(live, http):
    live.provider.always(hold())
    key, versions = live.caller.key, [HANDSHAKE, MODERN]
    calls = [send_sms(key, TEXT | {"to": number(index)}, version=versions[index % 2]) for index in range(256)]
    with ThreadPoolExecutor(len(calls)) as pool:
        answers = pool.map(lambda call: post(http, call), calls)
        try:
            live.provider.wait_for_calls(len(calls))
            # The pool has ten connections, so these are answered only if callers and earlier reads hold none.
            lookup = {"name": "get_message", "arguments": {"id": str(Message.objects.latest("id").id)}}
            looked = [post(http, rpc(key, "tools/call", lookup)) for _ in range(25)]
        finally:
            live.provider.release()

    assert {answer["state"] for answer in looked} == {"sending"}
    assert [answer["status"] for answer in answers] == ["sent"] * len(calls)


@pytest.mark.parametrize("version", [HANDSHAKE, MODERN])
def test_a_malformed_call_leaves_no_text_or_number_in_the_log(live, http, version):
    earlier = len(live.server.output)
    for method, params in [("tools/call", {"name": "send_sms", "arguments": [TEXT]}), ("tools/list", {"cursor": TEXT})]:
        headers, body = rpc(live.caller.key, method, params, version=version)
        assert "error" in http.post("/mcp", headers=headers, json=body).json()

    assert not any(private in live.server.output[earlier:] for private in ("escalated", "5550142", live.caller.key))
