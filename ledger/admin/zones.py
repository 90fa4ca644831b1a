"""The time zone in which a reader sees times. console.js keeps it in a cookie."""

from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.http import HttpRequest

COOKIE = "smsguard_zone"


def of_reader(request: HttpRequest) -> ZoneInfo:
    """Return the zone that the reader's browser named, or UTC."""
    name = request.COOKIES.get(COOKIE, "")
    return ZoneInfo(name if name in _known() else "UTC")


@cache
def _known() -> set[str]:
    return available_timezones()
