import os
from collections.abc import Iterable
from typing import cast
from wsgiref.types import StartResponse, WSGIEnvironment

from django.conf import settings
from django.core.signals import request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, reset_queries
from django.http import HttpResponse
from django.urls import get_resolver

from smsguard import database_settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "smsguard.settings")
database_settings.share_among_threads(settings.DATABASES["default"])

django_application = get_wsgi_application()
# Load the views now, so that the first callers do not wait for them.
get_resolver().check()

# A request starts with nothing to tidy: the last one gave its connection back, and only DEBUG logs queries.
request_started.disconnect(close_old_connections)
if not settings.DEBUG:
    request_started.disconnect(reset_queries)


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    response = django_application(environ, start_response)
    if not isinstance(response, HttpResponse):
        return cast(Iterable[bytes], response)
    # granian writes a list in one go, and streams anything else through a channel at several times the cost.
    response.close()
    return [response.content]
