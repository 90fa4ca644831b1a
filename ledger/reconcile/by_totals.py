"""Compares the ledger with a bill that gives nothing but totals."""

from datetime import datetime
from functools import partial

from django.utils import timezone

from ledger.models import Attempt, Reconciliation
from ledger.providers.base import Provider
from ledger.providers.reads import ReadsReceipts, ReadsUsage, Usage
from ledger.reconcile import discrepancies, history, look_ups, lots, totals_wording
from ledger.reconcile.expected import Expected, expect
from ledger.reconcile.fit import Counting, Fit, Known, try_readings, usual_price
from ledger.reconcile.pace import Pace
from ledger.reconcile.verdict import Gap
from ledger.reconcile.windows import bill_lag, possible_windows


def compare(provider: ReadsUsage, report: Reconciliation, pace: Pace) -> Gap | None:
    """Fill in the report, and give the gap in the totals if there is one."""
    asked_at = timezone.now()
    usage = provider.usage()
    answered_at, billed_by = timezone.now(), asked_at - bill_lag()
    windows = possible_windows(usage.days, asked_at, answered_at)
    report.since = min(window.earliest for window in windows)
    checked = _name_missing(provider, report, billed_by, pace)
    expectations = expect(windows, lots.read(report.provider, windows, billed_by, answered_at), billed_by, answered_at)

    past = history.History(report.provider, report.created_at, usage.days)
    fits = [fit._replace(ruled_out=fit.name in past.ruled_out) for fit in try_readings(usage, expectations)]
    fits.sort(key=partial(_rank, past.unlikely, _price(usage, expectations[0])))
    expected = _expectation_behind(fits[0], usage, expectations)
    _fill_in(report, usage, fits)
    report.notes = totals_wording.notes(usage, expected, fits, checked)
    report.evidence = totals_wording.evidence(usage, expectations, fits)
    if fits[0].fits and not fits[0].ruled_out:
        report.summary = totals_wording.agreement(usage, fits[0])
        return None
    explained = _headroom(usage, expectations, past.ruled_out, past.explained())
    announced = _headroom(usage, expectations, past.ruled_out, past.announced())
    if explained is not None:
        report.notes.append(totals_wording.explanation(explained))
    return Gap(totals_wording.gap(usage, fits), explained=explained is not None, announced=announced is not None)


def _name_missing(provider: ReadsUsage, report: Reconciliation, billed_by: datetime, pace: Pace) -> look_ups.LookUps:
    attempts = lots.reached(report.provider).filter(started_at__gte=report.since)
    checked = look_ups.LookUps(0, 0)
    if isinstance(provider, Provider) and isinstance(provider, ReadsReceipts):
        checked = look_ups.confirm(provider, attempts, billed_by, pace)
    # The ids are read to the end first: SQLite cannot begin a write while an older read is open.
    for ids in discrepancies.batches(list(attempts.filter(missing_at__isnull=False).values_list("id", flat=True))):
        disowned = Attempt.objects.filter(id__in=ids).select_related("message")
        discrepancies.record(report, [discrepancies.missing(one, one.provider_message_id) for one in disowned])
    return checked


def _price(usage: Usage, expected: Expected) -> float:
    return usual_price(expected) or (usage.cost_micros or 0) / (usage.calls or 1) or 1


def _rank(unlikely: set[str], price: float, fit: Fit) -> tuple[bool, bool, bool, bool, float]:
    """Best first. Where none fits, the best is the nearest one on which calls and cost tell the same story."""
    by_cost = fit.cost_gap / price
    distance = abs(fit.calls_gap) + abs(by_cost) + 2 * abs(fit.calls_gap - by_cost) * bool(by_cost)
    return fit.ruled_out, not fit.fits, fit.counting == Counting.SOME, fit.name in unlikely, distance


def _expectation_behind(best: Fit, usage: Usage, expectations: list[Expected]) -> Expected:
    return next(e for e in expectations if best._replace(ruled_out=False) in try_readings(usage, [e]))


def _fill_in(report: Reconciliation, usage: Usage, fits: list[Fit]) -> None:
    best = fits[0]
    report.billed, report.cost_micros, report.currency = usage.calls, usage.cost_micros, usage.currency
    report.expected_low, report.expected_high = best.calls_low, best.calls_high
    report.extra, report.missing = max(best.calls_gap, 0), max(-best.calls_gap, 0)
    report.could_hide = max((fit.could_hide for fit in fits if fit.fits and not fit.ruled_out), default=0)
    report.readings = history.stored(fits)


def _headroom(usage: Usage, expectations: list[Expected], ruled_out: set[str], limits: list[Known]) -> int | None:
    """How many more calls a known gap could hold. None if the bill is outside it under every reading."""
    spare = [
        min(fit.calls_high for fit in reading) - usage.calls
        for reading in zip(*(try_readings(usage, expectations, known) for known in limits), strict=True)
        # Only an exact cost vouches for the loosest reading, and a known gap has none.
        if all(fit.fits and fit.name not in ruled_out and fit.counting != Counting.SOME for fit in reading)
    ]
    return max(spare, default=None)
