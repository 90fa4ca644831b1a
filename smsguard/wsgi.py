import os
from collections.abc import Iterable
from contextlib import closing
from typing import cast
from wsgiref.types import StartResponse, WSGIEnvironment

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import get_resolver

from smsguard.environment import POSTGRESQL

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


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    response = django_application(environ, start_response)
    if not isinstance(response, HttpResponse):
        return cast(Iterable[bytes], response)
    # granian writes a list in one go, and streams anything else through a channel at several times the cost.
    with closing(response):
        return [response.content]
