"""Runs, and granting one extra sends."""

from collections import Counter
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import Count, Q, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, reverse

from ledger.actions import approve
from ledger.actions.users import Role
from ledger.admin import filters, outcomes, pages
from ledger.admin.base import ReadOnlyAdmin
from ledger.admin.outlook import LEAVING, Forecast
from ledger.core.changes import Change
from ledger.models import Event, Message, Run
from ledger.reports import waiting
from ledger.states import WENT_OUT, Channel, Hold
from ledger.templatetags import console
from ledger.values.plurals import counted

SHOWN = 50


class Grant(forms.Form):
    extra = forms.IntegerField(label="Extra sends", min_value=1, max_value=approve.LARGEST_GRANT)
    note = pages.note_field()
    seen_limit = forms.IntegerField(widget=forms.HiddenInput)
    # The ids of the messages that the page listed.
    shown = forms.CharField(required=False, widget=forms.HiddenInput)

    def clean_shown(self) -> list[UUID]:
        try:
            return [UUID(key) for key in self.cleaned_data["shown"].split()]
        except ValueError:
            self.add_error(None, "The form named something that is not a message. Send it again.")
            return []


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    intro = "A run is one job of an agent, such as a ticket, with its own budget of messages."
    detail_template = "console/run.html"
    list_display = ("run_id", "agent", "budget", "held", "overflowed", "started")
    list_select_related = ("agent",)
    list_filter = (filters.ByAgent,)
    ordering = ("-created_at",)
    search_fields = ("name",)
    search_help_text = "A whole run id"

    def routes(self) -> list[URLPattern]:
        return [pages.route("<uuid:pk>/grant/", grant, "grant", Role.APPROVER)]

    def matching(self, rows: QuerySet[Run], term: str) -> QuerySet[Run]:
        return rows.filter(name=term)

    def detail_context(self, request: HttpRequest, row: Run) -> dict[str, Any]:
        unpriced = Q(state__in=sorted(WENT_OUT), channel=Channel.SMS, cost_micros=None)
        costs = row.messages.values("currency").annotate(cost=Sum("cost_micros"), unpriced=Count("id", filter=unpriced))
        return {
            "newest": pages.newest(row.messages.all(), SHOWN),
            "cost": {group["currency"]: group["cost"] for group in costs if group["cost"] is not None},
            "unpriced": sum(group["unpriced"] for group in costs),
            "grants": row.events.filter(message=None).order_by("-at")[:SHOWN],
        }

    def run_id(self, run: Run) -> str:
        return console.start(run.name)

    def budget(self, run: Run) -> str:
        return f"{run.used:,} of {run.limit:,} used"

    @admin.display(description="Calls only counted")
    def overflowed(self, run: Run) -> str:
        return f"{run.overflow:,}"

    def started(self, run: Run) -> str:
        return console.ago(run.created_at)


def grant(request: HttpRequest, pk: UUID) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    back = reverse("admin:inbox") if "inbox" in request.GET else console.page_of(run)
    held = waiting.held().filter(run=run).order_by("id")

    def act(data: dict[str, Any]) -> HttpResponse:
        by = pages.actor(request)
        changes = approve.grant(run, by=by, **data)
        changes += [Change(message, False, _why_left(message)) for message in held.exclude(id__in=data["shown"])]
        lead = f"{by} granted {counted(data['extra'], 'extra send')} to the run {run.name}."
        return outcomes.answer(request, changes, Event.Kind.APPROVED, back=back, lead=lead)

    releasable = [message for message in held if message.holds == [Hold.BUDGET]]
    forecast = Forecast(releasable)
    outlooks = [forecast.once_queued(message) for message in releasable]
    return pages.ask(
        request,
        Grant(pages.posted(request), initial={"extra": len(releasable) or 1}),
        act,
        template="console/grant.html",
        title="Grant extra sends",
        button="Grant",
        back=back,
        run=run,
        held=releasable,
        caveats=Counter(outlook.brief for outlook in outlooks if outlook is not LEAVING).most_common(),
        others=len(held) - len(releasable),
    )


def _why_left(message: Message) -> str:
    if message.holds == [Hold.BUDGET]:
        return "It was not on the page that you saw, so it needs an approval of its own."
    return "A grant lifts only the budget."
