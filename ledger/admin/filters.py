"""The filters of the message list. None reads the messages to find its choices."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from uuid import UUID

from django.contrib.admin import SimpleListFilter
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from ledger import ids
from ledger.models import Agent, Run
from ledger.states import NEEDS_REVIEW, Channel, State

Rows = QuerySet[Any]
Choices = Iterable[tuple[str, str]]


class Filter(SimpleListFilter):
    """A value that it cannot use is an error, never "all": bulk actions trust these filters."""

    def choices_for(self, value: str | None) -> Choices:
        raise NotImplementedError

    def narrow(self, rows: Rows, value: str) -> Rows:
        raise NotImplementedError

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return list(self.choices_for(self.value()))

    def has_output(self) -> bool:
        return bool(self.lookup_choices) or self.value() is not None

    def queryset(self, request: HttpRequest, queryset: Rows) -> Rows:
        if (value := self.value()) is None:
            return queryset
        if value not in dict(self.lookup_choices):
            raise IncorrectLookupParameters
        return self.narrow(queryset, value)


class ByState(Filter):
    title, parameter_name = "state", "state__exact"

    def choices_for(self, value: str | None) -> Choices:
        return [(state.value, str(state.label)) for state in State]

    def narrow(self, rows: Rows, value: str) -> Rows:
        return rows.filter(state=value)


class ByChannel(Filter):
    title, parameter_name = "channel", "channel"

    def choices_for(self, value: str | None) -> Choices:
        return [(channel.value, str(channel.label)) for channel in Channel]

    def narrow(self, rows: Rows, value: str) -> Rows:
        return rows.filter(channel=value)


class ByReview(Filter):
    title, parameter_name = "review", "review"

    def choices_for(self, value: str | None) -> Choices:
        return [("waiting", "Waiting")]

    def narrow(self, rows: Rows, value: str) -> Rows:
        return in_states(self.request, rows, NEEDS_REVIEW).filter(reviewed_at=None)


def in_states(request: HttpRequest, rows: Rows, states: Collection[str]) -> Rows:
    """Adds nothing where the state filter has done it: said twice, a condition misleads the query planner."""
    return rows if request.GET.get(ByState.parameter_name) in states else rows.filter(state__in=sorted(states))


class ByAgent(Filter):
    title, parameter_name = "agent", "agent"

    def choices_for(self, value: str | None) -> Choices:
        return [(str(key), name) for key, name in Agent.objects.order_by("name").values_list("id", "name")]

    def narrow(self, rows: Rows, value: str) -> Rows:
        return rows.filter(agent_id=value)


class ByDay(Filter):
    """Ids sort by age, so a span of time is a span of the primary key."""

    title, parameter_name = "asked", "asked"
    SPANS = {"today": ("Today", 0), "week": ("Last 7 days", 6), "month": ("Last 30 days", 29)}

    def choices_for(self, value: str | None) -> Choices:
        yield from ((name, label) for name, (label, _) in self.SPANS.items())
        with suppress(ValueError):
            if value and 1970 <= date.fromisoformat(value).year < 9999:
                yield value, value

    def narrow(self, rows: Rows, value: str) -> Rows:
        if value in self.SPANS:
            return rows.filter(id__gte=_first_of(timezone.now().date() - timedelta(days=self.SPANS[value][1])))
        day = date.fromisoformat(value)
        return rows.filter(id__gte=_first_of(day), id__lt=_first_of(day + timedelta(days=1)))


def _first_of(day: date) -> UUID:
    return ids.first_at(datetime.combine(day, time(), UTC))


class ByCause(Filter):
    title, parameter_name = "cause", "code"

    def choices_for(self, value: str | None) -> Choices:
        return [] if value is None else [(value, value or "none given")]

    def narrow(self, rows: Rows, value: str) -> Rows:
        return rows.filter(code=value)


class ByRun(Filter):
    title, parameter_name = "run", "run"

    def choices_for(self, value: str | None) -> Choices:
        return [(str(run.id), run.name) for run in Run.objects.filter(id__in=_uuids([value or ""]))]

    def narrow(self, rows: Rows, value: str) -> Rows:
        return rows.filter(run_id=value)


class Ticked(Filter):
    title, parameter_name = "messages", "id"

    def choices_for(self, value: str | None) -> Choices:
        return [] if value is None else [(value, "Those ticked")]

    def narrow(self, rows: Rows, value: str) -> Rows:
        return rows.filter(id__in=_uuids(self.request.GET.getlist("id")))


def _uuids(values: list[str]) -> list[UUID]:
    found = []
    for value in values:
        with suppress(ValueError):
            found.append(UUID(value))
    return found
