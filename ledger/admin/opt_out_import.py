"""Importing a file of opt-outs: upload it, check and change how it is read, then import what was shown."""

from collections import defaultdict
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from ledger.admin import pages
from ledger.errors import Invalid
from ledger.models import OptOut
from ledger.recipients import opt_out_columns, opt_out_file, opt_outs
from ledger.recipients.opt_out_file import BadFile, Choices, Problem, Reading, Table
from ledger.values import countries
from ledger.values.plurals import counted

LIST = "admin:ledger_optout_changelist"
NUMBERS_PREVIEWED = 100
# Any others are named by their lines alone: a browser cannot show a table of 100,000.
PROBLEMS_IN_FULL = 500
# Rows can be chosen by this many of each column's commonest values.
MOST_VALUES = 30
ALL_ROWS = "all"
NO_COLUMN = "none"
_SALT = "opt-out import"
_SALT_OF_NUMBERS = "opt-out import: numbers"


class RegionForm(forms.Form):
    region = forms.CharField(
        label="Country of numbers that have none",
        required=False,
        help_text="Such as US or GB. Left empty, those numbers are listed as unreadable instead of being guessed.",
    )

    def clean_region(self) -> str | None:
        typed = self.cleaned_data["region"]
        region = countries.region_named(typed)
        if typed and not region:
            raise forms.ValidationError("This is not a country. Give its two-letter code, such as US.")
        return region


class Upload(RegionForm):
    file = forms.FileField(label="CSV file", help_text=f"Up to {opt_out_file.MAX_ROWS:,} rows.")
    field_order = ["file"]


class HowToRead(RegionForm):
    """Each choice is required, so that one which the file leaves open has to be made by the operator."""

    columns = forms.TypedMultipleChoiceField(
        label="Columns of numbers", coerce=int, widget=forms.CheckboxSelectMultiple
    )
    country = forms.ChoiceField(
        label="Column of countries", help_text="A row's own country comes before the one below."
    )
    rows = forms.MultipleChoiceField(
        label="Rows that count", widget=forms.SelectMultiple({"size": 6}), help_text="You can pick several values."
    )
    note = pages.note_field("Where is the list from?")
    field_order = ["columns", "country", "region", "rows"]

    def __init__(self, table: Table, data: Any, questions: dict[str, str]) -> None:
        super().__init__(data)
        columns = [(str(column), table.name(column)) for column in range(len(table.headings))]
        self.conditions = _conditions(table)
        by_value = [
            (key, f"{table.name(column)}: {value[:60] or '(empty)'}")
            for key, (column, value) in self.conditions.items()
        ]
        offered = {
            "columns": columns,
            "country": [("", "Choose…"), (NO_COLUMN, "None"), *columns],
            "rows": [(ALL_ROWS, "Every row"), *by_value],
        }
        for name, choices in offered.items():
            self.fields[name].choices = choices  # type: ignore[attr-defined]
            self.fields[name].error_messages["required"] = questions.get(name) or "Choose one."

    def clean_rows(self) -> list[tuple[int, str]]:
        chosen = self.cleaned_data["rows"]
        if ALL_ROWS in chosen and len(chosen) > 1:
            raise forms.ValidationError("Choose every row, or some values, but not both.")
        return [self.conditions[key] for key in chosen if key != ALL_ROWS]

    def choices(self) -> Choices:
        data = self.cleaned_data
        country = None if data["country"] == NO_COLUMN else int(data["country"])
        return Choices(data["region"], data["columns"], country, data["rows"])


def upload(request: HttpRequest) -> HttpResponse:
    def act(data: dict[str, Any]) -> HttpResponse:
        try:
            text = opt_out_file.decode(data["file"].read(opt_out_file.MAX_BYTES + 1))
            table = opt_out_file.parse(text)
        except BadFile as error:
            raise Invalid("file", str(error)) from None
        # The file travels in the page, so that no copy of it is left on the server.
        carried = signing.dumps(text, salt=_SALT, compress=True)
        return _preview(request, carried, table, _suggested(table, data["region"]))

    form = Upload(pages.posted(request), request.FILES or None, initial={"region": settings.SMSGUARD_DEFAULT_REGION})
    lead = "You will see what was read, and can change it, before anything is imported."
    return pages.ask(request, form, act, title="Import opt-outs", button="Preview", back=reverse(LIST), lead=lead)


def review(request: HttpRequest) -> HttpResponse:
    """Preview the file again under new choices, or import it if the numbers are those that were shown."""
    carried, pressed = request.POST.get("file", ""), request.POST.get("import")
    try:
        table = opt_out_file.parse(signing.loads(carried, salt=_SALT))
        shown = signing.loads(pressed, salt=_SALT_OF_NUMBERS) if pressed else None
    except signing.BadSignature:
        messages.error(request, "Nothing was imported, as the preview is gone or damaged. Upload the file again.")
        return redirect("admin:upload_opt_outs")
    form = HowToRead(table, request.POST, {})
    if shown and form.is_valid():
        numbers, choices = shown["numbers"], form.choices()
        if shown["choices"] == repr(choices) or opt_out_file.read(table, choices).distinct() == numbers:
            new = opt_outs.add(
                numbers, source=OptOut.Source.IMPORT, by=pages.actor(request), note=form.cleaned_data["note"]
            )
            messages.success(
                request, f"Imported {counted(new, 'new opt-out')}; {len(numbers) - new:,} already on the list."
            )
            return redirect(LIST)
        messages.warning(request, "Nothing was imported yet: your changes give other numbers. Check them first.")
    return _preview(request, carried, table, form)


def _suggested(table: Table, region: str | None) -> HowToRead:
    """Fill in the form from the file, and leave empty each choice that needs a person."""
    country, country_question = opt_out_columns.country_column(table)
    columns, columns_question = opt_out_columns.number_columns(table, Choices(region, [], country))
    rows_question = opt_out_columns.row_question(table)
    data = {
        "region": region,
        "columns": columns,
        "country": "" if country_question else NO_COLUMN if country is None else country,
        "rows": [] if rows_question else [ALL_ROWS],
    }
    return HowToRead(table, data, {"columns": columns_question, "country": country_question, "rows": rows_question})


def _conditions(table: Table) -> dict[str, tuple[int, str]]:
    """Return the columns and values that rows can be chosen by. A long list of names offers none."""
    conditions = {}
    for column in range(len(table.headings)):
        counts = table.values(column)
        for index, (value, count) in enumerate(counts.most_common(MOST_VALUES)):
            if (count > 1 or len(counts) <= MOST_VALUES) and not opt_out_file.has_number(value):
                conditions[f"{column}:{index}"] = column, value
    return conditions


def _signed(numbers: list[str], choices: Choices) -> str:
    """Return what the Import button posts. It carries the numbers, because reading them is the slowest step."""
    return signing.dumps({"numbers": numbers, "choices": repr(choices)}, salt=_SALT_OF_NUMBERS, compress=True)


def _preview(request: HttpRequest, carried: str, table: Table, form: HowToRead) -> HttpResponse:
    reading = opt_out_file.read(table, form.choices()) if form.is_valid() else Reading()
    numbers = reading.distinct()
    return pages.render(
        request,
        "console/import_preview.html",
        "Check before importing",
        form=form,
        carried=carried,
        described=opt_out_columns.describe(table, form.choices()) if form.is_valid() else "",
        headings=[table.name(column) for column in range(len(table.headings))],
        first_rows=table.rows[:5],
        signed_numbers=_signed(numbers, form.choices()) if numbers else "",
        distinct=len(numbers),
        twice=len(reading.numbers) - len(numbers),
        left_out=reading.rows_left_out,
        sample=reading.numbers[:NUMBERS_PREVIEWED],
        unshown=len(reading.numbers[NUMBERS_PREVIEWED:]),
        unread=len(reading.problems),
        problems=reading.problems[:PROBLEMS_IN_FULL],
        other_problems=_lines_by_cause(reading.problems[PROBLEMS_IN_FULL:]),
    )


def _lines_by_cause(problems: list[Problem]) -> list[tuple[str, str]]:
    """Return each cause with its lines, of which neighbours are written as a range."""
    spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for line, _, why in problems:
        follows_on = spans[why] and spans[why][-1][1] == line - 1
        first = spans[why].pop()[0] if follows_on else line
        spans[why].append((first, line))
    return [(why, ", ".join(f"{a}–{b}" if a < b else str(a) for a, b in own)) for why, own in spans.items()]
