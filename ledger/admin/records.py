"""Lists that are only read: provider calls, replies and refused webhooks."""

from datetime import datetime
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from ledger import ids
from ledger.admin import filters
from ledger.admin.base import ReadOnlyAdmin
from ledger.models import Attempt, Device, Reply, WebhookRefusal
from ledger.providers import registry
from ledger.templatetags import console
from ledger.values import phones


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
    list_display = ("started", "called", "outcome", "error", "latency", "delivery", "cost", "about")
    list_filter = (ByProvider, *filters.DAYS)

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"title": "Provider calls"}

    def detail_context(self, request: HttpRequest, row: Attempt) -> dict[str, Any]:
        title = f"Call {row.number} to {console.provider_name(row.provider)}"
        return {"title": title, "device": Device.objects.filter(id=row.target).first()}

    def dated(self, rows: QuerySet[Attempt], lookup: str, moment: datetime) -> QuerySet[Attempt]:
        """Bound the id as well, which sorts by age, so that either index can serve."""
        return rows.filter(**{f"id__{lookup}": ids.first_at(moment), f"started_at__{lookup}": moment})

    def get_ordering(self, request: HttpRequest) -> tuple[str, ...]:
        return ("-started_at",) if "provider" in request.GET else ("-id",)

    def started(self, attempt: Attempt) -> str:
        return console.moment(attempt.started_at)

    @admin.display(description="Provider")
    def called(self, attempt: Attempt) -> str:
        return console.provider_name(attempt.provider)

    def error(self, attempt: Attempt) -> str:
        return console.start(attempt.error_code, 40)

    def latency(self, attempt: Attempt) -> str | None:
        return None if attempt.latency_ms is None else f"{attempt.latency_ms:,} ms"

    def cost(self, attempt: Attempt) -> str | None:
        return None if attempt.cost_micros is None else console.money(attempt.cost_micros, attempt.currency)

    def about(self, attempt: Attempt) -> str:
        page = reverse("admin:ledger_message_change", args=[attempt.message_id])
        return format_html('<a href="{}">Message</a>', page)


@admin.register(Reply)
class ReplyAdmin(ReadOnlyAdmin):
    intro = "Texts that people sent to us, where the provider passes them on."
    empty_text = "Nobody has replied."
    detail_template = "console/reply.html"
    list_display = ("received", "sender", "words", "agent")
    list_select_related = ("agent",)
    list_filter = filters.DAYS
    dated_by = "received_at"
    ordering = ("-received_at",)
    search_fields = ("number",)
    search_help_text = "Phone number, in any spelling"

    def matching(self, rows: QuerySet[Reply], term: str) -> QuerySet[Reply]:
        return rows.filter(number__in=[term, *phones.search_candidates(term)])

    def detail_context(self, request: HttpRequest, row: Reply) -> dict[str, Any]:
        return {"title": "Reply"}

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
