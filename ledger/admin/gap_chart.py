"""Each provider's recent reports, as bars above and below a line of no gap."""

from datetime import date
from typing import NamedTuple

from django.utils import timezone

from ledger.models import Reconciliation
from ledger.reconcile.windows import DAY

DAYS = 45


class Bar(NamedTuple):
    day: date
    # The day's last report that could compare, or else its last failure.
    report: Reconciliation | None
    # Percentages of the tallest bar.
    extra: int = 0
    missing: int = 0


class GapChart(NamedTuple):
    bars: list[Bar]
    tallest: int


def of(provider: str) -> GapChart:
    first = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0) - (DAYS - 1) * DAY
    reports = Reconciliation.objects.filter(provider=provider, created_at__gte=first).defer("readings", "notes")
    by_day: dict[date, Reconciliation] = {}
    for report in reports.order_by("created_at").iterator():
        shown = by_day.get(report.created_at.date())
        if report.billed is not None or shown is None or shown.billed is None:
            by_day[report.created_at.date()] = report
    tallest = max((max(report.extra or 0, report.missing or 0) for report in by_day.values()), default=0)
    days = [(first + offset * DAY).date() for offset in range(DAYS)]
    return GapChart([_bar(day, by_day.get(day), tallest) for day in days], tallest)


def _bar(day: date, report: Reconciliation | None, tallest: int) -> Bar:
    if not (report and tallest):
        return Bar(day, report)
    return Bar(day, report, 100 * (report.extra or 0) // tallest, 100 * (report.missing or 0) // tallest)
