import json
from datetime import timedelta

import pytest

from api import reading
from api.fields import moment
from ledger.models import Message, Run
from ledger.providers import sandbox
from tests.api.mcp.calling import HANDSHAKE, MODERN, TEXT, Host
from tests.support.caller import NUMBER, number

RUN = {"X-Run-Id": "run-1"}


@pytest.fixture
def host(caller):
    return Host(caller, RUN)


def keywords(schema):
    yield from schema
    for inner in schema.get("properties", {}).values():
        yield from keywords(inner)


def test_the_schemas_hide_the_ids_and_keep_to_plain_keywords(caller, host):
    assert list(host.tools()["send_sms"]["inputSchema"]["properties"]) == [
        "to",
        "text",
        "in_reply_to",
        "send_at",
        "time_zone",
        "why_again",
    ]
    caller.change(purposes=["escalation", "reminder"])
    tools = host.tools()

    schemas = [tool["inputSchema"] for tool in tools.values()]
    assert list(tools) == ["send_sms", "get_message", "list_messages", "get_replies"]
    assert {word for s in schemas for word in keywords(s)} == {"type", "properties", "required", "description", "enum"}
    assert not any(name in json.dumps(schemas) for name in ("run_id", "step_id", "replaces"))
    assert schemas[0]["properties"]["purpose"]["enum"] == ["escalation", "reminder"]


@pytest.mark.parametrize("version", [HANDSHAKE, MODERN])
def test_a_reworded_call_sends_nothing_and_shares_its_key_with_rest(caller, infrai, version):
    host = Host(caller, RUN, version=version)
    first, second = host.send(), host.send(to="+1 (415) 555-0142", text="We escalated it!")

    assert (first["status"], second["status"], second["text_differs"]) == ("sent", "already_sent", True)
    assert second == caller.send(purpose="message", text="Other words")
    assert len(infrai.calls) == 1


def test_the_text_content_says_what_the_structured_content_does(host):
    result = host.post("tools/call", {"name": "send_sms", "arguments": TEXT}).json()["result"]

    assert json.loads(result["content"][0]["text"]) == result["structuredContent"]


@pytest.mark.parametrize(
    ("limits", "to", "status"),
    [
        ({"run_budget": 0}, NUMBER, "budget_exhausted"),
        ({"require_approval": True}, NUMBER, "held"),
        ({"allowed_countries": ["GB"]}, NUMBER, "rejected"),
        ({}, sandbox.UNKNOWN_NUMBER, "unknown"),
        ({}, sandbox.FIXABLE_NUMBER, "failed"),
        ({}, sandbox.RETRY_FOREVER_NUMBER, "queued"),
    ],
)
def test_a_decision_of_the_guard_is_never_an_error(add_agent, limits, to, status):
    host = Host(add_agent(sandbox=True, **limits), RUN)
    result = host.post("tools/call", {"name": "send_sms", "arguments": TEXT | {"to": to}}).json()["result"]

    assert (result["isError"], result["structuredContent"]["status"]) == (False, status)


@pytest.mark.parametrize("headers", [RUN, {}])
@pytest.mark.parametrize(
    "extra", [{"run_id": "new"}, {"step_id": "2"}, {"purpose": "urgent"}, {"run_id": 7, "purpose": ["x"]}]
)
def test_a_model_cannot_change_the_key(caller, infrai, headers, extra):
    host = Host(caller, headers)
    first = host.send(**extra)

    assert (first["purpose"], first["step_id"]) == ("message", None)
    assert host.send(text="Other words")["repeat"]
    assert host.send(text="More words", **extra)["repeat"]
    assert len(infrai.calls) == 1


def test_a_purpose_must_be_on_the_agents_list(caller, host, infrai):
    caller.change(purposes=["escalation", "reminder"])

    assert (host.send()["field"], host.send(purpose="urgent")["field"], infrai.calls) == ("purpose", "purpose", [])
    assert host.send(purpose="escalation")["status"] == "sent"
    assert host.send(purpose="ESCALATION", step_id="2", text="Other words")["status"] == "already_sent"


@pytest.mark.parametrize(
    "wrong",
    [{"to": "555-0142"}, {"to": 14155550142}, {"text": " "}, {"text": "x" * 1601}, {"text": "a\0"}, {"dry_run": True}],
    ids=lambda wrong: str(wrong)[:20],
)
def test_a_bad_argument_is_named_and_claims_nothing(host, wrong):
    answer = host.send(**wrong)

    assert (answer["status"], [answer["field"]]) == ("error", list(wrong))
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("headers", "meta"),
    [
        ({"X-Run-Id": "8842", "X-Step-Id": "notify"}, {}),
        ({}, {"smsguard/run_id": 8842, "smsguard/step_id": "notify"}),
        ({"X-Run-Id": "8842"}, {"smsguard/step_id": "notify", "smsguard/run_id": None}),
        ({"X-Run-Id": "8842"}, {"smsguard/step_id": "notify", "smsguard/run_id": 8842}),
    ],
)
def test_the_host_gives_the_ids_in_headers_or_meta(caller, headers, meta):
    answer = Host(caller, headers, meta).send()

    assert (answer["run_id"], answer["step_id"]) == ("8842", "notify")


@pytest.mark.parametrize(
    ("headers", "meta", "field"),
    [
        (RUN, {"smsguard/run_id": "run-2"}, "run_id"),
        (RUN | {"X-Step-Id": "1"}, {"smsguard/step_id": "2"}, "step_id"),
        ({"X-Step-Id": "1"}, {}, "run_id"),
        ({}, {"smsguard/step_id": "1"}, "run_id"),
        ({"X-Run-Id": ""}, {}, "run_id"),
        ({}, {"smsguard/run_id": " "}, "run_id"),
        ({"X-Run-Id": "x" * 201}, {}, "run_id"),
        ({"X-Run-Id": "\xe9"}, {}, "run_id"),
        ({}, {"smsguard/run_id": {"id": 1}}, "run_id"),
        ({"X-Run-Id": "${RUN_ID}"}, {}, "run_id"),
        ({}, {"smsguard/run_id": "undefined"}, "run_id"),
        (RUN | {"X-Step-Id": "{{ $json.id }}"}, {}, "step_id"),
    ],
)
def test_doubtful_wiring_is_refused(caller, headers, meta, field):
    answer = Host(caller, headers, meta).send()

    assert (answer["status"], answer["field"]) == ("error", field)
    assert "tell a person" in answer["detail"]
    assert not Run.objects.exists()


def test_an_opened_run_lasts_thirty_minutes_however_often_it_is_repeated(caller, infrai, clock):
    host = Host(caller)
    host.send()
    run = Run.objects.get()
    assert run.closes_at == run.created_at + timedelta(minutes=30)

    for minutes in (10, 20, 29):
        clock.set(run.created_at + timedelta(minutes=minutes))
        again = host.send(to="+1 415 555 0142", text=f"After {minutes} minutes")
        assert (again["repeat"], moment(run.closes_at) in again["hint"]) == (True, True)
    clock.set(run.closes_at)

    assert (host.send()["status"], host.send()["status"], len(infrai.calls)) == ("sent", "already_sent", 2)


def test_an_opened_run_has_no_edge_at_the_turn_of_the_hour(caller, clock):
    clock.set(clock.now().replace(hour=23, minute=59, second=30))
    first = Host(caller).send()
    clock.advance(minutes=1)

    assert Host(caller).send()["id"] == first["id"]


def test_an_opened_run_belongs_to_one_agent_and_one_recipient(caller, add_agent):
    answers = [Host(caller).send(), Host(caller).send(to=number(1)), Host(add_agent()).send(text="Other")]

    assert [answer["status"] for answer in answers] == ["sent"] * 3
    assert Run.objects.count() == 3


def test_list_messages_shows_only_this_run(caller, host, add_agent):
    assert host.listed() == []
    sent = [host.send(to=number(index))["id"] for index in range(2)]
    Host(caller, {"X-Run-Id": "run-2"}).send()
    Host(add_agent(), RUN).send()

    assert host.listed() == sent[::-1]


def test_list_messages_pages(caller, host):
    caller.change(run_budget=100)
    sent = [host.send(to=number(index))["id"] for index in range(reading.PAGE + 1)]

    first = host.call("list_messages", cursor="")
    last = host.call("list_messages", cursor=first["next_cursor"])

    assert [message["id"] for message in first["results"] + last["results"]] == sent[::-1]
    assert last["next_cursor"] is None


def test_get_message_shows_only_this_agents_messages(caller, host, add_agent):
    sent = host.send()

    assert host.call("get_message", id=sent["id"]) == caller.look(sent)
    assert Host(add_agent()).call("get_message", id=sent["id"])["code"] == "not_found"
    assert host.call("get_message", id=sent["message_id"])["code"] == "not_found"


def test_the_model_reads_why_smsguard_cannot_send(add_agent, settings):
    host = Host(add_agent(), RUN)
    assert host.send()["code"] == "no_provider"
    settings.SMSGUARD_MAX_WAITING = 0

    assert host.send()["code"] == "overloaded"
    assert not Message.objects.exists()


N8N = {"toolCallId": "call_1", "tool": "send_sms", "sessionId": "a1", "action": "sendMessage", "chatInput": "Text Ann"}


@pytest.mark.parametrize("added", [N8N, {"security_context": {"agent_fingerprint": "f"}}, {"task_progress": "- [x]"}])
def test_what_a_host_adds_is_ignored_by_every_tool(host, added):
    sent = host.send(**added)

    assert sent["status"] == host.call("get_message", id=sent["id"], **added)["status"] == "sent"
    assert [len(host.call(name, **added)["results"]) for name in ("list_messages", "get_replies")] == [1, 0]


@pytest.mark.parametrize("invented", ["schedule", "delay", "replaces", "sensitive", "metadata", "sender", "wait"])
def test_what_a_model_invents_is_refused_even_beside_what_a_host_adds(host, invented):
    assert (host.send(**N8N, **{invented: "tomorrow"})["field"], Run.objects.exists()) == (invented, False)


@pytest.mark.parametrize("nothing", [None, "", " ", "null", "None", "undefined", "N/A"])
def test_a_word_for_nothing_leaves_an_optional_argument_out(host, nothing):
    sent = host.send(**dict.fromkeys(("in_reply_to", "send_at", "time_zone", "why_again"), nothing))

    assert host.call("get_message", id=sent["id"], wait=nothing)["status"] == "sent"
    assert len(host.call("list_messages", cursor=nothing)["results"]) == 1
    assert host.call("get_replies", id=nothing, after=nothing, wait=nothing)["results"] == []


def test_the_word_none_can_still_be_a_text(host):
    assert host.send(text="None")["text"] == "None"
