"""Tests a bill of totals against one way of reading it. Calls and cost must fit the same reading."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from ledger.providers.reads import Usage
from ledger.reconcile.expected import Expected

# In millionths. Infrai's own example shows a cost cut to four decimals.
COARSEST_ROUNDING = 100


class Counting(StrEnum):
    """What the bill's `calls` holds besides sends."""

    SENDS = "sends only"
    FAILURES = "sends and failed calls"
    REPLAYS = "sends and replays"
    BOTH = "sends, failed calls and replays"
    # This one would hide outside sends, so it fits only where the cost shows that there are none.
    SOME = "sends and some other calls"


class Room(NamedTuple):
    """The most by which a bill may be over or under the ledger."""

    calls_over: int = 0
    cost_over: int = 0
    calls_under: int = 0
    cost_under: int = 0


@dataclass(frozen=True)
class Known:
    """A gap that is no news: its room under each reading, as of a report."""

    rooms: dict[str, Room] = field(default_factory=dict)
    # Unanswered calls from before this are inside that room already.
    as_of: datetime | None = None


class Fit(NamedTuple):
    window: str
    counting: str
    calls_low: int
    calls_high: int
    cost_low: int
    # None when a send that is not yet priced leaves no upper limit.
    cost_high: int | None
    # How far the bill is above (+) or below (-) those intervals.
    calls_gap: int
    cost_gap: int
    # How many of the possible sends the bill holds, if this is how to read it.
    fewest_possible: int
    most_possible: int
    could_hide: int
    room: Room
    ruled_out: bool = False

    @property
    def name(self) -> str:
        return f"{self.window}: {self.counting}"

    @property
    def fits(self) -> bool:
        return not (self.calls_gap or self.cost_gap)


def try_readings(usage: Usage, expectations: list[Expected], known: Known | None = None) -> list[Fit]:
    return [
        _fit(usage, expected, counting, known or Known())
        for expected in expectations
        for counting in Counting
        if counting != Counting.SOME or (usage.cost_micros is not None and expected.prices)
    ]


def usual_price(expected: Expected) -> int | None:
    return max(expected.prices.items(), key=lambda pair: pair[1], default=(None, 0))[0]


def rounding(cost: int) -> int:
    """One unit of the last decimal that the figure shows."""
    return next(unit for unit in (COARSEST_ROUNDING, 10, 1) if cost % unit == 0)


def _fit(usage: Usage, expected: Expected, counting: Counting, known: Known) -> Fit:
    room = known.rooms.get(f"{expected.window.name}: {counting}", Room())
    possible = expected.possible_since(known.as_of if room.calls_over else None)
    fewest_others, most_others = _other_calls(usage, expected, counting)
    certain, choices = expected.certain.total(), possible.total()
    low, high = certain + fewest_others - room.calls_under, certain + most_others + choices + room.calls_over
    fewest = min(max(usage.calls - certain - most_others - room.calls_over, 0), choices)
    most = min(max(usage.calls - certain - fewest_others + room.calls_under, 0), choices)

    unpriced = (usual_price(expected) or 0) if counting == Counting.SOME else math.inf
    cheapest = sorted((least, sends) for (least, _), sends in possible.items())
    dearest = sorted(((unpriced if p is None else p, sends) for (_, p), sends in possible.items()), reverse=True)
    # Our prices are rounded too, by up to half a millionth each.
    slack = rounding(usage.cost_micros or 0) + (0 if counting == Counting.SOME else (certain + most) // 2)
    cost_low = expected.certain_cost + int(_cost_of(fewest, cheapest)) - room.cost_under - slack
    cost_high = expected.certain_cost + _cost_of(most, dearest) + room.cost_over + slack
    cost_high += _cost_of(expected.certain[None], [(unpriced, certain)])
    return Fit(
        window=expected.window.name,
        counting=counting,
        calls_low=low,
        calls_high=high,
        cost_low=max(cost_low, 0),
        cost_high=None if cost_high == math.inf else int(cost_high),
        calls_gap=_beyond(usage.calls, low, high),
        cost_gap=0 if usage.cost_micros is None else _beyond(usage.cost_micros, cost_low, cost_high),
        fewest_possible=fewest,
        most_possible=most,
        could_hide=_could_hide(usage, expected, fewest_others),
        room=_room(usage, expected, fewest_others, most_others),
    )


def _other_calls(usage: Usage, expected: Expected, counting: Counting) -> tuple[int, int]:
    """The fewest and the most calls on the bill that sent nothing."""
    failures, replays, maybe = usage.failed_calls, expected.certain_replays, expected.possible_replays
    return {
        Counting.SENDS: (0, 0),
        Counting.FAILURES: (failures, failures),
        Counting.REPLAYS: (replays, replays + maybe),
        Counting.BOTH: (failures + replays, failures + replays + maybe),
        Counting.SOME: (0, failures + replays + maybe),
    }[counting]


def _cost_of(sends: int, prices: Iterable[tuple[float, int]]) -> float:
    """The cost of the first `sends` sends, given how many there are at each price."""
    total: float = 0
    for price, available in prices:
        if taken := min(sends, available):
            total, sends = total + price * taken, sends - taken
    return total


def _beyond(figure: int, low: int, high: float) -> int:
    return int(figure - min(max(figure, low), high))


def _could_hide(usage: Usage, expected: Expected, fewest_others: int) -> int:
    """The sends on the bill beyond the certain ones, if each costs at least our cheapest."""
    by_count = usage.calls - expected.certain.total() - fewest_others
    if usage.cost_micros is None or not expected.prices:
        return max(by_count, 0)
    by_cost = (usage.cost_micros + rounding(usage.cost_micros) - expected.certain_cost) // min(expected.prices)
    return max(min(by_count, by_cost), 0)


def _room(usage: Usage, expected: Expected, fewest_others: int, most_others: int) -> Room:
    calls = usage.calls - expected.certain.total()
    calls_under = expected.possible.total() + most_others - calls
    if usage.cost_micros is None:
        # Nothing is known of the cost, so nothing may be made of it later.
        cost_over = cost_under = 10**18
    else:
        cost = usage.cost_micros - expected.certain_cost
        slack = rounding(usage.cost_micros) + usage.calls // 2
        cost_over = cost + slack
        cost_under = sum((price or 0) * sends for (_, price), sends in expected.possible.items()) - cost + slack
    return Room(*(max(figure, 0) for figure in (calls - fewest_others, cost_over, calls_under, cost_under)))
