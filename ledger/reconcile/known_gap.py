"""Decides whether a gap in a bill of totals is the one that was last announced, or has grown."""

from ledger.models import Event, Reconciliation
from ledger.providers.reads import Usage
from ledger.reconcile.expected import Expected
from ledger.reconcile.fit import NO_ROOM, SOME_OTHER_CALLS, Room, countings, fit, restored
from ledger.reconcile.windows import DAY, bill_lag


def announcement(report: Reconciliation, usage: Usage, expectations: list[Expected]) -> Reconciliation | None:
    """Return the report that announced this gap, if it is no larger than then, nor than in the last report."""
    # Whatever was sent before a report this old has left even the longest window.
    aged_out = report.created_at - (usage.days + 1) * DAY - bill_lag()
    earlier = Reconciliation.objects.filter(provider=report.provider, billed__isnull=False, created_at__gt=aged_out)
    first, last = earlier.filter(alerted=True).last(), earlier.last()
    if not (first and last):
        return None
    # Too wide a window would call a surplus a shortfall, and then take each new outside send for its ageing.
    closest = restored(first.readings)[0]
    over, under = max(closest.calls_gap, closest.cost_gap) > 0, min(closest.calls_gap, closest.cost_gap) < 0

    def is_within(known: Reconciliation, expected: Expected, counting: str) -> bool:
        # Around midnight, a report has the same reading for each of two days.
        rooms = [f.room for f in restored(known.readings) if (f.window, f.counting) == (expected.window.name, counting)]
        room = Room(*map(max, zip(NO_ROOM, *rooms, strict=True)))
        room = Room(room.calls_over * over, room.cost_over * over, room.calls_under * under, room.cost_under * under)
        return fit(usage, expected, counting, room, since=known.created_at - bill_lag()).fits

    for expected in expectations:
        for counting in countings(usage, expected).keys() - {SOME_OTHER_CALLS}:
            if is_within(first, expected, counting) and is_within(last, expected, counting):
                return first
    return None


def explanation(announced: Reconciliation) -> Event | None:
    """Return what an operator said of that report's gap, on it or on a later report."""
    explained = Reconciliation.objects.filter(provider=announced.provider, id__gte=announced.id)
    latest = explained.exclude(explanation=None).last()
    return latest.explanation if latest else None
