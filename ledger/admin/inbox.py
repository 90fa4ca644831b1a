"""The approvers' inbox."""

from typing import Any
from uuid import UUID

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from ledger.actions import approve
from ledger.admin import pages
from ledger.models import Agent, Run
from ledger.reports import waiting

PER_PAGE = 20


class Focus(forms.Form):
    agent = forms.ModelChoiceField(Agent.objects.all(), required=False)
    run = forms.ModelChoiceField(Run.objects.all(), required=False)


class ShownField(forms.Field):
    """Each value is a message's id, a colon, and the holds that its card showed."""

    widget = forms.MultipleHiddenInput

    def to_python(self, value: list[str] | None) -> dict[UUID, list[str]]:
        pairs = [shown.partition(":") for shown in value or ()]
        try:
            return {UUID(key): holds.split(",") for key, _, holds in pairs}
        except ValueError:
            raise forms.ValidationError("That is not a message. Go back and choose again.") from None


class Decision(forms.Form):
    shown = ShownField(required=False)
    verdict = forms.ChoiceField(choices=[("approve", "approve"), ("deny", "deny")], widget=forms.HiddenInput)
    note = pages.note_field("Reason", help_text="The agent reads it if you deny.")
    back = forms.CharField(required=False, widget=forms.HiddenInput)


def inbox(request: HttpRequest) -> HttpResponse:
    form = Focus(request.GET)
    form.is_valid()
    focus = {name: row for name, row in form.cleaned_data.items() if row}
    agents, runs = ([], []) if focus else waiting.runaways()
    held = waiting.held().filter(**focus).exclude(agent__in=[tally.agent_id for tally in agents]).exclude(run__in=runs)
    page = Paginator(held, PER_PAGE).get_page(request.GET.get("p"))
    return pages.render(
        request,
        "console/inbox.html",
        "Approvals",
        focus=focus,
        runaway_agents=agents,
        runaway_runs=runs,
        page=page,
        cards=waiting.with_context(list(page)),
    )


def decide(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect("admin:inbox")
    back = request.POST.get("back", "")
    if not (back.startswith("/") and url_has_allowed_host_and_scheme(back, None)):
        back = reverse("admin:inbox")

    def act(data: dict[str, Any]) -> HttpResponse:
        by = pages.actor(request)
        if data["verdict"] == "approve":
            pages.report(request, approve.approve(data["shown"], by=by, note=data["note"]), "approved")
        else:
            pages.report(request, approve.deny(data["shown"], by=by, reason=data["note"]), "denied")
        return redirect(back)

    verb = "Approve" if request.POST.get("verdict") == "approve" else "Deny"
    return pages.ask(request, Decision(request.POST), act, title=verb, button=verb, back=back)
