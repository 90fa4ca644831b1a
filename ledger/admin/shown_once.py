"""Keeps a reload of the page that shows a new key or password from issuing another."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from ledger import ids
from ledger.actions.turns import one_at_a_time


def ticket(latest: object) -> str:
    """Return the hidden field `ticket` of a form that issues the secret after `latest`."""
    return ids.digest("ticket", str(latest)).hex()[:16]


def issue(
    request: HttpRequest, latest: Callable[[], object], act: Callable[[], HttpResponse], *, what: str, back: str
) -> HttpResponse:
    """Act only if no such secret has been issued since the form was opened."""
    with one_at_a_time():
        if request.POST.get("ticket") == ticket(latest()):
            return act()
    messages.warning(
        request, f"No new {what} was issued. That form has already given one, which cannot be shown again."
    )
    return redirect(back)
