"""Push devices. No page shows a whole token."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern

from ledger.actions.users import Role
from ledger.admin import filters, pages
from ledger.admin.base import ReadOnlyAdmin
from ledger.models import Device
from ledger.recipients import devices
from ledger.templatetags import console


@admin.register(Device)
class DeviceAdmin(ReadOnlyAdmin):
    intro = "A push goes to each live device of its user."
    empty_text = "No agent has registered a device yet."
    detail_template = "console/device.html"
    fields = ("agent", "device_id", "platform", "time_zone", "status", "cause", "registered_at", "changed_at")
    list_display = ("device", "user", "agent", "platform", "standing", "cause", "changed")
    list_select_related = ("agent",)
    list_filter = ("status", "platform", filters.ByAgent)
    search_fields = ("user_id",)
    search_help_text = "A whole user id or device id"

    def routes(self) -> list[URLPattern]:
        return [pages.route("<int:pk>/restore/", restore, "restore", Role.OPERATOR)]

    def matching(self, rows: QuerySet[Device], term: str) -> QuerySet[Device]:
        return rows.filter(Q(user_id=term) | Q(device_id=term))

    def device(self, device: Device) -> str:
        return console.start(device.device_id)

    def user(self, device: Device) -> str:
        return console.recipient_link(device.user_id, "push")

    @admin.display(description="Status")
    def standing(self, device: Device) -> str:
        return console.device_badge(device)

    def changed(self, device: Device) -> str:
        return console.ago(device.changed_at)


def restore(request: HttpRequest, pk: int) -> HttpResponse:
    device = get_object_or_404(Device, pk=pk)
    back = console.page_of(device)

    def act(data: dict[str, Any]) -> HttpResponse:
        devices.restore(device, by=pages.actor(request), note=data["note"])
        messages.success(request, "The device is live again.")
        return redirect(back)

    lead = "Restore it once the cause is fixed. If the provider refuses its token again, it is suspended again."
    form = pages.NoteForm(pages.posted(request))
    return pages.ask(request, form, act, title=f"Restore {device}", button="Restore", back=back, lead=lead)
