"""Keeps the routes for machines apart from the console's.

Machines authenticate with a key or a signature, so the middleware for sessions, logins and static files would only
cost them time. Each class here is Django's or WhiteNoise's own, but passes a machine's request straight on. Any other
middleware in MIDDLEWARE sees every request.
"""

from collections.abc import Callable
from typing import Any

from django.contrib.auth import middleware as auth
from django.contrib.messages import middleware as messages
from django.contrib.sessions import middleware as sessions
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.middleware import common
from django.views import defaults
from whitenoise import middleware as whitenoise

from api import errors

MACHINE_PATHS = ("/v1/", "/mcp", "/webhooks/", "/healthz", "/metrics")


class BrowsersOnly:
    get_response: Callable[[HttpRequest], Any]

    def __call__(self, request: HttpRequest) -> Any:
        if request.path_info.startswith(MACHINE_PATHS):
            return self.get_response(request)
        return super().__call__(request)  # type: ignore[misc]


class WhiteNoiseMiddleware(BrowsersOnly, whitenoise.WhiteNoiseMiddleware):  # type: ignore[misc]
    pass


class SessionMiddleware(BrowsersOnly, sessions.SessionMiddleware):
    pass


class CommonMiddleware(BrowsersOnly, common.CommonMiddleware):
    """Also spares machines the check of `Host`: a load balancer's probe and a sibling container use any name."""


class AuthenticationMiddleware(BrowsersOnly, auth.AuthenticationMiddleware):
    pass


class MessageMiddleware(BrowsersOnly, messages.MessageMiddleware):
    pass


class ErrorsAsJson:
    """Gives the API's error shape to what a machine's view raises outside DRF."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return errors.handle(error, {}) if request.path_info.startswith(MACHINE_PATHS) else None


def not_found(request: HttpRequest, exception: Http404) -> HttpResponse:
    if request.path_info.startswith(MACHINE_PATHS):
        return errors.respond(404, "not_found", "There is no such route; /docs/ lists them.")
    return defaults.page_not_found(request, exception)
