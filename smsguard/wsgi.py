import os
from collections.abc import Iterable
from contextlib import closing
from typing import cast
from wsgiref.types import StartResponse, WSGIEnvironment

from django.conf import settings
from django.core.handlers.wsgi import WSGIRequest
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import get_resolver

from smsguard.database_settings import POSTGRESQL

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "smsguard.settings")

database = settings.DATABASES["default"]
if database["ENGINE"] == POSTGRESQL:
    # Hundreds of request threads would exceed PostgreSQL's connections. The worker has no pool,
    # because its forks would share one.
    database["CONN_MAX_AGE"] = 0
    database["OPTIONS"]["pool"] = {"min_size": 2, "max_size": 10, "timeout": 5}

django_application = get_wsgi_application()
# Load the views now, so that the first callers do not wait for them.
get_resolver().check()

from api.middleware import serve_machine  # noqa: E402

SEND_PATHS = {"/v1/sms/send", "/v1/push/send"}


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    if environ["PATH_INFO"] in SEND_PATHS:
        return _send(environ, start_response)
    response = django_application(environ, start_response)
    if not isinstance(response, HttpResponse):
        return cast(Iterable[bytes], response)
    # granian writes a list in one go, and streams anything else through a channel at several times the cost.
    with closing(response):
        return [response.content]


def _send(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    """Without the signals that tidy a thread's connections: a send gives back the only one that it may use."""
    response = cast(HttpResponse, serve_machine(WSGIRequest(environ)))
    start_response(f"{response.status_code} {response.reason_phrase}", list(response.items()))
    return [response.content]
