"""The clients against the OpenAPI document. A route, parameter, field or status that a client lacks fails here."""

import re
from typing import get_args, get_type_hints

import pytest
from django.test import Client as InProcess
from smsguard_client import Client, answers, fields

from tests.clients.typescript import PACKAGE
from tests.support.caller import NUMBER

# Each type of the clients, and the schemas that it stands for.
TYPES = {
    "Answer": ["Message", "MessageDetail", "Cancellation", "DryRun", "Error"],
    "RunTotals": ["Run"],
    "SmsFields": ["SmsRequest"],
    "PushFields": ["PushRequest"],
    "DeviceFields": ["DeviceRequest"],
    **{name: [name] for name in ("Attempt", "Budget", "Device", "MessagePage", "Reply", "RunCancellation")},
    **{name: [name] for name in ("MessageEventData", "OptOutEventData")},
}
TYPESCRIPT = (PACKAGE / "src" / "types.ts").read_text()


@pytest.fixture(scope="module")
def document():
    return InProcess().get("/openapi.json").json()


def properties(document, schema):
    return document["components"]["schemas"][schema]["properties"]


def in_python(name):
    kind = getattr(answers, name, None) or getattr(fields, name)
    return set(get_type_hints(kind)) | ({"from"} if hasattr(kind, "from_") else set())


def in_typescript(name):
    parent, body = re.search(rf"interface {name} (?:extends (\w+) )?{{(.*?)\n}}", TYPESCRIPT, re.DOTALL).groups()
    return set(re.findall(r"^  (\w+)\??:", body, re.MULTILINE)) | (in_typescript(parent) if parent else set())


@pytest.mark.parametrize("declared", [in_python, in_typescript])
@pytest.mark.parametrize("name", TYPES)
def test_each_type_has_the_documents_fields(document, declared, name):
    documented = {field for schema in TYPES[name] for field in properties(document, schema)}
    bound = {"run_id"} if name in ("SmsFields", "PushFields") else set()

    assert declared(name) == documented - bound


@pytest.mark.parametrize("declared", [in_python, in_typescript])
def test_messages_have_the_documents_filters(document, declared):
    assert declared("MessageFilters") == {
        each["name"] for each in document["paths"]["/v1/messages"]["get"]["parameters"]
    }


@pytest.mark.parametrize(
    ("name", "schema", "more"),
    [
        ("Status", "Message", {"dry_run", "not_sent", "unconfirmed"}),
        ("State", "Message", set()),
        ("Channel", "Message", set()),
        ("Platform", "Device", set()),
    ],
)
def test_each_closed_list_is_the_documents(document, name, schema, more):
    documented = set(properties(document, schema)[name.lower()]["enum"]) | more
    union = re.search(rf"type {name} =(.*?);", TYPESCRIPT, re.DOTALL)[1]

    assert set(get_args(getattr(answers, name))) == documented
    assert set(re.findall(r'"(\w+)"', union)) == documented


def test_every_type_of_event_is_known(document):
    kinds = [each["$ref"].rpartition("/")[2] for each in document["components"]["schemas"]["Event"]["oneOf"]]
    documented = {name for kind in kinds for name in properties(document, kind)["type"]["enum"]}
    of_messages = {f"message.{state}" for state in get_args(answers.State) if state != "sending"}

    assert of_messages | set(re.findall(r'EventOf<"([\w.]+)"', TYPESCRIPT)) == documented
    for name in documented:
        assert name in get_args(get_type_hints(type(answers.read_event({"type": name})))["type"])


def test_every_route_is_called_with_every_parameter(document, in_sandbox, gate):
    client, run = in_sandbox, in_sandbox.run("ticket")
    device = client.register_device(user_id="ann", device_id="ann/phone", platform="fcm", token="token-1234")
    assert client.devices("ann") == [device]
    assert run.push(purpose="notice", user_id="ann", text="Hello")["status"] == "sent"
    client.remove_device("ann/phone", user_id="ann")
    sent = run.send(purpose="notice", to=NUMBER, text="Hello")
    [queued] = run.send_batch([{"purpose": "other", "to": NUMBER, "text": "Again"}])
    assert (run.cancel(queued)["cancelled"], run.cancel()["cancelled"]) == (True, [])
    assert (run.wait(sent)["attempts"][0]["outcome"], run.totals()["budget"]["used"]) == ("accepted", 3)
    assert run.replies(after=client.sandbox_reply(NUMBER, "Hi", to="+14155550100")["id"]) == []
    assert list(client.events(after="now", follow=False)) == []
    client.opt_out(NUMBER, note="By phone")
    assert len(client.messages(limit=1)["results"]) == 1

    routes = {path: methods for path, methods in document["paths"].items() if path.startswith("/v1/")}
    for path, methods in routes.items():
        pattern = re.sub(r"{\w+}", "[^/]+", path)
        for method, operation in methods.items():
            calls = [seen for seen in gate.seen if seen.method == method.upper() and re.fullmatch(pattern, seen.path)]
            assert calls, f"No client method calls {method} {path}"
            given = {name for call in calls for name in (*call.query, *call.body)}
            assert _untyped_inputs(document, operation) <= given, f"{method} {path}"


def _untyped_inputs(document, operation):
    """Return an operation's inputs, less those that a client passes on as a type that is checked above."""
    if operation["operationId"] == "listMessages":
        return set()
    inputs = {each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"}
    if "requestBody" in operation:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
        inputs |= set() if [schema] in TYPES.values() else set(properties(document, schema))
    return inputs


@pytest.mark.parametrize(("to", "offered"), [(None, ["to", "text"]), (NUMBER, ["text"])])
def test_every_client_offers_a_model_the_same_tools(library, to, offered):
    def definitions(client):
        return client("http://127.0.0.1:1", "key").run("ticket").tools(purpose="notice", to=to).definitions()

    send_sms, get_replies = definitions(library.client)

    assert list(send_sms["parameters"]["properties"]) == [*offered, "in_reply_to", "why_again"]
    assert send_sms["parameters"]["required"] == offered
    assert [send_sms, get_replies] == definitions(Client)
