"""Bar charts by day, laid out here and drawn with CSS."""

from collections.abc import Callable
from datetime import date
from functools import partial
from typing import NamedTuple

from ledger.reports.spend import Figures
from ledger.states import State
from ledger.templatetags.console import rounded_money


class Series(NamedTuple):
    label: str
    colour: str
    value: Callable[[Figures], int]


class Bar(NamedTuple):
    day: date
    said: str
    # Each colour with its height, in percent of the chart's.
    pieces: list[tuple[str, str]]


class Chart(NamedTuple):
    title: str
    peak: str
    series: list[Series]
    bars: list[Bar]


def _in_states(*states: State) -> Callable[[Figures], int]:
    return lambda figures: sum(figures.states[state] for state in states)


OUTCOMES = [
    Series("Delivered", "delivered", _in_states(State.DELIVERED)),
    Series("Accepted", "accepted", _in_states(State.ACCEPTED)),
    Series("Waiting", "waiting", _in_states(State.HELD, State.QUEUED, State.SENDING)),
    Series("Unknown", "unknown", _in_states(State.UNKNOWN)),
    Series("Failed", "failed", _in_states(State.UNDELIVERED, State.DEAD, State.REJECTED)),
    Series("Stopped", "stopped", _in_states(State.DENIED, State.EXPIRED, State.CANCELLED)),
]


def of_days(by_day: dict[date, Figures], total: Figures) -> list[Chart]:
    """Messages by outcome, then spend in each currency."""
    charts = [_chart("Messages by outcome", by_day, OUTCOMES, "{:,}".format)] if total.messages else []
    for currency in sorted(currency for currency, micros in total.cost.items() if micros):
        series = Series("Spend", "accepted", partial(_cost, currency))
        charts.append(_chart(f"Spend in {currency}", by_day, [series], partial(rounded_money, currency=currency)))
    return charts


def _cost(currency: str, figures: Figures) -> int:
    return figures.cost.get(currency, 0)


def _chart(title: str, by_day: dict[date, Figures], series: list[Series], say: Callable[[int], str]) -> Chart:
    values = {
        day: [(one, one.value(figures)) for one in series if one.value(figures)] for day, figures in by_day.items()
    }
    peak = max(sum(value for _, value in stack) for stack in values.values())
    bars = [
        Bar(
            day,
            ", ".join(f"{one.label.lower()} {say(value)}" for one, value in stack) or "none",
            [(one.colour, f"{100 * value / peak:.2f}") for one, value in stack],
        )
        for day, stack in values.items()
    ]
    return Chart(title, say(peak), series, bars)
