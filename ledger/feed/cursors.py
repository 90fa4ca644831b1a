"""How an event is named, and how a follower says where it has got to."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.db.models import QuerySet

from ledger.errors import Invalid, LedgerError
from ledger.models import FeedEntry

# In place of a cursor: skip everything that has happened so far.
NOW = "now"
# An event's id is also the cursor that follows it: its agent, its number and, unless the event is gone, its time.
_CURSOR = re.compile(r"evt_([0-9]{1,18})_([0-9]{1,18})(?:_([0-9a-f]{1,11}))?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


class Place(NamedTuple):
    """How far a follower has read: the number of the last entry, and the cursor that says so."""

    sequence: int
    cursor: str


class CursorTooOld(LedgerError):
    def __init__(self) -> None:
        super().__init__(
            "Some events after this cursor are older than SMSGUARD_RETENTION, and have been deleted. "
            "Leave out `after` to start from the oldest event that is kept."
        )


def entries(agent_id: int) -> QuerySet[FeedEntry]:
    return FeedEntry.objects.filter(agent_id=agent_id).order_by("sequence")


def event_id(entry: FeedEntry) -> str:
    """Name an event for good. Its time keeps the name unique across installations, and after a restored backup."""
    return f"evt_{entry.agent_id}_{entry.sequence}_{(entry.at - _EPOCH) // _MILLISECOND:x}"


def after_sequence(agent_id: int, sequence: int) -> Place:
    entry = entries(agent_id).filter(sequence=sequence).first()
    return Place(sequence, event_id(entry) if entry else f"evt_{agent_id}_{sequence}")


def before_oldest(agent_id: int, latest: int) -> Place:
    oldest = entries(agent_id).values_list("sequence", flat=True).first()
    return after_sequence(agent_id, latest if oldest is None else oldest - 1)


def read(cursor: str, agent_id: int, latest: int) -> Place:
    """Return the place that a cursor stands for, in a feed whose last entry is `latest`."""
    if cursor == NOW:
        return after_sequence(agent_id, latest)
    match = _CURSOR.fullmatch(cursor)
    if not match or int(match[1]) != agent_id:
        raise Invalid("after", "after is not one of this agent's cursors. Give the `next_cursor` of an earlier answer.")
    given = Place(int(match[2]), cursor)
    if match[3]:
        return _last_seen(given, int(match[3], 16), agent_id, latest)
    if given.sequence > latest:
        raise Invalid("after", "after is past the end of this agent's feed. Leave it out to start from the beginning.")
    return given


def _last_seen(given: Place, milliseconds: int, agent_id: int, latest: int) -> Place:
    """Step back over entries that are newer than the cursor's own.

    A restored ledger gives its lost entries' numbers to new ones, which the follower has not seen.
    """
    seen = entries(agent_id).filter(sequence__lte=given.sequence, at__lt=_EPOCH + (milliseconds + 1) * _MILLISECOND)
    entry = seen.last()
    if entry:
        return Place(entry.sequence, event_id(entry))
    # Nothing that the follower saw is left. If retention has taken more than that, its place must show the gap.
    start = before_oldest(agent_id, latest)
    return given if given.sequence <= start.sequence else start
