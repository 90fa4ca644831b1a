"""What earlier reports on a bill of totals teach: how it is not to be read, and which gap is no news."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Any

from django.db.models import Q

from ledger.models import Reconciliation
from ledger.reconcile.fit import Fit, Known, Room
from ledger.reconcile.windows import DAY, bill_lag

# A reading must have failed on this many different days, so that one late bill teaches nothing.
DAYS_OF_PROOF = 3
DAYS_REMEMBERED = 30
MOST_REPORTS = 2000


def stored(fits: Iterable[Fit]) -> list[dict[str, Any]]:
    return [fit._asdict() for fit in fits]


def restored(readings: list[dict[str, Any]]) -> list[Fit]:
    return [Fit(**fields)._replace(room=Room(*fields["room"])) for fields in readings]


class History:
    def __init__(self, provider: str, now: datetime, days: int) -> None:
        self._reports = Reconciliation.objects.filter(provider=provider, billed__isnull=False)
        newest = self._reports.filter(created_at__gt=now - timedelta(days=90)).order_by("-created_at")
        rows = newest.values_list("created_at", "readings")[:MOST_REPORTS]
        self._fits = [(created_at, restored(readings)) for created_at, readings in rows]
        # Whatever was sent before a report this old has left even the longest window.
        self._aged_out = now - (days + 1) * DAY - bill_lag()
        self.ruled_out, self.unlikely = self._learn()

    def _learn(self) -> tuple[set[str], set[str]]:
        """Outside sends only ever add to a bill, so only a bill *below* a reading disproves it.

        One that the bill was merely above may be the true one. It is unlikely, and can still clear the account.
        """
        days: set[date] = set()
        below: dict[str, set[date]] = defaultdict(set)
        unfit: dict[str, set[date]] = defaultdict(set)
        for created_at, fits in self._fits:
            if not any(fit.fits for fit in fits):
                continue
            days.add(created_at.date())
            if len(days) > DAYS_REMEMBERED:
                break
            for name, variants in _by_name(fits).items():
                if all(fit.calls_gap < 0 for fit in variants):
                    below[name].add(created_at.date())
                if not any(fit.fits for fit in variants):
                    unfit[name].add(created_at.date())
        return _proven(below), _proven(unfit)

    def explained(self) -> list[Known]:
        return self._known(Q(explanation__isnull=False))

    def announced(self) -> list[Known]:
        return self._known(Q(alerted=True) | Q(explanation__isnull=False))

    def _known(self, marked: Q) -> list[Known]:
        """Limits on a gap that is no news: that of the newest such report, and that of the last report.

        The first shrinks with each report since, because what has aged out cannot come back.
        """
        anchor = self._reports.filter(marked, created_at__gt=self._aged_out).order_by("created_at").last()
        if not anchor:
            return []
        fits = restored(anchor.readings)
        rooms = _in_direction_of_gap(_rooms(fits), fits)
        for created_at, later_fits in self._fits:
            if created_at > anchor.created_at:
                later = _rooms(later_fits)
                rooms = {name: Room(*map(min, room, later.get(name, room))) for name, room in rooms.items()}
        last = [Known(_rooms(last_fits), created_at - bill_lag()) for created_at, last_fits in self._fits[:1]]
        return [Known(rooms, anchor.created_at - bill_lag()), *last]


def _proven(days: dict[str, set[date]]) -> set[str]:
    return {name for name, seen in days.items() if len(seen) >= DAYS_OF_PROOF}


def _by_name(fits: list[Fit]) -> dict[str, list[Fit]]:
    """Around midnight, a calendar reading has a variant for each of the two days."""
    named = defaultdict(list)
    for fit in fits:
        named[fit.name].append(fit)
    return named


def _rooms(fits: list[Fit]) -> dict[str, Room]:
    return {
        name: Room(*map(max, zip(*(fit.room for fit in variants), strict=True)))
        for name, variants in _by_name(fits).items()
    }


def _in_direction_of_gap(rooms: dict[str, Room], fits: list[Fit]) -> dict[str, Room]:
    """Too wide a window would call a surplus a shortfall, and then take each new outside send for its ageing."""
    if any(fit.fits and not fit.ruled_out for fit in fits):
        return {}
    gaps = (fits[0].calls_gap, fits[0].cost_gap)
    over, under = max(gaps) > 0, min(gaps) < 0
    return {
        name: Room(room.calls_over * over, room.cost_over * over, room.calls_under * under, room.cost_under * under)
        for name, room in rooms.items()
    }
