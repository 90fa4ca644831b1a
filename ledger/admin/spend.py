"""Spend by agent, purpose and day."""

from django import forms
from django.http import HttpRequest, HttpResponse

from ledger.admin import charts, filters, pages
from ledger.models import Agent
from ledger.reports.spend import Period

PERIODS = (7, 30, 90)
MOST_PURPOSES_SHOWN = 50


class Choice(forms.Form):
    days = forms.TypedChoiceField(choices=[(days, days) for days in PERIODS], coerce=int, required=False)
    agent = forms.ModelChoiceField(Agent.objects.all(), required=False)


def wants_sandbox(request: HttpRequest) -> bool:
    """Say whether to show test traffic: when asked to, or when there can be no other."""
    asked = filters.traffic_of(request)
    return asked["sandbox"] if asked else not Agent.objects.filter(sandbox=False).exists()


def spend(request: HttpRequest) -> HttpResponse:
    choice = Choice(request.GET)
    if not choice.is_valid():
        raise pages.UnknownFilter
    days, agent = choice.cleaned_data.get("days") or 30, choice.cleaned_data.get("agent")
    sandbox = agent.sandbox if agent else wants_sandbox(request)
    period = Period(days, sandbox=sandbox, agent_id=agent.id if agent else None)
    by_day, total = period.by_day()
    purposes = period.by_purpose()
    return pages.render(
        request,
        "console/spend.html",
        "Spend",
        periods=PERIODS,
        days=days,
        agent=agent,
        agents=Agent.objects.order_by("name"),
        sandbox=sandbox,
        total=total,
        charts=charts.of_days(by_day, total),
        by_agent=period.by_agent(),
        by_purpose=purposes[:MOST_PURPOSES_SHOWN],
        smaller_purposes=len(purposes[MOST_PURPOSES_SHOWN:]),
        by_day=[(f"{day:%a} {day.day} {day:%b}", row) for day, row in reversed(by_day.items()) if row.messages],
    )
