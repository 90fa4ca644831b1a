"""The audit log, with one row for one action."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import Count, Min, Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from ledger.admin import filters, pages, timeline
from ledger.admin.base import ReadOnlyAdmin
from ledger.models import Agent, Event, Message
from ledger.models.events import ROUTINE_KINDS
from ledger.recipients import search
from ledger.states import Channel
from ledger.templatetags import console

Kind = Event.Kind
SHOWN = 50
# Data that means nothing to a reader, or that the row shows as its subject.
_UNSAID = {"digest", "original", "copy", "attempt", "number", "user", "template"}
# These are noted on both a message and its successor.
_ON_BOTH = {Kind.RESENT, Kind.EDITED, Kind.REPLACED}


class ByKind(filters.Filter):
    title, parameter_name = "kind", "kind__exact"

    def choices_for(self, value: str | None) -> filters.Choices:
        return sorted(((kind.value, str(kind.label)) for kind in Kind), key=lambda choice: choice[1])

    def narrow(self, rows: filters.Rows, value: str) -> filters.Rows:
        return rows.filter(kind=value)


class ByPerson(filters.Filter):
    title, parameter_name = "person", "actor"

    def choices_for(self, value: str | None) -> filters.Choices:
        users = User.objects.order_by("username").values_list("username", flat=True)
        others = [Event.BY_COMMAND, Event.BY_AGENT, Event.BY_PROVIDER, Event.BY_SMSGUARD]
        return [(name, name) for name in dict.fromkeys([*users, *others, *filter(None, [value])])]

    def narrow(self, rows: filters.Rows, value: str) -> filters.Rows:
        return rows.filter(actor=value)


@admin.register(Event)
class EventAdmin(ReadOnlyAdmin):
    intro = "Who did what, when and why. Choose a kind to see routine events, such as holds and receipts."
    detail_template = "console/event.html"
    list_display = ("what", "when", "who", "about", "details", "why")
    list_filter = (ByPerson, ByKind, *filters.DAYS)
    dated_by = "at"
    search_fields = ("message",)
    search_help_text = "Subject: a number, message, run, agent, user or template"

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"title": "Audit log"}

    def detail_context(self, request: HttpRequest, row: Event) -> dict[str, Any]:
        touched = Event.objects.exclude(kind__in=ROUTINE_KINDS).filter(at=row.at, actor=row.actor).values("message")
        return {
            "title": self.what(row),
            "about": self.about(row),
            "details": console.reveal(_details(row)),
            "note": timeline.note_of(row, row.message),
            "newest": pages.newest(Message.objects.filter(id__in=touched), SHOWN),
        }

    def get_queryset(self, request: HttpRequest) -> QuerySet[Event]:
        return Event.objects.prefetch_related("agent", "run", "message")

    def matching(self, rows: QuerySet[Event], term: str) -> QuerySet[Event]:
        found = search.find(term)
        numbers = [name for channel, name in found.recipients if channel == Channel.SMS]
        named = Q(data__number__in=numbers) | Q(data__user__iexact=term) | Q(data__template=term)
        return rows.filter(
            Q(message__in=found.message_ids)
            | Q(message__in=Message.objects.filter(recipient__in=[name for _, name in found.recipients]))
            | Q(run__in=found.runs)
            | Q(agent__in=list(Agent.objects.filter(name__iexact=term)))
            # No index covers the data, but one covers the few events that are about no message.
            | Q(named, message=None)
        )

    def rows_on_page(self, request: HttpRequest, rows: QuerySet[Event], page: slice) -> list[Event]:
        """Return the first event of each action. The events of one action share their actor and their time."""
        if request.GET.get(ByKind.parameter_name) in ROUTINE_KINDS:
            return list(rows[page])
        deeds = rows.exclude(kind__in=ROUTINE_KINDS)
        if not request.GET.get("q"):
            # An erasure ends with an event that sums it up.
            deeds = deeds.exclude(kind=Kind.ERASED, message__isnull=False)
        actions = deeds.values("at", "actor").annotate(first=Min("id"), size=Count("message", distinct=True))
        sizes = {action["first"]: action["size"] for action in actions.order_by("-at", "actor")[page]}
        events = self.get_queryset(request).in_bulk(sizes)
        for key, size in sizes.items():
            vars(events[key])["size"] = size
        return [events[key] for key in sizes]

    def what(self, event: Event) -> str:
        return event.get_kind_display().capitalize()

    def when(self, event: Event) -> str:
        return console.moment(event.at)

    def who(self, event: Event) -> str:
        return console.actor_name(event.actor)

    def about(self, event: Event) -> str:
        size = vars(event).get("size", 1)
        if event.message and size > 1 and event.kind not in _ON_BOTH:
            return format_html('<a href="{}">{} messages</a>', console.page_of(event), f"{size:,}")
        if event.message:
            page = reverse("admin:ledger_message_change", args=[event.message_id])
            whom = console.start(event.message.recipient or "an erased person", 40)
            return format_html('<a href="{}">Message to {}</a>', page, whom)
        if event.data.get("number"):
            return console.recipient_link(event.data["number"], Channel.SMS)
        for name in ("user", "template"):
            if name in event.data:
                return console.start(f"The {name} {event.data[name]}")
        return console.link(event.run or event.agent)

    def details(self, event: Event) -> str:
        return console.start(_details(event), 200)

    def why(self, event: Event) -> str:
        return console.start(timeline.note_of(event, event.message))


def _details(event: Event) -> str:
    said = {name: value for name, value in event.data.items() if value and name not in _UNSAID}
    texts = {name: ", ".join(map(str, value)) if isinstance(value, list) else value for name, value in said.items()}
    return "; ".join(f"{console.words(name)}: {text}" for name, text in texts.items())
