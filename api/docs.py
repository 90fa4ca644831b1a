"""/openapi.json and /docs/."""

from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import path
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.views import SpectacularSwaggerView

from api import bodies


@require_safe
def document(request: HttpRequest) -> HttpResponse:
    return bodies.respond(_document())


@cache
def _document() -> dict[str, Any]:
    return SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call, no-any-return]


@require_safe
def page(request: HttpRequest) -> HttpResponseBase:
    return SpectacularSwaggerView.as_view(url_name="openapi", title="smsguard API", authentication_classes=[])(request)


urlpatterns = [path("openapi.json", document, name="openapi"), path("docs/", page)]
