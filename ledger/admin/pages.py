"""What every page of the console shares: its role, its frame, and how it asks before it acts."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import admin
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils import timezone

from ledger.actions.users import Role, has_role
from ledger.admin import stale, zones
from ledger.admin.stale import values_of as values_of
from ledger.core.changes import LONGEST_NOTE
from ledger.errors import Invalid, LedgerError
from ledger.models import Message

type View = Callable[..., HttpResponseBase]
type Act = Callable[[dict[str, Any]], HttpResponse]


def route(pattern: str, view: View, name: str, role: Role = Role.SUPPORT) -> URLPattern:
    """Put a page behind the login, the CSRF check and a role, and draw it in the reader's time zone.

    No browser or proxy may keep a copy of it.
    """

    @admin.site.admin_view
    def logged_in(request: HttpRequest, **arguments: Any) -> Any:
        if not has_role(request.user, role):
            return forbidden(request, role)
        try:
            return view(request, **arguments)
        except Http404 as error:
            return render(request, "console/not_found.html", "Not found", status=404, cause=getattr(error, "cause", ""))

    def page(request: HttpRequest, **arguments: Any) -> Any:
        if request.method == "POST" and not admin.site.has_permission(request):
            return _session_ended(request)
        with timezone.override(zones.of_reader(request)):
            response = logged_in(request, **arguments)
            return response.render() if isinstance(response, TemplateResponse) else response

    return path(pattern, page, name=name)


class UnknownFilter(Http404):
    cause = "The address has a filter that names nothing here, so nothing is shown."


def render(request: HttpRequest, template: str, title: str, *, status: int = 200, **context: Any) -> HttpResponse:
    return TemplateResponse(
        request, template, {**admin.site.each_context(request), "title": title, **context}, status=status
    )


def _session_ended(request: HttpRequest) -> HttpResponse:
    """Say that nothing was done, which Django's redirect to the login page would leave unsaid."""
    origin = urlsplit(request.headers.get("Referer", ""))._replace(scheme="", netloc="").geturl()
    typed = [request.POST[name] for name in ("text", "note") if request.POST.get(name)]
    return render(request, "console/session_ended.html", "Nothing was changed", status=403, origin=origin, typed=typed)


def forbidden(request: HttpRequest, needed: Role) -> HttpResponse:
    return render(request, "console/forbidden.html", "Not allowed", status=403, needed=needed)


def actor(request: HttpRequest) -> str:
    return request.user.get_username()


def note_field(label: str = "Note", *, required: bool = False, help_text: str = "") -> forms.CharField:
    return forms.CharField(
        label=label,
        required=required,
        max_length=LONGEST_NOTE,
        help_text=help_text or "Kept in the audit log with your name.",
        widget=forms.Textarea({"rows": 2}),
    )


class NoteForm(forms.Form):
    note = note_field()


class ReasonForm(forms.Form):
    note = note_field("Why", required=True)


def posted(request: HttpRequest) -> Any:
    """Return what to bind a form to: the posted data, or None before the form is sent."""
    return request.POST if request.method == "POST" else None


def ask(
    request: HttpRequest,
    form: forms.BaseForm,
    act: Act,
    *,
    title: str,
    button: str,
    back: str,
    template: str = "console/ask.html",
    stored: Callable[[], stale.Values] | None = None,
    **context: Any,
) -> HttpResponse:
    """Show a form, and act on it once it is valid. A refusal comes back beside what the person typed.

    `stored` reads the values that the form overwrites. Nothing is done if they changed after the page was opened.
    The template also takes `lead`, `warning` and `danger`.
    """
    seen = request.POST.get("seen", "")
    try:
        if stored:
            with transaction.atomic():
                values = stored()
                posted_seen, seen = seen, stale.digests(values)
                if form.is_bound:
                    stale.check(values, posted_seen)
                if form.is_valid():
                    return act(form.cleaned_data)
        elif form.is_valid():
            return act(form.cleaned_data)
    except LedgerError as error:
        named = error.field if isinstance(error, Invalid) else None
        form.add_error(named if named in form.fields else None, str(error))
    return render(request, template, title, form=form, button=button, back=back, seen=stored and seen, **context)


def show_once(request: HttpRequest, title: str, secret: str, *, back: str) -> HttpResponse:
    """In the answer to the POST itself, because a redirect would have to keep the secret somewhere."""
    return render(request, "console/secret.html", title, secret=secret, back=back)


def newest(messages: QuerySet[Message], most: int) -> dict[str, Any]:
    """Return the newest of a few messages. Ordered by id, the database would walk all ids to find them."""
    found = list(messages.prefetch_related("agent", "run").order_by("-created_at", "-id")[: most + 1])
    return {"messages": found[:most], "more": len(found) > most}


def bounded_count(rows: QuerySet[Any, Any], most: int) -> str:
    """Count rows up to `most`, and return that as a badge's text, which is empty for none."""
    found = rows[: most + 1].count()
    return f"{most:,}+" if found > most else f"{found:,}" if found else ""
