"""JSON in and out, whatever the caller's Content-Type and Accept headers say."""

import json
from collections.abc import Iterable
from typing import Any

import orjson
from django.http import HttpRequest, HttpResponse
from rest_framework import exceptions
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

LARGEST_BODY = 64 * 1024


class TooLarge(exceptions.APIException):
    status_code = 413
    default_code = "too_large"


class JsonOnly(BaseContentNegotiation):
    """Picks a view's first parser and renderer, since `curl -d` calls JSON a form and browsers ask for HTML."""

    def select_parser(self, request: Request, parsers: Iterable[BaseParser]) -> BaseParser:
        return next(iter(parsers))

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type


def respond(body: Any, status: int = 200) -> HttpResponse:
    content = orjson.dumps(body)
    response = HttpResponse(content, "application/json", status)
    response["Content-Length"] = len(content)
    return response


def read_bytes(request: HttpRequest, largest: int = LARGEST_BODY) -> bytes:
    meta = request.META
    declared = meta.get("CONTENT_LENGTH") or ""
    if not declared.isdecimal() or int(declared) <= largest:
        # Django reads nothing of a chunked body, which declares no length.
        body = request.body if declared else meta["wsgi.input"].read(largest + 1)
        if len(body) <= largest:
            return bytes(body)
    raise TooLarge(f"The body is larger than {largest // 1024:,} KB.")


def read_body(request: Request, largest: int = LARGEST_BODY) -> Any:
    body = read_bytes(request._request, largest)
    try:
        # Unlike orjson it lets half a surrogate pair through, so that the error can name the field.
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise exceptions.ParseError(f"The body is not valid JSON: {error}.", "invalid_json") from None
