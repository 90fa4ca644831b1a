"""Alerts, and whether they reached anybody."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import F, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.views.decorators.http import require_POST

from ledger.actions.users import Role
from ledger.admin import filters, pages
from ledger.admin.base import ReadOnlyAdmin
from ledger.alerts import announce, channels
from ledger.models import Alert, Notice
from ledger.templatetags import console


@admin.register(Alert)
class AlertAdmin(ReadOnlyAdmin):
    intro = "Each alert stands for one trouble, and closes when its cause is gone."
    empty_text = "No alert has been raised."
    list_display = ("title", "status", "raised", "delivery")
    list_filter = (filters.ByAgent,)
    above_template = "alerts/channels.html"
    detail_template = "alerts/alert.html"

    def routes(self) -> list[URLPattern]:
        return [pages.route("<int:alert_id>/dismiss/", _dismiss, "ledger_alert_dismiss", Role.OPERATOR)]

    def get_ordering(self, request: HttpRequest) -> list[Any]:
        return [F("resolved_at").desc(nulls_first=True), "-id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Alert]:
        return Alert.objects.prefetch_related("notices")

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"has_channel": bool(channels.destinations(None))}

    def detail_context(self, request: HttpRequest, row: Alert) -> dict[str, Any]:
        return {"title": "Alert"}

    def status(self, alert: Alert) -> str:
        return console.badge("Closed") if alert.resolved_at else console.badge("Open", "warn")

    def raised(self, alert: Alert) -> str:
        return console.ago(alert.raised_at)

    def delivery(self, alert: Alert) -> str:
        return ", ".join(f"{notice}: {_standing(notice)}" for notice in alert.notices.all()) or "Console only"


def _standing(notice: Notice) -> str:
    if notice.error:
        return "failing" if notice.due_at else "given up"
    return "waiting" if notice.due_at else "sent"


@require_POST
def _dismiss(request: HttpRequest, alert_id: int) -> HttpResponse:
    alert = get_object_or_404(Alert, id=alert_id, one_off=True)
    if announce.dismiss_by_hand(alert, by=pages.actor(request)):
        messages.success(request, "The alert is dismissed.")
    return redirect("admin:ledger_alert_changelist")
