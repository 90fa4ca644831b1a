"""An agent's view of its own messages and runs, for REST and MCP alike."""

import time
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery, Sum
from django.utils import timezone
from rest_framework.exceptions import NotFound

from api import answers
from api.standing import Lookup
from ledger import ids
from ledger.actions import pause
from ledger.errors import Invalid
from ledger.feed import waiting
from ledger.models import Agent, ApiKey, Device, Message, Run
from ledger.states import WENT_OUT, Channel, State, Succession
from ledger.values import phones

PAGE = 50


def message(agent: Agent, message_id: str) -> Message:
    """Return the agent's message or, if an approver edited it, the version that took its place."""
    try:
        found = Message.objects.select_related("run", "agent").get(id=UUID(message_id.strip()), agent=agent)
    except ValueError, Message.DoesNotExist:
        raise NotFound("This agent has no message with that id. Use `id`, not the provider's `message_id`.") from None
    return after_edits(found)


def after_edits(found: Message) -> Message:
    while found.successor and found.successor.succession == Succession.EDIT:
        found = found.successor
    return found


def detail(key: ApiKey, message_id: str, *, wait: float = 0) -> dict[str, Any]:
    """Wait, for at most `wait` seconds, while the message is held, queued or sending."""
    deadline = time.monotonic() + wait
    found = message(key.agent, message_id)
    # An edit ends one message's wait and begins that of the next.
    while (seconds := _worth_waiting(found, deadline)) > 0:
        waiting.until_settled(key, found.id, seconds)
        waited_for, found = found, message(key.agent, message_id)
        if found.id == waited_for.id:
            break
    return answers.MessageDetailSerializer.of(look_up(found))


def _worth_waiting(found: Message, deadline: float) -> float:
    if found.state not in waiting.UNSETTLED:
        return 0
    left = deadline - time.monotonic()
    return left if found.state == State.SENDING else min(left, (found.expires_at - timezone.now()).total_seconds())


def look_up(found: Message, *, obstacle: str = "") -> Lookup:
    device_name = Subquery(Device.objects.filter(id=OuterRef("target")).values("device_id"))
    attempts = list(found.attempts.annotate(device_name=device_name).order_by("number"))
    return Lookup(found, found.run, pause.is_paused(found.agent), attempts=attempts, obstacle=obstacle)


def page(agent: Agent, query: dict[str, Any]) -> dict[str, Any]:
    """Return messages, newest first. `query` is as MessageQuerySerializer gives it."""
    size = query.get("limit", PAGE)
    found = list(
        _matching(agent, query).order_by("-id").select_related("run").prefetch_related("successor")[: size + 1]
    )
    paused = pause.is_paused(agent)
    return answers.MessagePageSerializer.of(
        results=[Lookup(message, message.run, paused) for message in found[:size]],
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


def run(agent: Agent, run_id: str) -> Run:
    found = Run.objects.filter(id=ids.run_key(agent.id, run_id.strip())).first()
    if found is None:
        raise NotFound("This agent has no run with that id; a run begins with its first message.")
    return found


def totals(run: Run) -> dict[str, Any]:
    """Return what RunSerializer shows."""
    in_usd = Q(currency="USD")
    rows = run.messages.values("state").annotate(
        count=Count("id"),
        cost=Sum("cost_micros", filter=in_usd, default=0),
        unpriced=Count("id", filter=Q(state__in=WENT_OUT, channel=Channel.SMS) & ~in_usd),
    )
    return {
        "run": run,
        "states": {row["state"]: row["count"] for row in rows},
        "cost_usd": sum(row["cost"] for row in rows),
        "unpriced": sum(row["unpriced"] for row in rows),
    }
