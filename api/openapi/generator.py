"""Puts the OpenAPI document together."""

from typing import Any

from drf_spectacular.generators import SchemaGenerator

# Importing an extension registers it.
from api.openapi import forms, operations, plain_routes, schemas  # noqa: F401

_INTRODUCTION = """An SMS and push gateway that makes an agent's repeated calls harmless.

Every decision of the guard is HTTP 200, because an error teaches a model to try harder: read `status`, and show the \
model `hint`. Repeating a send is always safe. Take `run_id`, `step_id` and `purpose` from your own code, never from \
the model.

Errors share one shape. That includes 404 for an unknown route, and 405, with `Allow`, for a wrong method."""


class Generator(SchemaGenerator):
    def get_schema(self, request: Any = None, public: bool = False) -> dict[str, Any]:
        document: dict[str, Any] = super().get_schema(request, public)  # type: ignore[no-untyped-call]
        for path in document["paths"].values():
            for operation in path.values():
                operation["responses"] = operations.RESPONSES[operation["operationId"]]
                if "requestBody" in operation:
                    operation["requestBody"]["required"] = True
        document["info"]["description"] = _INTRODUCTION
        document["paths"] |= plain_routes.PATHS
        document["components"]["schemas"] |= schemas.COMPONENTS
        return document
