"""JSON in and out, whatever the caller's Content-Type and Accept headers say."""

import json
from typing import Any

import orjson
from django.http import HttpRequest, HttpResponse
from rest_framework import exceptions
from rest_framework.request import Request

LARGEST_BODY = 64 * 1024


class TooLarge(exceptions.APIException):
    status_code = 413
    default_code = "too_large"


def respond(body: Any, status: int = 200) -> HttpResponse:
    content = orjson.dumps(body)
    response = HttpResponse(content, "application/json", status)
    response["Content-Length"] = len(content)
    return response


def read_bytes(request: HttpRequest, largest: int = LARGEST_BODY) -> bytes:
    meta = request.META
    declared = meta.get("CONTENT_LENGTH") or ""
    # Django reads nothing of a chunked body, which declares no length.
    stream = request if declared else meta["wsgi.input"]
    too_long = declared.isdecimal() and int(declared) > largest
    if too_long or len(body := stream.read(largest + 1)) > largest:
        raise TooLarge(f"The body is larger than {largest // 1024:,} KB.")
    return bytes(body)


def read_body(request: Request, largest: int = LARGEST_BODY) -> Any:
    body = read_bytes(request._request, largest)
    try:
        # Unlike orjson it lets half a surrogate pair through, so that the error can name the field.
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise exceptions.ParseError(f"The body is not valid JSON: {error}.", "invalid_json") from None
