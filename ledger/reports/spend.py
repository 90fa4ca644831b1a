"""Volume, outcomes and cost, read from the daily totals."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from django.db.models import QuerySet, Sum
from django.utils import timezone

from ledger import ids
from ledger.models import DailyTotal
from ledger.states import WENT_OUT, Channel

PURPOSES_OFFERED = 30
_SUMMED = ("messages", "segments", "repeats", "priced", "cost_micros", "repeats_micros", "held", "stopped_segments")
_SUMS = {f"all_{name}": Sum(name) for name in _SUMMED}


@dataclass
class Figures:
    states: Counter[str] = field(default_factory=Counter)
    repeats: int = 0
    # Of texts that went out.
    segments: int = 0
    unpriced: int = 0
    held: int = 0
    stopped_segments: int = 0
    # Millionths by currency.
    cost: dict[str, int] = field(default_factory=dict)
    repeats_cost: Counter[str] = field(default_factory=Counter)
    priced_segments: float = 0

    @property
    def messages(self) -> int:
        return self.states.total()

    @property
    def sent(self) -> int:
        return sum(self.states[state] for state in WENT_OUT)

    @property
    def saved(self) -> dict[str, int]:
        """Estimate, in millionths by currency, what the repeats and the stopped holds would have cost."""
        share = self.stopped_segments / self.priced_segments if self.priced_segments else 0
        saved = {currency: self.repeats_cost[currency] + round(cost * share) for currency, cost in self.cost.items()}
        return {currency: micros for currency, micros in saved.items() if micros}

    def include(self, group: dict[str, Any]) -> None:
        self.states[group["state"]] += group["all_messages"]
        self.repeats += group["all_repeats"]
        self.held += group["all_held"]
        if group["channel"] == Channel.SMS:
            self.stopped_segments += group["all_stopped_segments"]
        if group["state"] in WENT_OUT and group["channel"] == Channel.SMS:
            self.segments += group["all_segments"]
            self.unpriced += group["all_messages"] - group["all_priced"]
        if group["all_priced"]:
            self.cost[group["currency"]] = self.cost.get(group["currency"], 0) + group["all_cost_micros"]
            self.repeats_cost[group["currency"]] += group["all_repeats_micros"]
            self.priced_segments += group["all_segments"] * group["all_priced"] / group["all_messages"]


class Period:
    """The last few UTC days, today included, of either live or sandbox traffic."""

    def __init__(self, days: int, *, sandbox: bool, agent_id: int | None = None) -> None:
        today = timezone.now().date()
        self.days = [today - timedelta(days=back) for back in reversed(range(days))]
        totals = DailyTotal.objects.filter(day__gte=self.days[0], day__lte=today, sandbox=sandbox)
        self._totals = totals if agent_id is None else totals.filter(agent_id=agent_id)

    def by_day(self) -> tuple[dict[date, Figures], Figures]:
        """Return the figures of every day, and their sum."""
        groups = _groups(self._totals, "day")
        found = _gather(groups, lambda group: group["day"])
        return {day: found[day] for day in self.days}, _gather(groups, lambda group: None)[None]

    def by_agent(self) -> list[tuple[str, Figures]]:
        return _largest_first(_gather(_groups(self._totals, "agent__name"), lambda group: group["agent__name"]))

    def by_purpose(self) -> list[tuple[str, Figures]]:
        spellings: dict[str, str] = {}

        def spelling(group: dict[str, Any]) -> str:
            return spellings.setdefault(ids.fold_purpose(group["purpose"]), group["purpose"])

        return _largest_first(_gather(_groups(self._totals, "purpose"), spelling))


def recent_purposes() -> list[str]:
    """Return the purposes with the most messages in the last week."""
    totals = DailyTotal.objects.filter(day__gt=timezone.now().date() - timedelta(days=7)).exclude(purpose="")
    largest = totals.values("purpose").alias(size=Sum("messages")).order_by("-size")
    return [group["purpose"] for group in largest[:PURPOSES_OFFERED]]


def _groups(totals: QuerySet[DailyTotal], column: str) -> list[Any]:
    return list(totals.values(column, "channel", "state", "currency").annotate(**_SUMS))


def _gather(groups: Iterable[dict[str, Any]], key: Callable[[dict[str, Any]], Hashable]) -> dict[Any, Figures]:
    gathered: dict[Any, Figures] = defaultdict(Figures)
    for group in groups:
        gathered[key(group)].include(group)
    return gathered


def _largest_first(figures: dict[str, Figures]) -> list[tuple[str, Figures]]:
    return sorted(figures.items(), key=lambda item: (-item[1].sent, -item[1].messages, item[0]))
