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

    def __init__(self, largest: int) -> None:
        super().__init__(f"The body is larger than {largest // 1024:,} KB.", "too_large")


class TooSlow(exceptions.APIException):
    status_code = 408
    default_code = "timeout"
    default_detail = "The body did not arrive in time, and nothing was claimed. Repeat the same call."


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
    declared = request.META.get("CONTENT_LENGTH") or ""
    length = int(declared) if declared.isdecimal() else 0
    if length > largest:
        raise TooLarge(largest)
    try:
        # Django reads nothing of a chunked body, which declares no length.
        body: bytes = request.body if declared else request.META["wsgi.input"].read(largest + 1)
    except OSError:
        raise TooSlow from None
    if len(body) > largest:
        raise TooLarge(largest)
    if len(body) < length:
        raise TooSlow
    return body


def read_body(request: Request, largest: int = LARGEST_BODY) -> Any:
    body = read_bytes(request._request, largest)
    try:
        # Unlike orjson it lets half a surrogate pair through, so that the error can name the field.
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise exceptions.ParseError(f"The body is not valid JSON: {error}.", "invalid_json") from None
