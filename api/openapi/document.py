"""Adds what no serializer declares to the generated document: errors, examples, and the routes outside DRF."""

from typing import Any

from api.openapi import examples
from api.shapes import Json

_INTRODUCTION = """An SMS and push gateway that makes an agent's repeated calls harmless.

Every decision of the guard is HTTP 200, because an error teaches a model to try harder: read `status`, and show the \
model `hint`. Repeating a send is always safe. Take `run_id`, `step_id` and `purpose` from your own code, never from \
the model. In a request, null counts as left out."""
_KEY = {"type": "http", "scheme": "bearer", "description": "From `smsguard agent add NAME`."}
_ERRORS = {
    400: "The request is malformed, and nothing was claimed.",
    401: "The key is missing, unknown or revoked.",
    403: "The caller may not do this.",
    404: "There is no such thing, or it is another agent's.",
    408: "The body arrived too slowly, and nothing was claimed.",
    413: "The body is over 64 KB, or 1 MB for a batch.",
    500: "A fault in smsguard. Repeating the same call is safe.",
    503: "smsguard cannot serve this now. Repeating the same call is safe.",
}
_ERROR_HEADERS = {401: "WWW-Authenticate", 503: "Retry-After"}
_STRING = {"type": "string"}
_WEBHOOK_PARTS = ("provider", "route")


def finish(result: Json, **_: Any) -> Json:
    result["info"]["description"] = _INTRODUCTION
    result["components"]["securitySchemes"] = {"key": _KEY}
    schemas = result["components"]["schemas"]
    schemas["JsonRpc"] = {"type": "object", "description": "A JSON-RPC 2.0 message.", "required": ["jsonrpc"]}
    schemas["Health"] = {"type": "object", "properties": {"status": {"enum": ["ok", "degraded"]}}}
    for name in schemas:
        if name.endswith("Request"):
            _describe_leniency(schemas[name])
    result["paths"] |= _plain_routes()
    for path, operations in result["paths"].items():
        for operation in operations.values():
            _add_errors(path, operation)
            _add_examples(operation)
    return result


def _describe_leniency(schema: Json) -> None:
    """Say what RequestSerializer does: it takes null for an optional field, and no field of another name."""
    schema["additionalProperties"] = False
    for name, field in schema["properties"].items():
        if name not in schema.get("required", ()):
            field["type"] = [*([field["type"]] if isinstance(field["type"], str) else field["type"]), "null"]
            if "enum" in field:
                field["enum"] = [*field["enum"], None]


def _add_errors(path: str, operation: Json) -> None:
    statuses = {500, 503}
    statuses |= {401} if operation.get("security") else set()
    statuses |= {400} if "parameters" in operation else set()
    statuses |= {404} if "{" in path else set()
    statuses |= {400, 408, 413} if "requestBody" in operation else set()
    responses = {str(status): _error(status) for status in statuses} | operation["responses"]
    operation["responses"] = dict(sorted(responses.items()))


def _error(status: int) -> Json:
    response = _json(_ERRORS[status], "Error")
    if status in _ERROR_HEADERS:
        response["headers"] = {_ERROR_HEADERS[status]: {"required": True, "schema": _STRING}}
    return response


def _add_examples(operation: Json) -> None:
    for part in (operation.get("requestBody", {}), *operation["responses"].values()):
        body = part.get("content", {}).get("application/json", {})
        shown = examples.BY_SCHEMA.get(body.get("schema", {}).get("$ref", "").rpartition("/")[2])
        if shown:
            body["examples"] = {name: {"value": value} for name, value in shown.items()}


def _json(description: str, schema: str | Json) -> Json:
    resolved = {"$ref": f"#/components/schemas/{schema}"} if isinstance(schema, str) else schema
    return {"description": description, "content": {"application/json": {"schema": resolved}}}


def _plain_routes() -> Json:
    def operation(name: str, tag: str, summary: str, responses: dict[int, Json], **more: Any) -> Json:
        by_text = {str(status): response for status, response in responses.items()}
        return {"operationId": name, "tags": [tag], "summary": summary, "responses": by_text, **more}

    keyed: list[Json] = [{"key": []}]
    mcp = operation(
        "mcp",
        "MCP",
        "Model Context Protocol, over stateless streamable HTTP",
        {status: _json("A result, or a JSON-RPC error.", "JsonRpc") for status in (200, 400, 404)}
        | {202: {"description": "A notification was received."}, 403: {"description": "`Origin` names another site."}},
        security=keyed,
        parameters=[{"name": name, "in": "header", "schema": _STRING} for name in ("X-Run-Id", "X-Step-Id")],
        requestBody=_json("A request or a notification.", "JsonRpc"),
    )
    health = _json("It can admit messages.", "Health")
    text = {"description": "Prometheus's text format.", "content": {"text/plain": {"schema": _STRING}}}
    metrics = "Prometheus metrics; the bearer token is SMSGUARD_METRICS_TOKEN"
    webhook = {
        method: operation(
            f"{method}Webhook",
            "Webhooks",
            "Receive a provider's signed receipt (`status`) or inbound text (`inbound`)",
            {
                200: {"description": "What the provider expects."},
                403: _error(403),
                413: _error(413),
            },
            parameters=[{"name": name, "in": "path", "required": True, "schema": _STRING} for name in _WEBHOOK_PARTS],
        )
        for method in ("post", "get")
    }
    return {
        "/mcp": {"post": mcp},
        "/healthz": {"get": operation("health", "Monitoring", "Check this server", {200: health})},
        "/metrics": {"get": operation("metrics", "Monitoring", metrics, {200: text, 403: _error(403)}, security=keyed)},
        "/webhooks/{provider}/{route}": webhook,
    }
