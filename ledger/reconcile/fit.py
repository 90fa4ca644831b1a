"""Tests a bill of totals against each reading of it: a window, and a meaning of `calls`."""

from collections import Counter
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from ledger.providers.reads import Usage
from ledger.reconcile.expected import Expected
from ledger.reconcile.prices import Price

# In millionths. Infrai's own example shows a cost cut to four decimals.
COARSEST_ROUNDING = 100
# This meaning of `calls` has room for outside sends, so it fits only where the cost has none.
SOME_OTHER_CALLS = "sends and some other calls"


class Room(NamedTuple):
    """The most by which a bill may be over or under the ledger."""

    calls_over: int = 0
    cost_over: int = 0
    calls_under: int = 0
    cost_under: int = 0


NO_ROOM = Room()


class Fit(NamedTuple):
    """The calls and cost that one reading allows. A report stores these."""

    window: str
    counting: str
    calls_low: int
    calls_high: int
    cost_low: int
    # None in an old report, where a send without a price left no upper limit.
    cost_high: int | None
    # How far the bill is above (+) or below (-) those intervals.
    calls_gap: int
    cost_gap: int
    # How many of the possible sends the bill holds, on this reading.
    fewest_possible: int
    most_possible: int
    room: Room

    @property
    def fits(self) -> bool:
        return not (self.calls_gap or self.cost_gap)


def restored(readings: list[dict[str, Any]]) -> list[Fit]:
    return [Fit(*(fields[name] for name in Fit._fields))._replace(room=Room(*fields["room"])) for fields in readings]


def countings(usage: Usage, expected: Expected) -> dict[str, tuple[int, int]]:
    """Return what `calls` may mean, each with the fewest and most calls that it would hold besides sends."""
    failed, fewest, most = usage.failed_calls, expected.fewest_replays, expected.most_replays
    exact = {
        "sends only": (0, 0),
        "sends and failed calls": (failed, failed),
        "sends and replays": (fewest, most),
        "sends, failed calls and replays": (failed + fewest, failed + most),
    }
    return exact if usage.cost_micros is None else exact | {SOME_OTHER_CALLS: (0, failed + most)}


def fit(usage: Usage, expected: Expected, counting: str, known: Room = NO_ROOM, since: datetime | None = None) -> Fit:
    """Compare the bill with one reading, which a `known` gap widens. That gap holds the unknowns before `since`."""
    fewest_others, most_others = countings(usage, expected)[counting]
    possible = expected.possible_prices(since if known.calls_over else None)
    certain, choices = expected.certain.total(), possible.total()
    low, high = certain + fewest_others - known.calls_under, certain + most_others + choices + known.calls_over
    fewest = min(max(usage.calls - (high - choices), 0), choices)
    most = min(max(usage.calls - low, 0), choices)

    strict = counting == SOME_OTHER_CALLS
    ceiling = "likely" if strict else "most"
    # Our prices are rounded too, by up to half a millionth each.
    slack = rounding(usage.cost_micros or 0) + (0 if strict else (certain + most) // 2)
    cost_low = expected.certain_cost + _cost(fewest, possible, "least") - known.cost_under - slack
    cost_high = _cost(certain, expected.certain, ceiling) + _cost(most, possible, ceiling) + known.cost_over + slack
    return Fit(
        expected.window.name,
        counting,
        low,
        high,
        max(cost_low, 0),
        cost_high,
        calls_gap=_beyond(usage.calls, low, high),
        cost_gap=0 if usage.cost_micros is None else _beyond(usage.cost_micros, cost_low, cost_high),
        fewest_possible=fewest,
        most_possible=most,
        room=_room(usage, expected, fewest_others, most_others),
    )


def could_hide(usage: Usage, expected: Expected) -> int:
    """Count the sends on the bill beyond the certain ones, whatever `calls` means."""
    hidden = usage.calls - expected.certain.total()
    cheapest = expected.cheapest
    if usage.cost_micros is not None and cheapest:
        hidden = min(hidden, (usage.cost_micros + rounding(usage.cost_micros) - expected.certain_cost) // cheapest)
    return max(hidden, 0)


def rounding(cost: int) -> int:
    """Return one unit of the last decimal that the figure shows."""
    return next(unit for unit in (COARSEST_ROUNDING, 10, 1) if cost % unit == 0)


def _cost(sends: int, prices: Counter[Price], bound: str) -> int:
    """Return the cost of the cheapest `sends` sends at their least, or of the dearest at another bound."""
    total = 0
    for price in sorted(prices, key=attrgetter(bound), reverse=bound != "least"):
        taken = min(sends, prices[price])
        total, sends = total + getattr(price, bound) * taken, sends - taken
    return total


def _beyond(figure: int, low: int, high: int) -> int:
    return figure - min(max(figure, low), high)


def _room(usage: Usage, expected: Expected, fewest_others: int, most_others: int) -> Room:
    possible = expected.possible_prices()
    calls = usage.calls - expected.certain.total()
    # Where nothing is known of the cost, nothing may be made of it later.
    cost_over = cost_under = 10**18
    if usage.cost_micros is not None:
        cost, slack = usage.cost_micros - expected.certain_cost, rounding(usage.cost_micros) + usage.calls // 2
        cost_over, cost_under = cost + slack, _cost(possible.total(), possible, "likely") - cost + slack
    figures = (calls - fewest_others, cost_over, possible.total() + most_others - calls, cost_under)
    return Room(*(max(figure, 0) for figure in figures))
