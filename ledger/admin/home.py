"""The home page: what needs a person, how the service is, and the last two weeks."""

from datetime import timedelta
from functools import partial
from typing import Any

from django.contrib import messages
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from ledger import pause, waiting
from ledger.admin import charts, pages, queues, spend
from ledger.alerts.reading import open_alerts
from ledger.models import Agent, Breaker, Job, Tally, WebhookRefusal
from ledger.providers import registry
from ledger.reconcile.reading import latest
from ledger.spend import Period
from ledger.templatetags.console import page_of

DAYS_CHARTED = 14
REFUSALS_MATTER_FOR = timedelta(days=1)


def home(request: HttpRequest) -> HttpResponse:
    sandbox = spend.wants_sandbox(request)
    by_day, total = Period(DAYS_CHARTED, sandbox=sandbox).by_day()
    return pages.render(
        request,
        "console/home.html",
        "Home",
        held=Tally.objects.aggregate(held=Sum("held", default=0))["held"],
        oldest_held=waiting.held().first(),
        queues=[(kind, _size(kind)) for kind in queues.KINDS],
        alerts=open_alerts(),
        has_agents=Agent.objects.exists(),
        sandbox=sandbox,
        days=DAYS_CHARTED,
        total=total,
        charts=charts.of_days(by_day, total),
        **_health(),
    )


def _size(kind: queues.Kind) -> str:
    return pages.bounded_count(waiting.to_review(kind.state).values("state"), waiting.MOST_GROUPED)


def _health() -> dict[str, Any]:
    breakers = Breaker.objects.in_bulk()
    return {
        "providers": [(provider, breakers.get(name)) for name, provider in registry.configured().items()],
        "failed_jobs": Job.objects.filter(failed=True).order_by("name"),
        "reconciliations": latest(),
        "refusals": WebhookRefusal.objects.filter(last_at__gt=timezone.now() - REFUSALS_MATTER_FOR),
    }


def switch(request: HttpRequest, agent: Agent | None, *, paused: bool) -> HttpResponse:
    """Pause or resume one agent, or everything."""
    back = page_of(agent) if agent else reverse("admin:index")
    subject = agent.name if agent else "all sending"

    def act(data: dict[str, Any]) -> HttpResponse:
        if pause.set_paused(agent, paused=paused, by=pages.actor(request), note=data["note"]):
            messages.success(request, f"{'Paused' if paused else 'Resumed'} {subject}.")
        else:
            messages.info(request, f"Nothing changed: {subject} was {'already' if paused else 'not'} paused.")
        return redirect(back)

    verb = "Pause" if paused else "Resume"
    lead = (
        "Nothing new is handed to a provider until you resume. Messages are still taken in; they wait, and can expire."
        if paused
        else "Messages that have waited, and have not expired, go out straight away."
    )
    form = pages.NoteForm(pages.posted(request))
    return pages.ask(request, form, act, title=f"{verb} {subject}", button=verb, back=back, lead=lead, danger=paused)


pause_everything = partial(switch, agent=None, paused=True)
resume_everything = partial(switch, agent=None, paused=False)
