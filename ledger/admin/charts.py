"""Bar charts by day, for Unfold's chart component to draw."""

import json
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from ledger.reports.spend import Figures
from ledger.states import State

OUTCOMES = [
    ("Delivered", "#14907f", [State.DELIVERED]),
    ("Accepted", "#7fcfc3", [State.ACCEPTED]),
    ("Waiting", "#6f9bf0", [State.HELD, State.QUEUED, State.SENDING]),
    ("Unknown", "#eab13c", [State.UNKNOWN]),
    ("Failed", "#dc5a4e", [State.UNDELIVERED, State.DEAD, State.REJECTED]),
    ("Stopped", "#9aa3b2", [State.DENIED, State.EXPIRED, State.CANCELLED]),
]
_TICKS = {"color": "#7b8494", "maxTicksLimit": 5, "maxRotation": 0}


class Series(NamedTuple):
    label: str
    colour: str
    values: list[float]


class Chart(NamedTuple):
    title: str
    # Both in JSON, as Chart.js takes them.
    data: str
    options: str


def of_days(by_day: dict[date, Figures], total: Figures) -> list[Chart]:
    """Chart the messages by outcome, then the spend in each currency."""
    outcomes = [
        Series(label, colour, [sum(day.states[state] for state in states) for day in by_day.values()])
        for label, colour, states in OUTCOMES
    ]
    charts = [bars("Messages by outcome", by_day, outcomes)] if total.messages else []
    for currency in sorted(currency for currency, micros in total.cost.items() if micros):
        spend = Series(currency, "#7fcfc3", [day.cost.get(currency, 0) / 1e6 for day in by_day.values()])
        charts.append(bars(f"Spend in {currency}", by_day, [spend]))
    return charts


def bars(title: str, days: Iterable[date], series: list[Series]) -> Chart:
    """Chart some series as stacked bars, one bar for each day."""
    datasets = [{"label": one.label, "backgroundColor": one.colour, "data": one.values} for one in series]
    legend = {"display": len(series) > 1, "position": "bottom", "labels": {"boxWidth": 12, "color": _TICKS["color"]}}
    options = {
        "animation": False,
        "maintainAspectRatio": False,
        "interaction": {"mode": "index", "intersect": False},
        "plugins": {"legend": legend},
        "scales": {axis: {"stacked": True, "ticks": _TICKS, "grid": {"display": axis == "y"}} for axis in "xy"},
    }
    data = {"labels": [f"{day.day} {day:%b}" for day in days], "datasets": datasets}
    return Chart(title, json.dumps(data), json.dumps(options))
