"""An agent's view of its own messages and runs, for REST and MCP alike."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery, Sum
from rest_framework.exceptions import NotFound

from api import answers
from ledger import ids
from ledger.actions import pause
from ledger.errors import Invalid
from ledger.models import Agent, Device, Message, Run
from ledger.states import WENT_OUT, Channel
from ledger.values import phones

PAGE = 50


def message(agent: Agent, message_id: str) -> Message:
    try:
        return Message.objects.select_related("run").get(id=UUID(message_id.strip()), agent=agent)
    except (ValueError, Message.DoesNotExist):
        raise NotFound("This agent has no message with that id. Use `id`, not the provider's `message_id`.") from None


def detail(agent: Agent, message_id: str) -> dict[str, Any]:
    return answers.MessageDetailSerializer.of(look_up(agent, message(agent, message_id)))


def look_up(agent: Agent, found: Message, *, obstacle: str = "") -> answers.Lookup:
    device_name = Subquery(Device.objects.filter(id=OuterRef("target")).values("device_id"))
    attempts = list(found.attempts.annotate(device_name=device_name).order_by("number"))
    return answers.Lookup(found, found.run, pause.is_paused(agent), attempts=attempts, obstacle=obstacle)


def page(agent: Agent, query: dict[str, Any]) -> dict[str, Any]:
    """Newest first. `query` is as MessageQuerySerializer gives it."""
    return page_of(agent, _matching(agent, query).order_by("-id"), query.get("limit", PAGE))


def page_of(agent: Agent, messages: QuerySet[Message], size: int = PAGE) -> dict[str, Any]:
    found = list(messages.select_related("run")[: size + 1])
    paused = pause.is_paused(agent)
    return answers.MessagePageSerializer.of(
        results=[answers.Lookup(message, message.run, paused) for message in found[:size]],
        next_cursor=found[size - 1].id if len(found) > size else None,
    )


def _matching(agent: Agent, query: dict[str, Any]) -> QuerySet[Message]:
    lookups = {"state": "state", "channel": "channel", "purpose": "purpose__iexact", "cursor": "id__lt"}
    found = Message.objects.filter(agent=agent, **{lookups[name]: query[name] for name in lookups.keys() & query})
    if "run_id" in query:
        found = found.filter(run_id=ids.run_key(agent.id, query["run_id"]))
    if "user_id" in query:
        found = found.filter(channel=Channel.PUSH, recipient=query["user_id"])
    if "to" in query:
        found = found.filter(channel=Channel.SMS, recipient__in=phones.spellings(_number(query["to"])))
    return found


def _number(typed: str) -> str:
    # A plus that was not escaped in the query string arrives as a space.
    restored = f"+{typed[1:]}" if typed[:1] == " " and typed[1:2].isdigit() else typed
    try:
        return phones.identify(restored, settings.SMSGUARD_DEFAULT_REGION)
    except phones.BadNumber as error:
        raise Invalid("to", f"to: {error}") from None


def run(agent: Agent, run_id: str) -> dict[str, Any]:
    found = Run.objects.filter(id=ids.run_key(agent.id, run_id.strip())).first()
    if found is None:
        raise NotFound("This agent has no run with that id; a run begins with its first message.")
    in_usd = Q(currency="USD")
    rows = found.messages.values("state").annotate(
        count=Count("id"),
        cost=Sum("cost_micros", filter=in_usd, default=0),
        unpriced=Count("id", filter=Q(state__in=WENT_OUT, channel=Channel.SMS) & ~in_usd),
    )
    return answers.RunSerializer.of(
        run=found,
        states={row["state"]: row["count"] for row in rows},
        cost_usd=sum(row["cost"] for row in rows),
        unpriced=sum(row["unpriced"] for row in rows),
    )
