"""What the ledger says that one window of the bill must hold, and what it may hold."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from ledger.reconcile.call_groups import CallGroup, CallKind
from ledger.reconcile.prices import Price
from ledger.reconcile.windows import Window


class Expected:
    def __init__(self, window: Window, groups: Iterable[CallGroup], billed_by: datetime, answered_at: datetime) -> None:
        self.window = window
        # The sends that are certainly on the bill, and those that may be, each with the reason for the doubt.
        self.certain: Counter[Price] = Counter()
        self.possible: list[tuple[CallGroup, str]] = []
        self.fewest_replays = self.most_replays = 0
        for group in groups:
            if group.latest > billed_by and group.earliest <= answered_at:
                self._add(group, "too recent to be billed for certain")
            elif group.earliest < window.latest and group.latest >= window.earliest:
                self._add(group, "at the window's edge")
            elif window.latest <= group.earliest <= answered_at:
                self._add(group, "")

    def _add(self, group: CallGroup, timing_doubt: str) -> None:
        if group.kind in (CallKind.REPLAY, CallKind.POSSIBLE_REPLAY):
            self.most_replays += group.size
            if group.kind == CallKind.REPLAY and not timing_doubt:
                self.fewest_replays += group.size
        elif group.kind == CallKind.SENT and not timing_doubt:
            self.certain[group.price] += group.size
        elif group.kind in (CallKind.SENT, CallKind.UNKNOWN):
            # An unknown's absence from the bill is evidence only where its time is in no doubt.
            self.possible.append((group, timing_doubt or group.kind))
        else:
            # A cancelled send may have been free.
            self.possible.append((group._replace(price=group.price._replace(least=0)), group.kind))

    def possible_prices(self, since: datetime | None = None) -> Counter[Price]:
        """Count the possible sends by price, leaving out the unanswered calls that ended before `since`."""
        prices: Counter[Price] = Counter()
        for group, _ in self.possible:
            if not (since and group.kind in (CallKind.UNKNOWN, CallKind.VENDOR_DOWN) and group.latest < since):
                prices[group.price] += group.size
        return prices

    def doubts(self) -> Counter[str]:
        doubts: Counter[str] = Counter()
        for group, doubt in self.possible:
            doubts[doubt] += group.size
        return doubts

    @property
    def certain_cost(self) -> int:
        return sum(price.least * sends for price, sends in self.certain.items())

    @property
    def cheapest(self) -> int | None:
        """The lowest price of one of our sends, which is what an outside send is taken to cost at least."""
        return min(filter(None, (price.likely for price in self.certain + self.possible_prices())), default=None)
