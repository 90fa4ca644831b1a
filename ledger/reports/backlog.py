"""How far behind the sending is."""

from datetime import datetime

from ledger.models import Agent
from ledger.sending import lanes


def oldest_due(now: datetime) -> dict[Agent, datetime]:
    """Return, for each agent that has a message due, since when. One that waits for its time is not due yet."""
    since: dict[int, datetime] = {}
    for lane, head in lanes.with_work(now).items():
        since[lane.agent_id] = min(head.due_at, since.get(lane.agent_id, now))
    return {agent: since[agent_id] for agent_id, agent in Agent.objects.in_bulk(since).items()}
