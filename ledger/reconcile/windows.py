"""Where a bill of "the last 30 days" may begin. The provider does not say, so each reading is tested apart."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings

from ledger.providers.reads import CLOCK_SKEW

DAY = timedelta(days=1)


class Window(NamedTuple):
    name: str
    # Its edge lies somewhere between these two.
    earliest: datetime
    latest: datetime


def bill_lag() -> timedelta:
    return timedelta(seconds=settings.SMSGUARD_BILL_LAG)


def possible_windows(days: int, asked_at: datetime, answered_at: datetime) -> list[Window]:
    """Return every window that the bill may have. One that runs behind may be an old snapshot, with an older edge."""
    taken_from, span = asked_at - bill_lag(), days * DAY
    windows = [Window("rolling", taken_from - span, answered_at - span)]
    midnight = (taken_from - CLOCK_SKEW).replace(hour=0, minute=0, second=0, microsecond=0)
    # Around midnight, the provider's today may be either of two days.
    while midnight <= answered_at + CLOCK_SKEW:
        for name, edge in (("calendar", midnight - span + DAY), ("calendar+1", midnight - span)):
            windows.append(Window(name, edge - CLOCK_SKEW, edge + CLOCK_SKEW))
        midnight += DAY
    return windows


def describe(name: str, days: int) -> str:
    return {
        "rolling": f"the last {days} × 24 hours",
        "calendar": f"today and the {days - 1} UTC days before",
        "calendar+1": f"today and the {days} UTC days before",
    }[name]
