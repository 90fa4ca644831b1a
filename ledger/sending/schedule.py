"""Turns the time that a caller asked for into an instant."""

from collections.abc import Sequence
from datetime import MAXYEAR, UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from ledger.errors import Invalid

RECIPIENTS_ZONE = "recipient"
FURTHEST_AHEAD = timedelta(days=35)
# A time this recent sends now. An older one is more likely a wrong date or zone.
FURTHEST_BEHIND = timedelta(minutes=10)


def instant(send_at: datetime, time_zone: str, recipients_zones: Sequence[str]) -> datetime:
    """Return the instant in UTC. A local time that comes twice, as clocks go back, means the first."""
    if not time_zone and send_at.tzinfo is None:
        raise Invalid("send_at", "send_at needs an offset, such as Z or +02:00, or else a time_zone.")
    if not 1 < send_at.year < MAXYEAR:
        raise Invalid("send_at", f"send_at is in the year {send_at.year}; check the date.")
    if not time_zone:
        return send_at.astimezone(UTC)
    zones = recipients_zones if time_zone == RECIPIENTS_ZONE else [time_zone]
    instants = {_in_zone(send_at, zone) for zone in zones}
    if len(instants) == 1:
        return instants.pop()
    cause = f"could be in any of {', '.join(zones[:5])}" if zones else "has no known time zone"
    raise Invalid("time_zone", f"This recipient {cause}. Give time_zone as an IANA name, such as Europe/London.")


def check_range(moment: datetime, now: datetime) -> None:
    said = f"It means {moment:%Y-%m-%d %H:%M} UTC, and it is now {now:%Y-%m-%d %H:%M}."
    if moment < now - FURTHEST_BEHIND:
        raise Invalid("send_at", f"send_at is in the past. {said} Leave it out to send at once.")
    if moment > now + FURTHEST_AHEAD:
        raise Invalid("send_at", f"send_at is more than {FURTHEST_AHEAD.days} days ahead. {said}")


def _in_zone(send_at: datetime, name: str) -> datetime:
    try:
        zone = ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise Invalid("time_zone", 'time_zone must be an IANA name, such as Europe/London, or "recipient".') from None
    moment = (send_at if send_at.tzinfo else send_at.replace(tzinfo=zone)).astimezone(UTC)
    if moment.astimezone(zone).replace(tzinfo=None) == send_at.replace(tzinfo=None):
        return moment
    if send_at.tzinfo:
        raise Invalid("send_at", f"send_at has an offset that {name} does not have then. Give only one of the two.")
    raise Invalid("send_at", f"{send_at:%Y-%m-%d %H:%M} does not exist in {name}, where the clocks go forward then.")
