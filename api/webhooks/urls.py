from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from api.webhooks import views
from ledger.providers.reads import ReceivesWebhooks
from ledger.providers.registry import SMS_ADAPTERS

# Spelled out for each provider, so that a caller cannot invent new kinds of refusal to be counted.
urlpatterns = [
    path(
        f"{adapter.name}/{route}",
        csrf_exempt(require_http_methods(["GET", "POST"])(views.receive)),
        {"provider": adapter.name, "route": route},
    )
    for adapter in SMS_ADAPTERS
    if issubclass(adapter, ReceivesWebhooks)
    for route in ("status", "inbound")
]
