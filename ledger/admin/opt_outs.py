"""The suppression list: recording, lifting and importing opt-outs."""

from collections import defaultdict
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.core import signing
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse

from ledger.actions.users import Role
from ledger.admin import fields, pages
from ledger.admin.base import ReadOnlyAdmin
from ledger.errors import Invalid
from ledger.models import OptOut
from ledger.recipients import opt_out_file, opt_outs, search
from ledger.states import Channel
from ledger.templatetags import console
from ledger.values import phones
from ledger.values.plurals import counted

LIST = "admin:ledger_optout_changelist"
NUMBERS_PREVIEWED = 100
# Any others are named by their lines alone: a browser cannot show a table of 100,000.
PROBLEMS_IN_FULL = 500
_SALT = "opt-out import"


class Record(forms.Form):
    number = forms.CharField(label="Phone number", widget=forms.TelInput)
    note = pages.note_field("How did they ask?")

    def clean_number(self) -> str:
        try:
            return phones.identify(self.cleaned_data["number"], settings.SMSGUARD_DEFAULT_REGION)
        except phones.BadNumber as error:
            raise forms.ValidationError(str(error)) from None


class Upload(forms.Form):
    file = forms.FileField(
        label="CSV file", help_text=f"Up to {opt_out_file.MAX_ROWS:,} rows, with a column of numbers."
    )
    region = forms.CharField(
        label="Country of numbers that have no country code",
        required=False,
        help_text="Such as US or GB. Left empty, those numbers are listed as unreadable instead of being guessed.",
    )

    def clean_region(self) -> str | None:
        try:
            return fields.region(self.cleaned_data["region"]) if self.cleaned_data["region"] else None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class Import(forms.Form):
    # The previewed numbers travel in the page, so that no copy of the file is left on the server.
    numbers = forms.CharField(widget=forms.HiddenInput)
    note = pages.note_field("Where is the list from?")

    def clean_numbers(self) -> list[str]:
        try:
            return list(signing.loads(self.cleaned_data["numbers"], salt=_SALT))
        except signing.BadSignature:
            raise forms.ValidationError("The preview is damaged. Upload the file again.") from None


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
            pages.route("import/", upload, "upload_opt_outs", Role.OPERATOR),
            pages.route("import/confirm/", confirm_import, "import_opt_outs", Role.OPERATOR),
        ]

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
        messages.success(request, "Recorded the opt-out." if new else "This number had already opted out.")
        return redirect(console.recipient_page(data["number"], Channel.SMS))

    form = Record(pages.posted(request), initial={"number": request.GET.get("number")})
    lead = "No agent will be able to text this number, and whatever waits for it is stopped."
    return pages.ask(request, form, act, title="Record an opt-out", button="Record", back=reverse(LIST), lead=lead)


def lift(request: HttpRequest, pk: int) -> HttpResponse:
    opt_out = get_object_or_404(OptOut, pk=pk)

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
    )


def upload(request: HttpRequest) -> HttpResponse:
    def act(data: dict[str, Any]) -> HttpResponse:
        try:
            return _preview(request, opt_out_file.read(data["file"].read(opt_out_file.MAX_BYTES + 1), data["region"]))
        except opt_out_file.BadFile as error:
            raise Invalid("file", str(error)) from None

    form = Upload(pages.posted(request), request.FILES or None, initial={"region": settings.SMSGUARD_DEFAULT_REGION})
    lead = "You will see what was read before anything is imported."
    return pages.ask(request, form, act, title="Import opt-outs", button="Preview", back=reverse(LIST), lead=lead)


def _preview(request: HttpRequest, reading: opt_out_file.Reading) -> HttpResponse:
    numbers = list(dict.fromkeys(number.e164 for number in reading.numbers))
    return pages.render(
        request,
        "console/import_preview.html",
        "Check before importing",
        form=Import(initial={"numbers": signing.dumps(numbers, salt=_SALT, compress=True)}),
        distinct=len(numbers),
        twice=len(reading.numbers) - len(numbers),
        sample=reading.numbers[:NUMBERS_PREVIEWED],
        unshown=len(reading.numbers[NUMBERS_PREVIEWED:]),
        unread=len(reading.problems),
        problems=reading.problems[:PROBLEMS_IN_FULL],
        other_problems=_lines_by_cause(reading.problems[PROBLEMS_IN_FULL:]),
    )


def _lines_by_cause(problems: list[opt_out_file.Problem]) -> list[tuple[str, str]]:
    """Each cause with its lines, of which neighbours are written as a range."""
    spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for line, _, why in problems:
        follows_on = spans[why] and spans[why][-1][1] == line - 1
        spans[why].append((spans[why].pop()[0] if follows_on else line, line))
    return [(why, ", ".join(f"{a}–{b}" if a < b else str(a) for a, b in own)) for why, own in spans.items()]


def confirm_import(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect("admin:upload_opt_outs")

    def act(data: dict[str, Any]) -> HttpResponse:
        new = opt_outs.add(data["numbers"], source=OptOut.Source.IMPORT, by=pages.actor(request), note=data["note"])
        known = len(data["numbers"]) - new
        messages.success(request, f"Imported {counted(new, 'new opt-out')}; {known:,} already on the list.")
        return redirect(LIST)

    back = reverse("admin:upload_opt_outs")
    return pages.ask(request, Import(request.POST), act, title="Import opt-outs", button="Import", back=back)
