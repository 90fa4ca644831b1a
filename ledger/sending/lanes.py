"""The queues in which messages wait to be sent. An agent has two for each channel: urgent messages, and the rest."""

from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

from django.db import connection
from django.utils import timezone

from ledger.core import store
from ledger.states import Channel

# A lane with fewer due messages than this is short. No more than this are counted.
LONG = 5

_KINDS = " UNION ALL ".join(
    f"SELECT '{channel}' AS channel, {urgent} AS urgent" for channel in Channel for urgent in (True, False)
)
_DUE_IN_LANE = """
    SELECT due_at FROM ledger_message
    WHERE agent_id = lanes.agent_id AND channel = lanes.channel AND urgent = lanes.urgent AND due_at <= %(now)s
    ORDER BY due_at"""
# Skips through the index from one agent to the next, so that the cost depends neither on how long the backlog is nor
# on how many agents have none. Only that index gives this order.
_FIRST_AGENT = "ORDER BY agent_id, channel, urgent, due_at LIMIT 1"
_HEADS = f"""
    WITH RECURSIVE agents (id) AS (
        SELECT (SELECT agent_id FROM ledger_message WHERE due_at IS NOT NULL {_FIRST_AGENT})
        UNION ALL
        SELECT (SELECT agent_id FROM ledger_message WHERE due_at IS NOT NULL AND agent_id > agents.id {_FIRST_AGENT})
        FROM agents WHERE id IS NOT NULL),
    lanes AS (SELECT id AS agent_id, channel, urgent FROM agents, ({_KINDS}) kinds WHERE id IS NOT NULL),
    heads AS (SELECT *, ({_DUE_IN_LANE} LIMIT 1) AS since FROM lanes)
    SELECT agent_id, channel, urgent, since, (SELECT count(*) FROM ({_DUE_IN_LANE} LIMIT {LONG}) counted)
    FROM heads lanes WHERE since IS NOT NULL"""
_DUE = """
    SELECT id FROM ledger_message WHERE agent_id = %s AND channel = %s AND urgent = %s AND due_at <= %s
    ORDER BY due_at LIMIT %s"""


class Lane(NamedTuple):
    agent_id: int
    channel: str
    urgent: bool


class Head(NamedTuple):
    """The front of a lane."""

    due_at: datetime
    # How many of its messages are due, up to LONG.
    length: int


def with_work(now: datetime) -> dict[Lane, Head]:
    """Find the lanes that have a message due. One that is scheduled, or waits for a retry, is not due yet."""
    with connection.cursor() as cursor:
        cursor.execute(_HEADS, {"now": connection.ops.adapt_datetimefield_value(now)})
        rows = cursor.fetchall()
    return {Lane(agent_id, channel, bool(urgent)): Head(_aware(at), n) for agent_id, channel, urgent, at, n in rows}


def _aware(stored: datetime | str) -> datetime:
    moment = datetime.fromisoformat(stored) if isinstance(stored, str) else stored
    return timezone.make_aware(moment, UTC) if timezone.is_naive(moment) else moment


def due(lane: Lane, now: datetime, limit: int) -> list[UUID]:
    """Return the ids of the lane's due messages, oldest first."""
    database = store.connect()
    return [UUID(str(message_id)) for (message_id,) in database.query(_DUE, [*lane, database.moment(now), limit])]
