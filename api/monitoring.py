"""/healthz and /metrics."""

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from api import bodies
from ledger.worker import jobs


@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    running = jobs.live_workers().exists()
    return bodies.respond({"status": "ok" if running else "degraded", "worker": "running" if running else "stopped"})


urlpatterns = [path("healthz", healthz)]
