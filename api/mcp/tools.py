"""What each tool does."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from django.utils import timezone

from api import answers, capacity, errors, reading
from api.authentication import KeyAuthentication
from api.fields import IdField, PhoneField, TextField
from api.mcp import host_ids
from api.serializers import MessageQuerySerializer
from api.shapes import RequestSerializer
from ledger.core import content
from ledger.core.pool import release_connection
from ledger.models import Agent, ApiKey, Message
from ledger.sending import send
from ledger.sending.drafts import OPENED_RUN_LASTS, Request
from ledger.states import Channel

Json = dict[str, Any]

FIXED_PURPOSE = "message"


class Caller(NamedTuple):
    # Possibly a moment old. Admission checks it again, and so does `current_agent`.
    key: ApiKey
    environ: Mapping[str, Any]
    meta: Mapping[str, Any]

    def current_agent(self) -> Agent:
        return KeyAuthentication().identify(self.environ["HTTP_AUTHORIZATION"]).agent


class _Text(RequestSerializer):
    to = PhoneField()
    text = TextField()

    def validate(self, attrs: Json) -> Json:
        content.check(Channel.SMS, "", attrs["text"])
        return attrs


class _TextWithPurpose(_Text):
    purpose = IdField()


class _Lookup(RequestSerializer):
    id = IdField()


class _Listing(RequestSerializer):
    cursor = IdField(required=False)


def call(name: str, arguments: Json, caller: Caller) -> Json:
    """A failure is a result too, so that the model can read it. A bad key is for the host, and is raised."""
    try:
        return BY_NAME[name](caller, arguments)
    except Exception as error:
        problem = errors.describe(error)
        if problem.status == 401:
            raise
        return problem.body()
    finally:
        release_connection()


def purposes(caller: Caller) -> list[str]:
    try:
        return list(caller.current_agent().purposes)
    finally:
        release_connection()


def send_sms(caller: Caller, arguments: Json) -> Json:
    ids = host_ids.read(caller.environ, caller.meta)
    asked = _read_text(caller.key.agent, arguments)
    request = Request(
        key_id=caller.key.id,
        channel=Channel.SMS,
        run_id=ids.run_id,
        step_id=ids.step_id,
        purpose=asked.get("purpose", FIXED_PURPOSE),
        recipient=asked["to"],
        text=asked["text"],
    )
    with capacity.place():
        return answers.MessageSerializer.of(send.send(caller.key.agent_id, request))


def _read_text(agent: Agent, arguments: Json) -> Json:
    """A model's own idea of the key is dropped. Other extras are refused: one may have meant "do not send yet"."""
    form, dropped = (_TextWithPurpose, ()) if agent.purposes else (_Text, ("purpose",))
    return form.read({name: value for name, value in arguments.items() if name not in ("run_id", "step_id", *dropped)})


def get_message(caller: Caller, arguments: Json) -> Json:
    return reading.detail(caller.current_agent(), _Lookup.read(arguments)["id"])


def list_messages(caller: Caller, arguments: Json) -> Json:
    agent, run_id = caller.current_agent(), host_ids.read(caller.environ, caller.meta).run_id
    # Models fill an optional string with an empty one.
    query = MessageQuerySerializer.read({"run_id": run_id, "cursor": _Listing.read(arguments).get("cursor") or None})
    return reading.page(agent, query) if run_id else _in_open_runs(agent, query)


def _in_open_runs(agent: Agent, query: Json) -> Json:
    now = timezone.now()
    runs = agent.runs.filter(created_at__gte=now - OPENED_RUN_LASTS, closes_at__gt=now)
    found = Message.objects.filter(run__in=runs, **({"id__lt": query["cursor"]} if "cursor" in query else {}))
    # Ordered by id alone, the database could walk the whole ledger in search of a few rows.
    return reading.page_of(agent, found.order_by("-created_at", "-id"))


BY_NAME: dict[str, Callable[[Caller, Json], Json]] = {
    tool.__name__: tool for tool in (send_sms, get_message, list_messages)
}
