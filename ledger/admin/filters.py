"""The filters of the lists. None reads the messages to find its choices."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.contrib.admin import SimpleListFilter
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from ledger.admin import pages
from ledger.models import Agent, Run
from ledger.reports import spend
from ledger.states import NEEDS_REVIEW, Channel, State

type Rows = QuerySet[Any]
type Choices = Iterable[tuple[str, str]]
# No row is older or newer, and ids and time zones cannot express every other day.
EARLIEST_DAY, LATEST_DAY = date(1971, 1, 1), date(9000, 1, 1)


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
        value = self.value()
        if value is None:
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


class ByTraffic(Filter):
    title, parameter_name = "traffic", "traffic"

    def choices_for(self, value: str | None) -> Choices:
        return [("live", "Live"), ("test", "Test")]

    def narrow(self, rows: Rows, value: str) -> Rows:
        return rows.filter(agent__in=list(Agent.objects.filter(sandbox=value == "test")))


def traffic_of(request: HttpRequest) -> dict[str, bool]:
    """Return the condition on messages that `?traffic=` asks for, on a page that is not a list."""
    traffic = request.GET.get(ByTraffic.parameter_name, "")
    if traffic not in ("", "live", "test"):
        raise pages.UnknownFilter
    return {"sandbox": traffic == "test"} if traffic else {}


class ByReview(Filter):
    title, parameter_name = "review", "review"

    def choices_for(self, value: str | None) -> Choices:
        return [("waiting", "Waiting")]

    def narrow(self, rows: Rows, value: str) -> Rows:
        return in_states(self.request, rows, NEEDS_REVIEW).filter(reviewed_at=None)


def in_states(request: HttpRequest, rows: Rows, states: Collection[str]) -> Rows:
    """Keep the rows in these states, unless the state filter has. Said twice, a condition misleads the planner."""
    return rows if request.GET.get(ByState.parameter_name) in states else rows.filter(state__in=sorted(states))


class Scheduled(Filter):
    title, parameter_name = "scheduled", "scheduled"

    def choices_for(self, value: str | None) -> Choices:
        return [] if value is None else [("later", "For later")]

    def narrow(self, rows: Rows, value: str) -> Rows:
        return in_states(self.request, rows, {State.QUEUED}).filter(send_at__gt=timezone.now())


class ByPurpose(Filter):
    """Offers the commonest recent purposes, and takes any other from the address."""

    title, parameter_name = "purpose", "purpose"

    def choices_for(self, value: str | None) -> Choices:
        return [(purpose, purpose) for purpose in sorted({*spend.recent_purposes(), value or ""} - {""})]

    def narrow(self, rows: Rows, value: str) -> Rows:
        return rows.filter(purpose__iexact=value)


class ByAgent(Filter):
    title, parameter_name = "agent", "agent"

    def choices_for(self, value: str | None) -> Choices:
        return [(str(key), name) for key, name in Agent.objects.order_by("name").values_list("id", "name")]

    def narrow(self, rows: Rows, value: str) -> Rows:
        return rows.filter(agent_id=value)


class Days(NamedTuple):
    since: date | None
    until: date | None

    def shortcuts(self) -> list[tuple[str, date]]:
        """Return the usual ranges that end today, each with its first day."""
        spans = {"Today": 0, "Last 7 days": 6, "Last 30 days": 29}
        return [(label, timezone.localdate() - timedelta(days=back)) for label, back in spans.items()]


class DayBound(Filter):
    """One end of a range of days in the reader's zone. A list that has these defines `dated_by` or `dated`."""

    lookup: str
    # From the start of the day to the bound.
    offset: timedelta

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        self._dated = model_admin.dated
        return []

    def has_output(self) -> bool:
        return True

    def queryset(self, request: HttpRequest, queryset: Rows) -> Rows:
        try:
            self.day = date.fromisoformat(self.value() or "") if self.value() else None
        except ValueError:
            raise IncorrectLookupParameters from None
        if self.day is None:
            return queryset
        day = min(max(self.day, EARLIEST_DAY), LATEST_DAY) + self.offset
        narrowed: Rows = self._dated(queryset, self.lookup, timezone.make_aware(datetime.combine(day, time())))
        return narrowed


class Since(DayBound):
    title, parameter_name = "from", "since"
    lookup, offset = "gte", timedelta()


class Until(DayBound):
    title, parameter_name = "until", "until"
    lookup, offset = "lt", timedelta(days=1)


DAYS = (Since, Until)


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
