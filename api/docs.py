"""/openapi.json and /docs/. What builds them is imported on first use, since most servers are never asked."""

from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import path
from django.views.decorators.http import require_safe

from api import bodies


@require_safe
def document(request: HttpRequest) -> HttpResponse:
    return bodies.respond(_document())


@cache
def _document() -> dict[str, Any]:
    from api.openapi.generator import Generator

    return Generator().get_schema(public=True)  # type: ignore[no-untyped-call]


@require_safe
def page(request: HttpRequest) -> HttpResponseBase:
    from drf_spectacular.views import SpectacularSwaggerView

    return SpectacularSwaggerView.as_view(url_name="openapi", title="smsguard API", authentication_classes=[])(request)


urlpatterns = [path("openapi.json", document, name="openapi"), path("docs/", page)]
