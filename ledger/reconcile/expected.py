"""What the ledger says that one window of the bill must hold, and what it may hold."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from ledger.reconcile.lots import Kind, Lot
from ledger.reconcile.windows import Window


class Doubt(StrEnum):
    """Why a send may be on the bill or not."""

    UNKNOWN = "with an unknown outcome"
    IN_FLIGHT = "in flight"
    VENDOR_DOWN = "last refused with VENDOR_DOWN"
    CANCELLED = "cancelled after acceptance"
    YOUNG = "too recent to be billed for certain"
    EDGE = "at the window's edge"


_DOUBTS = {
    Kind.UNKNOWN: Doubt.UNKNOWN,
    Kind.IN_FLIGHT: Doubt.IN_FLIGHT,
    Kind.VENDOR_DOWN: Doubt.VENDOR_DOWN,
    Kind.CANCELLED: Doubt.CANCELLED,
}


@dataclass
class Expected:
    window: Window
    # Sends that are certainly on the bill, by price. None stands for not yet priced.
    certain: Counter[int | None] = field(default_factory=Counter)
    # Those that may be, by the least and the most that each may cost.
    possible: Counter[tuple[int, int | None]] = field(default_factory=Counter)
    doubts: Counter[Doubt] = field(default_factory=Counter)
    # When each of the calls that never got a clear answer ended, in order.
    unanswered: list[datetime] = field(default_factory=list)
    certain_replays: int = 0
    possible_replays: int = 0
    possible_failures: int = 0

    def add(self, lot: Lot, billed_by: datetime, answered_at: datetime) -> None:
        if lot.latest < self.window.earliest or lot.earliest > answered_at:
            return
        timing = Doubt.YOUNG if lot.latest > billed_by else Doubt.EDGE if lot.earliest < self.window.latest else None
        if lot.kind == Kind.SENT and not timing:
            self.certain[lot.price] += lot.size
            return
        if lot.kind == Kind.REPLAY and not timing:
            self.certain_replays += lot.size
            return
        if lot.kind not in (Kind.SENT, Kind.REPLAY):
            self.possible_failures += lot.size
        if lot.kind in (Kind.REPLAY, Kind.POSSIBLE_REPLAY):
            self.possible_replays += lot.size
        elif lot.kind == Kind.UNKNOWN and timing:
            # Its absence from the bill would be no evidence that it did not go out.
            self._add_possible(lot, timing, least=0)
        elif lot.kind in _DOUBTS:
            self._add_possible(lot, _DOUBTS[lot.kind], least=0)
        elif lot.kind == Kind.SENT and timing:
            self._add_possible(lot, timing, least=lot.price or 0)

    def _add_possible(self, lot: Lot, doubt: Doubt, least: int) -> None:
        self.possible[least, lot.price] += lot.size
        self.doubts[doubt] += lot.size
        if lot.kind in (Kind.UNKNOWN, Kind.VENDOR_DOWN):
            self.unanswered.append(lot.latest)

    @property
    def certain_cost(self) -> int:
        return sum((price or 0) * sends for price, sends in self.certain.items())

    @property
    def prices(self) -> Counter[int]:
        known = Counter({price: sends for price, sends in self.certain.items() if price})
        for (_, price), sends in self.possible.items():
            if price:
                known[price] += sends
        return known

    def possible_since(self, moment: datetime | None) -> Counter[tuple[int, int | None]]:
        """The possible sends, without the unanswered calls from before `moment`."""
        return self.possible - Counter({(0, None): bisect_left(self.unanswered, moment) if moment else 0})


def expect(windows: list[Window], lots: Iterable[Lot], billed_by: datetime, answered_at: datetime) -> list[Expected]:
    expectations = [Expected(window) for window in windows]
    for lot in lots:
        for expected in expectations:
            expected.add(lot, billed_by, answered_at)
    for expected in expectations:
        expected.unanswered.sort()
    return expectations
