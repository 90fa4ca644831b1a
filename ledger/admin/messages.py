"""The list of messages, its search and export, and a message's own page."""

from datetime import datetime
from functools import partial
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.urls import URLPattern
from django.utils import timezone

from ledger import ids
from ledger.actions import review
from ledger.actions.users import Role
from ledger.admin import bulk, filters, pages, resend, story
from ledger.admin.base import ReadOnlyAdmin
from ledger.models import Device, Message
from ledger.recipients import search
from ledger.reconcile import reading
from ledger.reports import export, waiting
from ledger.states import WENT_OUT, Channel, State

LONGEST_TIMELINE = 300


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
        filters.ByAgent,
        *filters.DAYS,
        filters.ByReview,
        filters.ByCause,
        filters.ByRun,
        filters.Ticked,
    )

    def routes(self) -> list[URLPattern]:
        return [
            pages.route("export/", self.export, "export"),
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
        """In the order of an index that the filter can use, or the database walks every id to fill a page."""
        if request.GET.get("q") or "run" in request.GET:
            return ("-created_at", "-id")
        return ("-state", "-changed_at", "-id") if "review" in request.GET else ("-id",)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Message], search_term: str
    ) -> tuple[QuerySet[Message], bool]:
        if not request.GET.get("q", "").strip():
            return queryset, False
        found = vars(request)["found"] = search.find(request.GET["q"])
        return queryset.filter(found.condition()), False

    def dated(self, rows: QuerySet[Message], lookup: str, moment: datetime) -> QuerySet[Message]:
        """Go by the primary key, since ids sort by age."""
        return rows.filter(**{f"id__{lookup}": ids.first_at(moment)})

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"bulk_actions": bulk.for_state(request, request.GET.get("state__exact", ""))}

    def detail_context(self, request: HttpRequest, row: Message) -> dict[str, Any]:
        attempts = list(row.attempts.order_by("-number")[:LONGEST_TIMELINE])[::-1]
        events = list(row.events.order_by("-id")[:LONGEST_TIMELINE])[::-1]
        devices = Device.objects.in_bulk({*(row.devices or ()), *(a.target for a in attempts if a.target)})
        last_calls = {attempt.target: attempt for attempt in attempts}
        return {
            "title": f"To {row.recipient or 'an erased person'}",
            "verdict": story.verdict(row),
            "timeline": story.timeline(row, events, attempts, devices),
            "devices": [(devices.get(key), last_calls.get(key)) for key in row.devices or ()],
            "card": waiting.with_context([row])[0] if row.state == State.HELD else None,
            "actions": bulk.for_message(request, row),
            "evidence": reading.evidence(row.provider, row.changed_at) if row.state == State.UNKNOWN else "",
            "awaits_price": row.channel == Channel.SMS and row.state in WENT_OUT,
            "resendable": row.state in review.RESENDABLE and not row.successor_id and row.recipient,
        }

    def filtered(self, request: HttpRequest) -> QuerySet[Message]:
        """Return what the list would show under this request's search and filters, on all of its pages."""
        found: QuerySet[Message] = self.get_changelist_instance(request).queryset
        return found

    def export(self, request: HttpRequest) -> StreamingHttpResponse:
        used = [name for name in request.GET if name == "q" or self.lookup_allowed(name, "")]
        lines = export.as_csv(self.filtered(request), by=pages.actor(request), filters=used)
        disposition = f'attachment; filename="messages-{timezone.now():%Y-%m-%d-%H%M}.csv"'
        return StreamingHttpResponse(lines, "text/csv; charset=utf-8", headers={"Content-Disposition": disposition})

    def act(self, request: HttpRequest, action: bulk.Action) -> HttpResponse:
        return bulk.confirm(request, action, self.filtered(request))
