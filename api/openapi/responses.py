"""OpenAPI response objects, and the errors that routes share."""

from typing import Any

from api.errors import SAFE_TO_REPEAT
from api.openapi import examples
from api.openapi.schemas import Schema, ref, string
from ledger.errors import Overloaded

Json = dict[str, Any]


def content(schema: Schema, **shown: Any) -> Json:
    return {"application/json": {"schema": schema, "examples": {name: {"value": v} for name, v in shown.items()}}}


def answer(description: str, component: str, **shown: Json) -> Json:
    return {"description": description, "content": content(ref(component), **shown)}


def error(description: str, *, header: Json | None = None, **details: str) -> Json:
    shown = {code: examples.error(code, detail) for code, detail in details.items()}
    return answer(description, "Error", **shown) | ({"headers": header} if header else {})


def _header(name: str, description: str) -> Json:
    return {name: {"description": description, "required": True, "schema": string()}}


ERRORS = {
    400: answer(
        "The request is malformed, and nothing was claimed.",
        "Error",
        invalid_request=examples.BLANK_TEXT,
        invalid_json=examples.error("invalid_json", "The body is not valid JSON: Expecting value."),
    ),
    401: error(
        "The key is missing, unknown or revoked.",
        header=_header("WWW-Authenticate", "`Bearer`"),
        unauthorized="This API key is unknown or has been revoked.",
    ),
    404: error("There is no such thing, or it is another agent's.", not_found="This agent has no such device."),
    413: error("The body is over 64 KB, or 1 MB for a batch.", too_large="The body is larger than 64 KB."),
    500: error("A fault in smsguard.", internal_error=f"smsguard failed; its log has the details. {SAFE_TO_REPEAT}"),
    503: error(
        "smsguard cannot serve this now. Repeating the same call is safe.",
        header=_header("Retry-After", "Seconds to wait."),
        overloaded=str(Overloaded()),
        database_unavailable=f"smsguard cannot reach its database. {SAFE_TO_REPEAT}",
        no_provider="No SMS provider is configured, so nothing was sent. Set INFRAI_API_KEY.",
    ),
}


def errors(*statuses: int) -> Json:
    """Those named, and the ones that any route with a key can give."""
    return {str(status): ERRORS[status] for status in sorted({*statuses, 401, 500, 503})}
