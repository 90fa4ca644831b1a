"""Every error of the API, in one shape."""

import logging
from typing import Any, NamedTuple

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from rest_framework import exceptions
from rest_framework.serializers import as_serializer_error
from rest_framework.settings import api_settings

from api import bodies
from ledger.core.content import storable
from ledger.core.group_commit import DATABASE_TROUBLE
from ledger.errors import Invalid, KeyRevoked, NoProvider, Overloaded, Unrecorded

logger = logging.getLogger(__name__)

SAFE_TO_REPEAT = "Repeat the same call shortly; that cannot send a second message."


class Problem(NamedTuple):
    status: int
    code: str
    detail: str
    field: str | None = None

    def body(self) -> dict[str, Any]:
        # A caller's own field names and values are quoted, and may hold anything.
        field = self.field and storable(self.field, 200)
        return {"status": "error", "code": self.code, "detail": storable(self.detail, 4000), "field": field}


def describe(error: Exception) -> Problem:
    match error:
        case Invalid():
            return Problem(400, "invalid_request", str(error), error.field)
        case exceptions.ValidationError():
            return describe(as_invalid(error))
        case Http404():
            return describe(exceptions.NotFound())
        case PermissionDenied():
            return describe(exceptions.PermissionDenied())
        case KeyRevoked():
            return Problem(401, "unauthorized", str(error))
        case exceptions.APIException():
            return Problem(error.status_code, str(error.get_codes()), str(error.detail))
        case NoProvider():
            return Problem(503, "no_provider", str(error))
        case Overloaded():
            return Problem(503, "overloaded", str(error))
    logger.error("request_failed", exc_info=error)
    if isinstance(error, Unrecorded):
        return Problem(503, "database_unavailable", str(error))
    if isinstance(error, DATABASE_TROUBLE):
        return Problem(503, "database_unavailable", f"smsguard cannot reach its database. {SAFE_TO_REPEAT}")
    return Problem(500, "internal_error", f"smsguard failed; its log has the details. {SAFE_TO_REPEAT}")


def as_invalid(error: exceptions.ValidationError) -> Invalid:
    """Name the first of the faults that DRF collected."""
    by_field: dict[str, Any] = as_serializer_error(error)
    field, faults = next(iter(by_field.items()))
    while not isinstance(faults, str):
        faults = next(iter(faults.values() if isinstance(faults, dict) else faults))
    if field == api_settings.NON_FIELD_ERRORS_KEY:
        return Invalid("body", faults)
    return Invalid(field, faults if field == "body" or field[:100] in faults else f"{field}: {faults}")


def handle(error: Exception, context: dict[str, Any]) -> HttpResponse:
    response = respond(*describe(error))
    seconds = getattr(error, "wait", None)
    if isinstance(error, exceptions.Throttled) and seconds:
        response["Retry-After"] = str(seconds)
    return response


def respond(status: int, code: str, detail: str, field: str | None = None) -> HttpResponse:
    response = bodies.respond(Problem(status, code, detail, field).body(), status)
    if status == 401:
        response["WWW-Authenticate"] = "Bearer"
    elif status == 503:
        response["Retry-After"] = "1"
    return response
