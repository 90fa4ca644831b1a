"""The queues that due messages wait in."""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from ledger.core import store
from ledger.states import Channel


class Lane(NamedTuple):
    """A queue of messages that wait, or go, for the same reasons."""

    agent_id: int
    sandbox: bool
    channel: str
    urgent: bool


_KINDS = " UNION ALL ".join(
    f"SELECT '{channel}' AS channel, {urgent} AS urgent" for channel in Channel for urgent in (True, False)
)
# One index probe a lane, however long the backlog of a paused agent or a broken provider is.
_WITH_WORK = f"""
    SELECT a.id, a.sandbox, l.channel, l.urgent FROM ledger_agent a, ({_KINDS}) l
    WHERE a.paused_at IS NULL
        AND NOT EXISTS (SELECT 1 FROM ledger_installation WHERE paused_at IS NOT NULL)
        AND (SELECT due_at FROM ledger_message m
             WHERE m.agent_id = a.id AND m.channel = l.channel AND m.urgent = l.urgent AND due_at IS NOT NULL
             ORDER BY due_at LIMIT 1) <= %s"""
_DUE = """
    SELECT id FROM ledger_message WHERE agent_id = %s AND channel = %s AND urgent = %s AND due_at <= %s
    ORDER BY due_at LIMIT %s"""


def with_work(now: datetime) -> list[Lane]:
    database = store.connect()
    return [Lane(*row) for row in database.query(_WITH_WORK, [database.moment(now)])]


def due(lane: Lane, now: datetime, limit: int) -> list[UUID]:
    database = store.connect()
    rows = database.query(_DUE, [lane.agent_id, lane.channel, bool(lane.urgent), database.moment(now), limit])
    return [UUID(str(message_id)) for (message_id,) in rows]
