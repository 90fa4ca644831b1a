"""The approvers' inbox."""

from typing import Any, NamedTuple
from uuid import UUID

from django import forms
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlencode

from ledger.actions import approve
from ledger.admin import filters, outcomes, pages
from ledger.admin.fields import TextField
from ledger.admin.outlook import LEAVING, Forecast, Outlook
from ledger.core.changes import Change
from ledger.errors import LedgerError, NotPossible
from ledger.models import Agent, Event, Message, Run
from ledger.reports import waiting
from ledger.states import Hold, State

PER_PAGE = 20


class Card(NamedTuple):
    held: waiting.Held
    local_time: str
    # What would keep it from leaving at once if it were approved.
    caveat: Outlook | None


class Focus(forms.Form):
    agent = forms.ModelChoiceField(Agent.objects.all(), required=False)
    run = forms.ModelChoiceField(Run.objects.all(), required=False)
    code = forms.ChoiceField(choices=Hold.choices, required=False)
    # The last card of the page before. A page number would skip cards, once those before them are decided.
    after = forms.ModelChoiceField(Message.objects.all(), required=False)


class ShownField(forms.Field):
    """Each value is a message's id, a colon, and the holds that its card showed."""

    widget = forms.MultipleHiddenInput

    def to_python(self, value: list[str] | None) -> dict[UUID, list[str]]:
        pairs = [shown.partition(":") for shown in value or ()]
        try:
            return {UUID(key): holds.split(",") for key, _, holds in pairs}
        except ValueError:
            raise forms.ValidationError("That is not a message. Go back and choose again.") from None


class CardForm(forms.Form):
    shown = ShownField(required=False)
    verdict = forms.ChoiceField(choices=[(v, v) for v in ("approve", "deny", "edit")], widget=forms.HiddenInput)
    title = forms.CharField(required=False, strip=False)
    text = TextField(required=False)
    note = pages.note_field("Reason", help_text="The agent reads it if you deny.")
    back = forms.CharField(required=False, widget=forms.HiddenInput)


def cards(messages: list[Message]) -> list[Card]:
    forecast = Forecast(messages)

    def card(held: waiting.Held) -> Card:
        outlook = forecast.once_queued(held.message)
        return Card(held, forecast.local_time(held.message), None if outlook is LEAVING else outlook)

    return [card(held) for held in waiting.with_context(messages)]


def inbox(request: HttpRequest) -> HttpResponse:
    form = Focus(request.GET)
    if not form.is_valid():
        raise pages.UnknownFilter
    after = form.cleaned_data.pop("after")
    focus = {name: value for name, value in form.cleaned_data.items() if value}
    traffic = filters.traffic_of(request)
    agents, runs = ([], []) if focus else waiting.runaways(**traffic)
    of_runaways = Q(agent__in=[tally.agent_id for tally in agents]) | Q(run__in=runs)
    held = waiting.held().filter(Q(urgent=True) | ~of_runaways, **focus, **traffic)
    page = list((waiting.behind(held, after) if after else held)[: PER_PAGE + 1])
    return pages.render(
        request,
        "console/inbox.html",
        "Approvals",
        focus=focus,
        focus_query=urlencode({name: request.GET[name] for name in [*focus, "traffic"] if request.GET.get(name)}),
        agents=_holding("agent", "agent__name"),
        reasons=_holding("code"),
        runaway_agents=agents,
        runaway_runs=runs,
        waiting=held.count(),
        cards=cards(page[:PER_PAGE]),
        is_later_page=after is not None,
        next_after=page[PER_PAGE - 1].id if len(page) > PER_PAGE else None,
    )


def _holding(*columns: str) -> list[Any]:
    """Count the held messages by some columns, for a filter's menu."""
    return list(waiting.held().values(*columns).annotate(held=Count("*")).order_by(columns[-1]))


def decide(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect("admin:inbox")
    back = request.POST.get("back", "")
    if not (back.startswith("/") and url_has_allowed_host_and_scheme(back, None)):
        back = reverse("admin:inbox")
    form = CardForm(request.POST)

    def act(data: dict[str, Any]) -> HttpResponse:
        by = pages.actor(request)
        if data["verdict"] == "deny":
            changes = approve.deny(data["shown"], by=by, reason=data["note"])
            return outcomes.answer(request, changes, Event.Kind.DENIED, back=back)
        if data["verdict"] == "edit":
            return _approve_edited(request, data, back)
        changes = approve.approve(data["shown"], by=by, note=data["note"])
        return outcomes.answer(request, changes, Event.Kind.APPROVED, back=back)

    if outcomes.IN_PLACE not in request.headers:
        verb = "Deny" if request.POST.get("verdict") == "deny" else "Approve"
        if request.POST.get("verdict") != "edit":
            del form.fields["title"], form.fields["text"]
        return pages.ask(request, form, act, title=verb, button=verb, back=back)
    if not form.is_valid():
        return outcomes.refuse_in_place(request, [str(error) for errors in form.errors.values() for error in errors])
    try:
        return act(form.cleaned_data)
    except LedgerError as error:
        return outcomes.refuse_in_place(request, [str(error)])


def _approve_edited(request: HttpRequest, data: dict[str, Any], back: str) -> HttpResponse:
    if len(data["shown"]) != 1:
        raise NotPossible("Edit one message at a time.")
    [(message_id, holds)] = data["shown"].items()
    message = get_object_or_404(Message, pk=message_id)
    title = data["title"] if "title" in request.POST else None
    try:
        change = Change(
            approve.approve_edited(
                message, holds, text=data["text"], title=title, by=pages.actor(request), note=data["note"]
            )
        )
    except NotPossible as error:
        message.refresh_from_db()
        if message.state == State.HELD:
            raise
        change = Change(message, False, str(error))
    return outcomes.answer(request, [change], Event.Kind.EDITED, back=back, shown_id=message_id)
