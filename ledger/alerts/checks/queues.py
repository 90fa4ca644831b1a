"""Checks on what waits for a person. Each agent has its own alerts, so that none can delay another's."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Max, QuerySet

from ledger.alerts.trouble import Trouble, commonest, inbox_of, list_of, span
from ledger.models import Agent, Message, PossibleOptOut
from ledger.reports import waiting
from ledger.states import State
from ledger.values.plurals import counted

# A reminder comes this long before a hold expires, or halfway through a shorter wait.
LONGEST_WARNING = timedelta(hours=1)

_TO_REVIEW = {
    State.DEAD: ("in the dead letters", "Fix the cause, then replay."),
    State.UNKNOWN: ("with an unknown outcome", "Each may have gone out, so none is sent again unless you say so."),
    State.EXPIRED: ("expired unsent", "Resend any that still matter."),
}


class _Share(NamedTuple):
    """One agent's messages in a queue."""

    agent: Agent
    codes: Counter[str]
    latest_at: datetime


def held(now: datetime) -> Iterator[Trouble]:
    """Find held messages. Urgent ones have an alert of their own, which no rate limit delays."""
    for urgent in (True, False):
        for agent, codes, latest_at in _shares(Message.objects.filter(state=State.HELD, urgent=urgent)):
            title = f"{counted(codes.total(), 'urgent message' if urgent else 'message')} waiting for approval"
            detail = f"Why: {commonest(codes)}. Nothing is sent until a person decides."
            trouble = Trouble(title, detail, inbox_of(agent), latest_at, agent)
            yield trouble._replace(subject="urgent", longest_quiet=timedelta(0)) if urgent else trouble


def expiring(now: datetime) -> Iterator[Trouble]:
    """Find held messages that will soon expire."""
    soon = Message.objects.filter(state=State.HELD, expires_at__gt=now, expires_at__lte=now + LONGEST_WARNING)
    by_agent: dict[int, list[tuple[datetime, timedelta]]] = defaultdict(list)
    for agent_id, held_at, expires_at in soon.values_list("agent_id", "changed_at", "expires_at"):
        warning = min((expires_at - held_at) / 2, LONGEST_WARNING)
        if expires_at - warning <= now:
            by_agent[agent_id].append((expires_at, warning))
    for agent in Agent.objects.in_bulk(by_agent).values():
        holds = by_agent[agent.id]
        first_expiry = min(expires_at for expires_at, _ in holds)
        yield Trouble(
            f"{counted(len(holds), 'held message')} will soon expire",
            f"The first expires in {span(first_expiry - now)}. It is never sent unless a person approves it by then.",
            inbox_of(agent),
            max(expires_at - warning for expires_at, warning in holds),
            agent,
            # So every message is mentioned while at least half of its warning is left.
            longest_quiet=min(warning for _, warning in holds) / 2,
        )


def possible_opt_outs(now: datetime) -> Iterator[Trouble]:
    for sandbox, count, latest_at in PossibleOptOut.objects.values_list("sandbox").annotate(
        Count("id"), Max("created_at")
    ):
        title = f"{counted(count, 'possible opt-out')} to confirm or clear"
        detail = "Texts to these people are held until someone decides."
        yield Trouble(title, detail, "/admin/ledger/optout/possible/", latest_at, sandbox=sandbox)


def to_review(state: State, now: datetime) -> Iterator[Trouble]:
    what, advice = _TO_REVIEW[state]
    for agent, codes, latest_at in _shares(waiting.to_review(state)):
        title = f"{counted(codes.total(), 'message')} {what}"
        yield Trouble(title, f"Why: {commonest(codes)}. {advice}", list_of(state, agent), latest_at, agent)


def _shares(messages: QuerySet[Message]) -> list[_Share]:
    codes: dict[int, Counter[str]] = defaultdict(Counter)
    latest: dict[int, datetime] = {}
    groups = messages.values_list("agent_id", "code").annotate(total=Count("*"), latest=Max("changed_at"))
    for agent_id, code, total, latest_at in groups.order_by("latest"):
        codes[agent_id][code] = total
        latest[agent_id] = latest_at
    return [_Share(agent, codes[agent.id], latest[agent.id]) for agent in Agent.objects.in_bulk(codes).values()]
