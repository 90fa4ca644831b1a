"""When a message may next be sent, given the hours in which its recipient is not to be disturbed."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

_HORIZON = timedelta(hours=48)
_DAY = timedelta(days=1)


def next_allowed(now: datetime, zones: Sequence[str], start: time, end: time) -> datetime | None:
    """The first instant from `now` that is outside quiet hours in every zone; None if not within 48 hours.

    Quiet hours include `start` and exclude `end`, on the wall clock. Equal times mean no quiet hours.
    """
    clocks = [ZoneInfo(zone) for zone in zones]
    instant = now.astimezone(UTC)
    limit = instant + _HORIZON
    while instant <= limit:
        quiet = [clock for clock in clocks if _is_quiet(instant.astimezone(clock).time(), start, end)]
        if not quiet:
            return instant
        instant = max(_next_change(instant, clock, end) for clock in quiet)
    return None


def _is_quiet(wall: time, start: time, end: time) -> bool:
    return start <= wall < end if start <= end else wall >= start or wall < end


def _next_change(instant: datetime, clock: ZoneInfo, end: time) -> datetime:
    """When this clock reaches `end` or is reset, whichever is first: a reset can end quiet hours too."""
    local = instant.astimezone(clock)
    wait = (datetime.combine(local.date(), end) - local.replace(tzinfo=None)) % _DAY

    def is_reset(timestamp: float) -> bool:
        return datetime.fromtimestamp(timestamp, clock).utcoffset() != local.utcoffset()

    ending = instant + wait
    if not is_reset(ending.timestamp()):
        return ending
    seconds = range(int(instant.timestamp()), int(ending.timestamp()) + 1)
    return datetime.fromtimestamp(seconds[bisect_left(seconds, True, key=is_reset)], UTC)
