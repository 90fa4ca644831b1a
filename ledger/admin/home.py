"""The home page: what needs a person, how the service is, and the last two weeks."""

from datetime import timedelta
from typing import Any

from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from ledger.admin import charts, pages, queues, spend
from ledger.alerts.reading import open_alerts
from ledger.models import Agent, Breaker, Job, Tally, WebhookRefusal
from ledger.providers import registry
from ledger.recipients import possible_opt_outs
from ledger.reconcile.reading import latest
from ledger.reports import waiting
from ledger.reports.spend import Period

DAYS_CHARTED = 14
REFUSALS_MATTER_FOR = timedelta(days=1)


def home(request: HttpRequest) -> HttpResponse:
    sandbox = spend.wants_sandbox(request)
    by_day, total = Period(DAYS_CHARTED, sandbox=sandbox).by_day()
    return pages.render(
        request,
        "console/home.html",
        "Home",
        held=Tally.objects.filter(agent__sandbox=sandbox).aggregate(held=Sum("held", default=0))["held"],
        oldest_held=waiting.held().filter(sandbox=sandbox).order_by("id").first(),
        possible_opt_outs=possible_opt_outs.waiting(sandbox=sandbox).count(),
        queues=[(kind, _size(kind, sandbox)) for kind in queues.KINDS],
        alerts=open_alerts(),
        has_agents=Agent.objects.exists(),
        sandbox=sandbox,
        days=DAYS_CHARTED,
        total=total,
        charts=charts.of_days(by_day, total),
        **_health(),
    )


def _size(kind: queues.ReviewQueue, sandbox: bool) -> str:
    return pages.bounded_count(waiting.to_review(kind.state, sandbox=sandbox).values("state"), waiting.MOST_GROUPED)


def _health() -> dict[str, Any]:
    breakers = Breaker.objects.in_bulk()
    return {
        "providers": [(provider, breakers.get(name)) for name, provider in registry.configured().items()],
        "failed_jobs": Job.objects.exclude(failing_since=None).order_by("name"),
        "reconciliations": latest(),
        "refusals": WebhookRefusal.objects.filter(last_at__gt=timezone.now() - REFUSALS_MATTER_FOR),
    }
