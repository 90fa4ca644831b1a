"""Message templates, with a preview."""

from functools import partial
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, reverse

from ledger.actions import edits, previews
from ledger.actions.users import Role
from ledger.admin import pages, stale
from ledger.admin.base import ReadOnlyAdmin
from ledger.admin.fields import TextField
from ledger.models import Template
from ledger.models.devices import Platform
from ledger.templatetags import console

LIST = "admin:ledger_template_changelist"
LONGEST_SOURCE = 10_000


class TemplateForm(forms.ModelForm[Template]):
    text = TextField(max_length=LONGEST_SOURCE, help_text="Write a variable as {name}, and a brace as {{ or }}.")
    title = forms.CharField(max_length=LONGEST_SOURCE, required=False, help_text="Used by push only.")
    platform = forms.ChoiceField(
        choices=[("", "Any"), *Platform.choices], required=False, help_text="Push only to devices of this platform."
    )
    samples = TextField(
        label="Sample values",
        rows=2,
        required=False,
        max_length=LONGEST_SOURCE,
        help_text="For the preview only: one name=value per line.",
    )
    note = pages.note_field()
    field_order = ["name", "text", "samples"]

    class Meta:
        model = Template
        fields = ["name", "text", "title", "platform", "device_id"]
        help_texts = {"name": "The name that agents ask for. It cannot be changed later."}

    def __init__(self, data: Any, template: Template | None) -> None:
        super().__init__(data, instance=template)
        self.fields["name"].disabled = template is not None

    def clean(self) -> dict[str, Any]:
        draft = Template(**{name: self.cleaned_data.get(name, "") for name in self.Meta.fields})
        fault = previews.of(draft, {}).fault if "text" in self.cleaned_data else None
        if fault:
            self.add_error(fault.field, str(fault))
        return self.cleaned_data

    def preview(self) -> previews.Preview:
        """Preview what is in the fields now, valid or not."""
        typed = {name: self.fields[name].to_python(self[name].value()) for name in [*self.Meta.fields, "samples"]}
        lines = [line.partition("=") for line in str(typed.pop("samples")).splitlines()]
        return previews.of(Template(**typed), {name.strip(): value.strip() for name, _, value in lines})


@admin.register(Template)
class TemplateAdmin(ReadOnlyAdmin):
    intro = "An agent can send a template's name and variables in place of a text."
    empty_text = "There is no template yet."
    add_label = "Add a template"
    detail_template = "console/template.html"
    list_display = ("name", "words", "updated")
    ordering = ("name",)

    def routes(self) -> list[URLPattern]:
        route = partial(pages.route, role=Role.OPERATOR)
        return [
            route("add/", edit, "ledger_template_add"),
            route("<int:pk>/edit/", edit, "edit_template"),
            route("<int:pk>/delete/", delete, "delete_template"),
            route("preview/", preview, "preview_template"),
        ]

    def detail_context(self, request: HttpRequest, row: Template) -> dict[str, Any]:
        return {"preview": previews.of(row, {})}

    @admin.display(description="Text")
    def words(self, template: Template) -> str:
        return console.start(template.text, 160)

    def updated(self, template: Template) -> str:
        return console.ago(template.updated_at)


def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    template = None if pk is None else get_object_or_404(Template, pk=pk)
    form = TemplateForm(pages.posted(request), template)

    def act(data: dict[str, Any]) -> HttpResponse:
        edits.save_template(form.instance, by=pages.actor(request), note=data["note"])
        messages.success(request, "Saved. Messages that already have their text keep it.")
        return redirect(console.page_of(form.instance))

    title, back = (f"Edit {template}", console.page_of(template)) if template else ("Add a template", reverse(LIST))
    return pages.ask(
        request,
        form,
        act,
        template="console/template_form.html",
        title=title,
        button="Save",
        back=back,
        stored=partial(_stored, template) if template else None,
    )


def _stored(template: Template) -> stale.Values:
    return stale.values_of(template, TemplateForm.Meta.fields)


def preview(request: HttpRequest) -> HttpResponse:
    form = TemplateForm(request.POST, None)
    return TemplateResponse(request, "console/parts/preview.html", {"preview": form.preview()})


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    template = get_object_or_404(Template, pk=pk)

    def act(data: dict[str, Any]) -> HttpResponse:
        edits.delete_template(template, by=pages.actor(request), note=data["note"])
        messages.success(request, f"Deleted {template}.")
        return redirect(LIST)

    return pages.ask(
        request,
        pages.NoteForm(pages.posted(request)),
        act,
        title=f"Delete {template}",
        button="Delete",
        back=console.page_of(template),
        lead="An agent that names it will be refused. Messages that already have their text keep it.",
        danger=True,
        stored=partial(_stored, template),
    )
