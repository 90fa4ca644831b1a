"""What every kind of login shares: where it leads, how its session starts, and its page's frame."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import admin, auth, messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme

from ledger.actions import users
from ledger.actions.sessions import PROOF, Proof


def start(request: HttpRequest, user: User, proof: Proof) -> None:
    auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
    request.session[PROOF] = proof
    # A fixed moment: Django's own age starts again whenever the session is written to.
    request.session.set_expiry(timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE))
    request.session.clear_expired()


def is_logged_in(request: HttpRequest) -> bool:
    return users.role_of(request.user) is not None


def destination(request: HttpRequest) -> str:
    """Return the page of ours that the person was on their way to."""
    wanted = request.POST.get("next") or request.GET.get("next", "")
    ours = wanted.startswith("/") and wanted.isprintable() and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if ours else reverse("admin:index")


def step(name: str, then: str) -> str:
    return reverse(f"admin:{name}", query={"next": then})


def back_to_login(request: HttpRequest, why: str, then: str) -> HttpResponse:
    messages.error(request, why)
    return HttpResponseRedirect(step("login", then))


def page(request: HttpRequest, template: str, title: str, *, status: int = 200, **context: Any) -> HttpResponse:
    context = {**admin.site.each_context(request), "title": title, **context}
    return render(request, f"registration/{template}.html", context, status=status)


def locked_out(request: HttpRequest, *_: object) -> HttpResponse:
    return page(request, "locked_out", "Too many tries", status=429)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Answer a form that failed the CSRF check, as every form does that was opened before a login in another tab."""
    if not request.path.startswith(reverse("admin:login")):
        return page(request, "stale_form", "Nothing was changed", status=403, reason=reason)
    if is_logged_in(request):
        messages.info(request, f"You had already logged in as {request.user} in another tab.")
        return HttpResponseRedirect(destination(request))
    why = f"That page was out of date, or this browser refuses cookies. Please try again. ({reason})"
    return back_to_login(request, why, destination(request))
