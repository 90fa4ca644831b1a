"""/healthz and /metrics. Without the database, the middleware answers 503 for both."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from api import bodies, errors
from ledger.reports import health
from ledger.reports.metrics import Ledger


@require_safe
@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    """Answer 200 while this process can commit. Even a degraded one admits messages, and should get traffic."""
    state = health.check()
    return bodies.respond(
        {
            "status": "ok" if state.is_well else "degraded",
            "worker": "running" if state.workers else "stopped",
            "paused": state.paused,
            "breakers": {name: "open" if is_open else "closed" for name, is_open in state.breaker_is_open.items()},
        }
    )


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.SMSGUARD_METRICS_TOKEN:
        return errors.respond(403, "metrics_off", "Metrics are off. Set SMSGUARD_METRICS_TOKEN on the server.")
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token.strip(), settings.SMSGUARD_METRICS_TOKEN):
        return errors.respond(401, "unauthorized", "Send SMSGUARD_METRICS_TOKEN as `Authorization: Bearer TOKEN`.")
    return HttpResponse(generate_latest(Ledger()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


urlpatterns = [path("healthz", healthz), path("metrics", metrics)]
