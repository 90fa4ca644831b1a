"""Reads an agent's feed, in the form that both `GET /v1/events` and webhooks give."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from ledger.feed import cursors
from ledger.models import FeedEntry, Message, Reply
from ledger.states import Channel, State

type Json = dict[str, Any]

MESSAGE_PREFIX = "message."
# A message that is being sent is heard of as queued.
HEARD_STATES = [state for state in State.values if state != State.SENDING]
_MESSAGE_FIELDS = ("id", "run__name", "step_id", "purpose", "channel", "recipient", "metadata", "in_reply_to")
_REPLY_FIELDS = ("id", "sequence", "public_id", "number", "to", "text", "received_at", "message_id")


class Page(NamedTuple):
    results: list[Json]
    next_cursor: str


def page(agent_id: int, after: str | None, limit: int, *, latest: int) -> Page:
    """Return the events after a cursor, oldest first. Raises CursorTooOld if the first of them is gone.

    `latest` is the number of the agent's last entry, read beforehand, so all entries up to it have been committed.
    """
    start = cursors.before_oldest(agent_id, latest) if after is None else cursors.read(after, agent_id, latest)
    if start.sequence >= latest:
        return Page([], start.cursor)
    entries = list(cursors.entries(agent_id).filter(sequence__gt=start.sequence, sequence__lte=start.sequence + limit))
    if not entries or entries[0].sequence != start.sequence + 1:
        raise cursors.CursorTooOld
    return Page(render(entries), cursors.event_id(entries[-1]))


def render(entries: Sequence[FeedEntry]) -> list[Json]:
    """Turn entries into events. Their data is read from the messages and replies now, so it follows erasure."""
    message_ids = {entry.message_id for entry in entries if entry.message_id}
    found = Message.objects.filter(id__in=message_ids).values(*_MESSAGE_FIELDS, "predecessor_id")
    messages = {message["id"]: message for message in found}
    reply_ids = [entry.reply_id for entry in entries if entry.reply_id]
    replies = {reply["id"]: reply for reply in reply_rows(Reply.objects.filter(id__in=reply_ids))}

    def data(entry: FeedEntry) -> Json:
        if entry.reply_id:
            return of_reply(replies[entry.reply_id])
        describe = _of_opt_out if entry.type == FeedEntry.OPTED_OUT else _of_message
        return describe(entry, messages[entry.message_id])

    return [
        {"id": cursors.event_id(entry), "type": entry.type, "timestamp": _moment(entry.at), "data": data(entry)}
        for entry in entries
    ]


def reply_rows(replies: QuerySet[Reply]) -> QuerySet[Reply, Json]:
    """Select what `of_reply` needs."""
    rows: QuerySet[Reply, Json] = replies.values(*_REPLY_FIELDS, "message__run__name", "message__metadata")
    return rows


def of_reply(reply: Json) -> Json:
    return {
        "id": _id_or_none(reply["public_id"]),
        "from": reply["number"] or None,
        "to": reply["to"] or None,
        "text": reply["text"] or None,
        "received_at": _moment(reply["received_at"]),
        "run_id": reply["message__run__name"],
        "in_reply_to": _id_or_none(reply["message_id"]),
        "metadata": reply["message__metadata"],
    }


def _of_message(entry: FeedEntry, message: Json) -> Json:
    return {
        "id": str(message["id"]),
        "state": entry.type.removeprefix(MESSAGE_PREFIX),
        "code": entry.code or None,
        "channel": message["channel"],
        "to" if message["channel"] == Channel.SMS else "user_id": message["recipient"] or None,
        "run_id": message["run__name"],
        "step_id": message["step_id"] or None,
        "purpose": message["purpose"],
        "metadata": message["metadata"],
        "in_reply_to": _id_or_none(message["in_reply_to"]),
        "in_place_of": _id_or_none(message["predecessor_id"]),
    }


def _of_opt_out(entry: FeedEntry, latest_text: Json) -> Json:
    return {
        "to": latest_text["recipient"] or None,
        "source": entry.code or None,
        "last_message": str(latest_text["id"]),
        "run_id": latest_text["run__name"],
        "metadata": latest_text["metadata"],
    }


def _id_or_none(key: UUID | None) -> str | None:
    return str(key) if key else None


def _moment(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
