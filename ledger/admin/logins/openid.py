"""The two pages of single sign-on: the way out to the provider, and the way back."""

import secrets

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.views.decorators.cache import never_cache

from ledger.actions import identities
from ledger.actions.sessions import Proof
from ledger.admin.logins import openid_client, shared
from ledger.errors import NotPossible


@never_cache
def leave(request: HttpRequest) -> HttpResponse:
    if not settings.SMSGUARD_OIDC:
        raise Http404
    then, state = shared.destination(request), secrets.token_urlsafe()
    path = reverse("admin:login_openid_callback")
    callback = settings.SMSGUARD_PUBLIC_URL + path if settings.SMSGUARD_PUBLIC_URL else request.build_absolute_uri(path)
    try:
        response = openid_client.redirect(request, callback, state)
    except NotPossible as error:
        return shared.back_to_login(request, str(error), then)
    # Kept by state, so that each tab lands on its own page.
    request.session[f"page after {state}"] = then
    return response


@never_cache
def come_back(request: HttpRequest) -> HttpResponse:
    if not settings.SMSGUARD_OIDC:
        raise Http404
    then = request.session.pop(f"page after {request.GET.get('state')}", None)
    if then is None:
        why = "That sign-on has ended, or began in another browser. Please try again."
        home = reverse("admin:index")
        return HttpResponseRedirect(home) if shared.is_logged_in(request) else shared.back_to_login(request, why, home)
    try:
        shared.start(request, identities.admit(openid_client.identity(request)), Proof.SINGLE_SIGN_ON)
    except NotPossible as error:
        # Whoever was logged in here has just been refused, or has given way to someone who was.
        request.session.flush()
        return shared.back_to_login(request, str(error), then)
    return HttpResponseRedirect(then)
