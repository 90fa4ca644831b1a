"""The list of messages, its search and export, and a message's own page."""

import tempfile
from datetime import datetime
from functools import partial
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.urls import URLPattern
from django.utils import timezone

from ledger import ids
from ledger.actions import review
from ledger.actions.users import Role
from ledger.admin import bulk, filters, inbox, pages, resend, timeline
from ledger.admin.base import ReadOnlyAdmin
from ledger.admin.outlook import Forecast
from ledger.models import Device, Message
from ledger.recipients import search
from ledger.reconcile import reading
from ledger.reports import export
from ledger.reports.message_rows import DELIVERED_AT, SENT_AT
from ledger.states import WENT_OUT, Channel, State

LONGEST_TIMELINE = 300
WORKBOOK_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@admin.register(Message)
class MessageAdmin(ReadOnlyAdmin):
    change_list_template = "console/messages.html"
    detail_template = "console/message.html"
    empty_text = "No agent has asked for a message yet."
    search_fields = ("recipient",)
    search_help_text = "Phone number, user id, run id, message id or request id"
    list_filter = (
        filters.ByState,
        filters.ByChannel,
        filters.ByTraffic,
        filters.ByAgent,
        *filters.DAYS,
        filters.ByPurpose,
        filters.ByReview,
        filters.Scheduled,
        filters.ByCause,
        filters.ByRun,
        filters.Ticked,
    )

    def routes(self) -> list[URLPattern]:
        return [
            pages.route("export/", self.export_workbook, "export"),
            pages.route("export/csv/", self.export_csv, "export_csv"),
            pages.route("<uuid:pk>/resend/", resend.resend, "resend", Role.OPERATOR),
            *(
                pages.route(f"{action.name}/", partial(self.act, action=action), action.name, action.role)
                for action in bulk.ACTIONS
            ),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Message]:
        # A join would be made for every match, before the sort picks one page of them.
        return Message.objects.prefetch_related("agent", "run")

    def get_ordering(self, request: HttpRequest) -> tuple[str, ...]:
        """Follow an index that the filter can use, or the database walks every id to fill a page."""
        if "scheduled" in request.GET:
            return ("send_at", "id")
        if request.GET.get("q") or "run" in request.GET:
            return ("-created_at", "-id")
        return ("-state", "-changed_at", "-id") if "review" in request.GET else ("-id",)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Message], search_term: str
    ) -> tuple[QuerySet[Message], bool]:
        if not request.GET.get("q", "").strip():
            return queryset, False
        # Kept on the request, for the page to name what was found.
        found = vars(request)["found"] = search.find(request.GET["q"])
        return queryset.filter(found.condition()), False

    def dated(self, rows: QuerySet[Message], lookup: str, moment: datetime) -> QuerySet[Message]:
        """Go by the primary key, since ids sort by age."""
        return rows.filter(**{f"id__{lookup}": ids.first_at(moment)})

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        if "scheduled" in request.GET:
            return {"title": "Scheduled", "scheduled": True, "bulk_actions": bulk.for_state(request, State.QUEUED)}
        state, code = request.GET.get("state__exact", ""), request.GET.get("code", "")
        return {"bulk_actions": bulk.for_state(request, state, code)}

    def detail_context(self, request: HttpRequest, row: Message) -> dict[str, Any]:
        attempts = list(row.attempts.order_by("-number")[:LONGEST_TIMELINE])[::-1]
        events = list(row.events.order_by("-id")[:LONGEST_TIMELINE])[::-1]
        devices = Device.objects.in_bulk({*(row.devices or ()), *(a.target for a in attempts if a.target)})
        last_calls = {attempt.target: attempt for attempt in attempts}
        return {
            "title": f"To {row.recipient or 'an erased person'}",
            "verdict": timeline.verdict(row),
            "timeline": timeline.of(row, events, attempts, devices),
            "devices": [(devices.get(key), last_calls.get(key)) for key in row.devices or ()],
            "card": inbox.cards([row])[0] if row.state == State.HELD else None,
            "outlook": Forecast([row]).of(row) if row.state == State.QUEUED else None,
            "times": Message.objects.values(sent=SENT_AT, delivered=DELIVERED_AT).get(id=row.id),
            "links": timeline.links(row),
            "actions": bulk.for_message(request, row),
            "evidence": reading.evidence(row.provider, row.changed_at) if row.state == State.UNKNOWN else "",
            "awaits_price": row.channel == Channel.SMS and row.state in WENT_OUT,
            "resendable": row.state in review.RESENDABLE and not review.is_superseded(row) and row.recipient,
        }

    def filtered(self, request: HttpRequest) -> QuerySet[Message]:
        """Return what the list would show under this request's search and filters, on all of its pages."""
        found: QuerySet[Message] = self.get_changelist_instance(request).queryset
        return found

    def export_workbook(self, request: HttpRequest) -> HttpResponseBase:
        messages = self.filtered(request)
        if messages.order_by()[export.MOST_IN_WORKBOOK :].exists():
            return pages.render(
                request, "console/too_many.html", "Too many for a workbook", most=export.MOST_IN_WORKBOOK
            )
        file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
        export.write_workbook(file, messages, by=pages.actor(request), filters=self._filters_used(request))
        file.seek(0)
        return FileResponse(file, as_attachment=True, filename=_export_name("xlsx"), content_type=WORKBOOK_TYPE)

    def export_csv(self, request: HttpRequest) -> StreamingHttpResponse:
        lines = export.as_csv(self.filtered(request), by=pages.actor(request), filters=self._filters_used(request))
        disposition = f'attachment; filename="{_export_name("csv")}"'
        return StreamingHttpResponse(lines, "text/csv; charset=utf-8", headers={"Content-Disposition": disposition})

    def _filters_used(self, request: HttpRequest) -> list[str]:
        return [name for name in request.GET if name == "q" or self.lookup_allowed(name, "")]

    def act(self, request: HttpRequest, action: bulk.Action) -> HttpResponse:
        return bulk.confirm(request, action, self.filtered(request))


def _export_name(extension: str) -> str:
    return f"messages-{timezone.localtime():%Y-%m-%d-%H%M}.{extension}"
