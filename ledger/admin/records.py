"""Lists that are only read: the audit log, provider calls, replies and refused webhooks."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from ledger.admin import filters
from ledger.admin.base import ReadOnlyAdmin
from ledger.models import Attempt, Event, Reply, WebhookRefusal
from ledger.providers import registry
from ledger.templatetags import console
from ledger.values import phones

Kind = Event.Kind
_ROUTINE = {Kind.REWORDED, Kind.HELD, Kind.HALTED, Kind.LAPSED, Kind.RECEIPT, Kind.FINDING}
# Data that means nothing to a reader.
_UNSAID = {"digest", "original", "copy", "attempt"}


def _message_link(message_id: object) -> str:
    return format_html('<a href="{}">Message</a>', reverse("admin:ledger_message_change", args=[message_id]))


@admin.register(Event)
class EventAdmin(ReadOnlyAdmin):
    intro = "Who did what, when and why. Choose a kind to see routine events, such as holds and receipts."
    list_display = ("what", "when", "who", "about", "details", "why")
    list_select_related = ("agent", "run")
    list_filter = ("kind",)

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"title": "Audit log"}

    def get_ordering(self, request: HttpRequest) -> tuple[str, ...]:
        """Ordered by id alone, the database would walk past every routine event to find the few others."""
        return ("-id",) if "kind__exact" in request.GET else ("-at", "-id")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Event]:
        events = Event.objects.all()
        if "kind__exact" in request.GET or "object_id" in getattr(request.resolver_match, "kwargs", ()):
            return events
        return events.filter(kind__in=sorted(set(Kind) - _ROUTINE))

    def what(self, event: Event) -> str:
        return event.get_kind_display().capitalize()

    def when(self, event: Event) -> str:
        return console.moment(event.at)

    def who(self, event: Event) -> str:
        return event.actor

    def about(self, event: Event) -> str:
        return _message_link(event.message_id) if event.message_id else console.link(event.run or event.agent)

    def details(self, event: Event) -> str:
        said = {name: ", ".join(map(str, v)) if isinstance(v, list) else v for name, v in event.data.items()}
        return console.start("; ".join(f"{name}: {v}" for name, v in said.items() if v and name not in _UNSAID), 200)

    def why(self, event: Event) -> str:
        return console.start(event.note)


class ByProvider(filters.Filter):
    title, parameter_name = "provider", "provider"

    def choices_for(self, value: str | None) -> filters.Choices:
        return [(name, console.provider_name(name)) for name in [*registry.configured(), registry.SANDBOX]]

    def narrow(self, rows: filters.Rows, value: str) -> filters.Rows:
        return rows.filter(provider=value)


@admin.register(Attempt)
class AttemptAdmin(ReadOnlyAdmin):
    intro = "Each call to a provider is recorded before it is made."
    detail_template = "console/attempt.html"
    list_display = ("started", "called", "outcome", "error_code", "latency", "delivery", "cost", "about")
    list_filter = (ByProvider,)

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"title": "Provider calls"}

    def detail_context(self, request: HttpRequest, row: Attempt) -> dict[str, Any]:
        return {"title": f"Call {row.number} to {console.provider_name(row.provider)}"}

    def get_ordering(self, request: HttpRequest) -> tuple[str, ...]:
        return ("-started_at",) if "provider" in request.GET else ("-id",)

    def started(self, attempt: Attempt) -> str:
        return console.moment(attempt.started_at)

    @admin.display(description="Provider")
    def called(self, attempt: Attempt) -> str:
        return console.provider_name(attempt.provider)

    def latency(self, attempt: Attempt) -> str | None:
        return None if attempt.latency_ms is None else f"{attempt.latency_ms:,} ms"

    def cost(self, attempt: Attempt) -> str | None:
        return None if attempt.cost_micros is None else console.money(attempt.cost_micros, attempt.currency)

    def about(self, attempt: Attempt) -> str:
        return _message_link(attempt.message_id)


@admin.register(Reply)
class ReplyAdmin(ReadOnlyAdmin):
    intro = "Texts that people sent to us, where the provider passes them on."
    empty_text = "Nobody has replied."
    list_display = ("received", "sender", "words", "provider")
    search_fields = ("number",)
    search_help_text = "Phone number, in any spelling"

    def matching(self, rows: QuerySet[Reply], term: str) -> QuerySet[Reply]:
        return rows.filter(number__in=phones.search_candidates(term))

    def received(self, reply: Reply) -> str:
        return console.moment(reply.received_at)

    @admin.display(description="From")
    def sender(self, reply: Reply) -> str:
        return console.recipient_link(reply.number, "sms")

    @admin.display(description="Text")
    def words(self, reply: Reply) -> str:
        return console.start(reply.text, 160)


@admin.register(WebhookRefusal)
class WebhookRefusalAdmin(ReadOnlyAdmin):
    intro = "Webhooks that could not prove their sender, and changed nothing. Check SMSGUARD_PUBLIC_URL and the secret."
    empty_text = "No webhook has been refused."
    list_display = ("__str__", "reason", "count", "last")
    ordering = ("-last_at",)

    def last(self, refusal: WebhookRefusal) -> str:
        return console.ago(refusal.last_at)
