"""Receipts and replies that providers post. A request proves itself before anything is read from the ledger."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from api import bodies, errors
from ledger.alerts.announce import announce
from ledger.providers import registry
from ledger.providers.reads import ReceivesWebhooks
from ledger.providers.webhooks import Webhook, WebhookRefused, WebhookUnreadable
from ledger.receipts import posted
from ledger.receipts.refusals import refusals
from ledger.recipients import replies

REFUSALS = {
    WebhookRefused: (403, "forbidden"),
    WebhookUnreadable: (400, "invalid_request"),
    bodies.TooLarge: (413, "too_large"),
}


def receive(request: HttpRequest, provider: str, route: str) -> HttpResponse:
    try:
        return _deliver(request, provider, route)
    except (WebhookRefused, WebhookUnreadable, bodies.TooLarge) as refusal:
        refusals.count(provider, route, str(refusal))
        if isinstance(refusal, WebhookUnreadable) and route == "inbound":
            _announce_lost_reply(provider, str(refusal))
        return errors.respond(*REFUSALS[type(refusal)], str(refusal))


def _deliver(request: HttpRequest, provider: str, route: str) -> HttpResponse:
    adapter = registry.get(provider)
    if not isinstance(adapter, ReceivesWebhooks):
        raise WebhookRefused("This provider is not configured, so nothing from it can be verified.")
    webhook = Webhook(
        url=settings.SMSGUARD_PUBLIC_URL + request.path_info,
        query=request.META.get("QUERY_STRING", ""),
        body=_read(request),
        headers=request.headers,
    )
    if route == "status":
        posted.receive(provider, adapter.read_status(webhook))
    else:
        replies.receive(provider, adapter.read_inbound(webhook))
    content_type, body = adapter.acknowledgement
    return HttpResponse(body, content_type, headers={"Content-Length": len(body)})


def _announce_lost_reply(provider: str, reason: str) -> None:
    """Raise one alert a day for each provider. Only the provider can cause one, since the request proved itself."""
    announce(
        "unreadable_webhook",
        f"{provider}:{timezone.now():%Y-%m-%d}",
        f"A reply from {provider.title()} could not be read",
        f"If it asked us to stop, that is lost: look for it in the provider's log of incoming texts. {reason}",
        "/admin/ledger/webhookrefusal/",
    )


def _read(request: HttpRequest) -> bytes:
    return b"" if request.method == "GET" else bodies.read_bytes(request)
