"""How an event is named, and how a follower says where it has got to."""

import re

from ledger.errors import Invalid, LedgerError
from ledger.models import FeedEntry

# In place of a cursor: skip everything that has happened so far.
NOW = "now"
# An event's id is also the cursor that follows it.
_CURSOR = re.compile(r"evt_([0-9]{1,18})_([0-9]{1,18})(_[0-9a-f]{1,16})?")


class CursorTooOld(LedgerError):
    def __init__(self) -> None:
        super().__init__(
            "Some events after this cursor are older than SMSGUARD_RETENTION, and have been deleted. "
            "Leave out `after` to start from the oldest event that is kept."
        )


def after_sequence(agent_id: int, sequence: int) -> str:
    return f"evt_{agent_id}_{sequence}"


def event_id(entry: FeedEntry) -> str:
    """Name an event for good. Its time keeps the name unique across installations, and after a restored backup."""
    return f"{after_sequence(entry.agent_id, entry.sequence)}_{int(entry.at.timestamp() * 1000):x}"


def read(cursor: str, agent_id: int, latest: int) -> int:
    """Return the sequence number that a cursor stands for, in a feed whose last entry is `latest`."""
    if cursor == NOW:
        return latest
    match = _CURSOR.fullmatch(cursor)
    if not match or int(match[1]) != agent_id:
        raise Invalid("after", "after is not one of this agent's cursors. Give the `next_cursor` of an earlier answer.")
    if int(match[2]) > latest:
        raise Invalid("after", "after is past the end of this agent's feed. Leave it out to start from the beginning.")
    return int(match[2])
