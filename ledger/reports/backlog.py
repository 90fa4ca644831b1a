"""How far behind the sending is."""

from datetime import datetime

from django.db.models import OuterRef, Subquery

from ledger.models import Agent, Message
from ledger.states import Channel


def oldest_due(now: datetime) -> dict[Agent, datetime]:
    """Since when each agent has had a message due. One that waits for quiet hours or a retry is not due yet."""
    # One index probe a lane, however long the backlog is. SQLite would not use the index for a bare `NOT urgent`.
    lanes = {
        f"{channel}_{urgent}": Subquery(
            Message.objects.filter(agent=OuterRef("id"), channel=channel, urgent__in=[urgent], due_at__lte=now)
            .order_by("due_at")
            .values("due_at")[:1]
        )
        for channel in Channel.values
        for urgent in (True, False)
    }
    due = {agent: [getattr(agent, lane) for lane in lanes] for agent in Agent.objects.annotate(**lanes)}
    return {agent: min(filter(None, times)) for agent, times in due.items() if any(times)}
