"""Compares the ledger with a bill that gives nothing but totals."""

from datetime import datetime

from django.utils import timezone

from ledger.models import Attempt, Reconciliation
from ledger.providers.base import Provider
from ledger.providers.reads import ReadsReceipts, ReadsUsage
from ledger.reconcile import call_groups, discrepancies, known_gap, look_ups, totals_wording
from ledger.reconcile.expected import Expected
from ledger.reconcile.fit import SOME_OTHER_CALLS, Fit, could_hide, countings, fit
from ledger.reconcile.pace import Pace
from ledger.reconcile.verdict import Gap
from ledger.reconcile.windows import bill_lag, possible_windows


def compare(provider: ReadsUsage, report: Reconciliation, pace: Pace) -> Gap | None:
    """Fill in the report, and return the gap in the totals if no reading of the bill fits."""
    asked_at = timezone.now()
    usage = provider.usage()
    answered_at, billed_by = timezone.now(), asked_at - bill_lag()
    windows = possible_windows(usage.days, asked_at, answered_at)
    report.since = min(window.earliest for window in windows)
    checked = _name_missing(provider, report, billed_by, pace)
    groups = list(call_groups.read(report.provider, windows, billed_by, answered_at))
    expectations = [Expected(window, groups, billed_by, answered_at) for window in windows]

    price = expectations[0].cheapest or (usage.cost_micros or 0) // (usage.calls or 1) or 1
    readings = [(fit(usage, e, counting), e) for e in expectations for counting in countings(usage, e)]
    readings.sort(key=lambda reading: _distance(reading[0], price))
    closest = readings[0][0]
    report.billed, report.cost_micros, report.currency = usage.calls, usage.cost_micros, usage.currency
    report.expected_low, report.expected_high = closest.calls_low, closest.calls_high
    report.extra, report.missing = max(closest.calls_gap, 0), max(-closest.calls_gap, 0)
    report.could_hide = max((could_hide(usage, expected) for one, expected in readings if one.fits), default=0)
    report.readings = [one._asdict() for one, _ in readings]
    report.notes = list(totals_wording.notes(usage, readings, report.could_hide, checked))
    report.evidence = totals_wording.evidence(usage, readings)
    if closest.fits:
        report.summary = totals_wording.agreement(usage, closest, report.could_hide)
        return None
    announced = known_gap.announcement(report, usage, expectations)
    report.explanation = known_gap.explanation(announced) if announced else None
    return Gap(totals_wording.gap(usage, closest), explained=bool(report.explanation), announced=bool(announced))


def _name_missing(provider: ReadsUsage, report: Reconciliation, billed_by: datetime, pace: Pace) -> look_ups.LookUps:
    """Record the ids that the provider denies knowing, so that none can cancel out an outside send."""
    attempts = call_groups.reached(report.provider).filter(started_at__gte=report.since)
    checked = look_ups.LookUps(0, 0)
    if isinstance(provider, Provider) and isinstance(provider, ReadsReceipts):
        checked = look_ups.confirm(provider, attempts, billed_by, pace)
    # The ids are read to the end first: SQLite cannot begin a write while an older read is open.
    for ids in discrepancies.batches(list(attempts.filter(missing_at__isnull=False).values_list("id", flat=True))):
        disowned = Attempt.objects.filter(id__in=ids).select_related("message")
        discrepancies.record(report, [discrepancies.missing(one, one.provider_message_id) for one in disowned])
    return checked


def _distance(one: Fit, price: int) -> tuple[bool, bool, float]:
    """Order readings. Where none fits, the closest is one on which calls and cost tell the same story."""
    by_cost = one.cost_gap / price
    disagreement = abs(one.calls_gap - by_cost) if by_cost else 0
    return not one.fits, one.counting == SOME_OTHER_CALLS, abs(one.calls_gap) + abs(by_cost) + 2 * disagreement
