"""The suppression list: recording, lifting and exporting opt-outs."""

import csv
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse

from ledger.actions.users import Role
from ledger.admin import opt_out_import, opt_out_queue, pages
from ledger.admin.base import ReadOnlyAdmin
from ledger.models import OptOut
from ledger.recipients import consent, opt_outs, search
from ledger.reports import opt_out_list
from ledger.states import Channel
from ledger.templatetags import console
from ledger.values import phones

LIST = "admin:ledger_optout_changelist"


class Record(forms.Form):
    number = forms.CharField(label="Phone number", widget=forms.TelInput)
    note = pages.note_field("How did they ask?")

    def clean_number(self) -> str:
        try:
            return phones.identify(self.cleaned_data["number"], settings.SMSGUARD_DEFAULT_REGION)
        except phones.BadNumber as error:
            raise forms.ValidationError(str(error)) from None


@admin.register(OptOut)
class OptOutAdmin(ReadOnlyAdmin):
    intro = "No agent can text these numbers, and nobody can approve a text to them."
    empty_text = "Nobody has opted out."
    change_list_template = "console/opt_outs.html"
    detail_template = "console/opt_out.html"
    fields = ("number", "sandbox", "source", "actor", "note", "created_at")
    list_display = ("handset", "applies_to", "source", "recorded_by", "why", "since")
    list_filter = ("source",)
    search_fields = ("number",)
    search_help_text = "Phone number, in any spelling"

    def routes(self) -> list[URLPattern]:
        return [
            pages.route("add/", record, "ledger_optout_add"),
            pages.route("<int:pk>/lift/", lift, "lift", Role.OPERATOR),
            pages.route("export/", export, "export_opt_outs", Role.OPERATOR),
            pages.route("import/", opt_out_import.upload, "upload_opt_outs", Role.OPERATOR),
            pages.route("import/confirm/", opt_out_import.review, "import_opt_outs", Role.OPERATOR),
            pages.route("possible/", opt_out_queue.queue, "possible_opt_outs"),
            pages.route("possible/decide/", opt_out_queue.decide, "decide_opt_out"),
        ]

    def detail_context(self, request: HttpRequest, row: OptOut) -> dict[str, Any]:
        return {"consent_history": consent.history(row.digest)}

    def matching(self, rows: QuerySet[OptOut], term: str) -> QuerySet[OptOut]:
        return rows & search.opt_outs_among(phones.search_candidates(term))

    @admin.display(description="Number")
    def handset(self, opt_out: OptOut) -> str:
        return str(opt_out)

    def applies_to(self, opt_out: OptOut) -> str:
        return "Test agents" if opt_out.sandbox else "All agents"

    def recorded_by(self, opt_out: OptOut) -> str:
        return opt_out.actor

    @admin.display(description="Note")
    def why(self, opt_out: OptOut) -> str:
        return console.start(opt_out.note)

    def since(self, opt_out: OptOut) -> str:
        return console.ago(opt_out.created_at)


def record(request: HttpRequest) -> HttpResponse:
    def act(data: dict[str, Any]) -> HttpResponse:
        new = opt_outs.add([data["number"]], source=OptOut.Source.CONSOLE, by=pages.actor(request), note=data["note"])
        messages.success(
            request,
            "Recorded the opt-out." if new else "This number had already opted out. Your note is in its history.",
        )
        return redirect(console.recipient_page(data["number"], Channel.SMS))

    form = Record(pages.posted(request), initial={"number": request.GET.get("number")})
    lead = "No agent will be able to text this number, and whatever waits for it is stopped."
    return pages.ask(request, form, act, title="Record an opt-out", button="Record", back=reverse(LIST), lead=lead)


def lift(request: HttpRequest, pk: int) -> HttpResponse:
    opt_out = get_object_or_404(OptOut, pk=pk)

    def requests() -> dict[str, Any]:
        """A request to stop that came after the page was opened must not be lifted unseen."""
        OptOut.objects.filter(pk=pk).select_for_update().first()
        standing = opt_outs.standing(opt_out.digest, opt_out.sandbox)
        return {"Requests to stop": sorted(standing.values_list("id", flat=True))}

    def act(data: dict[str, Any]) -> HttpResponse:
        opt_outs.lift(OptOut.objects.filter(pk=pk), by=pages.actor(request), note=data["note"])
        messages.success(request, "Lifted the opt-out.")
        return redirect(LIST)

    return pages.ask(
        request,
        pages.ReasonForm(pages.posted(request)),
        act,
        title=f"Lift the opt-out of {opt_out}",
        button="Lift",
        back=console.page_of(opt_out),
        lead="Agents will be able to text this number again. A provider may keep its own block until they reply START.",
        warning="Lift it only if the person has asked for texts again.",
        danger=True,
        stored=requests,
    )


def export(request: HttpRequest) -> HttpResponse:
    response = HttpResponse(
        content_type="text/csv", headers={"Content-Disposition": 'attachment; filename="opt-outs.csv"'}
    )
    csv.writer(response).writerows(opt_out_list.rows(by=pages.actor(request)))
    return response
