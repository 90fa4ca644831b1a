"""The routes that are not Django REST framework views, which the generator cannot find by itself."""

from api.openapi import examples
from api.openapi.responses import ERRORS, Json, content, error, errors
from api.openapi.schemas import closed, string, typed
from api.webhooks import urls as webhooks

_CALL = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {"name": "send_sms", "arguments": {name: examples.SMS[name] for name in ("to", "text")}},
}
_RESULT = {"content": [{"type": "text", "text": "…"}], "structuredContent": examples.SENT, "isError": False}
_JSON_RPC = typed("object", "A JSON-RPC 2.0 message.", required=["jsonrpc"])
_PARSE_ERROR = {"jsonrpc": "2.0", "id": None, "error": {"code": -32700, "message": "Parse error"}}
_NO_METHOD = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32601, "message": "Method not found"}}

_MCP = {
    "operationId": "mcp",
    "summary": "Model Context Protocol",
    "description": "Streamable HTTP, stateless, with the tools `send_sms`, `get_message` and `list_messages`.",
    "tags": ["MCP"],
    "security": [{"key": []}],
    "parameters": [
        {"name": "X-Run-Id", "in": "header", "schema": string(), "description": "Or `smsguard/run_id` in `_meta`."},
        {"name": "X-Step-Id", "in": "header", "schema": string(), "description": "Or `smsguard/step_id` in `_meta`."},
    ],
    "requestBody": {"required": True, "content": content(_JSON_RPC, send_sms=_CALL)},
    "responses": {
        "200": {
            "description": "A result, or a JSON-RPC error.",
            "content": content(_JSON_RPC, sent={"jsonrpc": "2.0", "id": 1, "result": _RESULT}),
        },
        "202": {"description": "A notification was received."},
        "400": {"description": "Not a valid MCP request.", "content": content(_JSON_RPC, parse_error=_PARSE_ERROR)},
        "403": {"description": "`Origin` names another site."},
        "404": {"description": "No such method.", "content": content(_JSON_RPC, no_method=_NO_METHOD)},
        "406": {"description": "`Accept` leaves out `application/json`."},
    }
    | errors(413),
}

_HEALTH = closed(
    {
        "status": string(enum=["ok", "degraded"]),
        "worker": string(enum=["running", "stopped"]),
        "paused": typed("boolean", "An operator has paused all sending."),
        "breakers": typed("object", "By provider.", additionalProperties=string(enum=["open", "closed"])),
    }
)
_WELL = {"status": "ok", "worker": "running", "paused": False, "breakers": {"infrai": "closed"}}
_HEALTHZ = {
    "operationId": "health",
    "summary": "Check this server",
    "description": "Needs no key. It answers 200 even when degraded, since messages are still admitted.",
    "tags": ["Monitoring"],
    "responses": {
        "200": {"description": "The database answers.", "content": content(_HEALTH, well=_WELL)},
        "503": ERRORS[503],
    },
}
_METRICS = {
    "operationId": "metrics",
    "summary": "Prometheus metrics",
    "description": "The bearer token is `SMSGUARD_METRICS_TOKEN`, not an agent's key.",
    "tags": ["Monitoring"],
    "security": [{"key": []}],
    "responses": {
        "200": {"description": "Prometheus's text format.", "content": {"text/plain": {"schema": string()}}},
        "403": error("No token is set.", metrics_off="Metrics are off. Set SMSGUARD_METRICS_TOKEN on the server."),
    }
    | errors(),
}


def _webhook(method: str) -> Json:
    choices = {name: sorted({url.default_args[name] for url in webhooks.urlpatterns}) for name in ("provider", "route")}
    return {
        "operationId": f"{method}Webhook",
        "summary": "Receive a provider's receipt or an inbound text",
        "description": "For providers, in each one's own format and with its signature. Agents do not call it.",
        "tags": ["Webhooks"],
        "parameters": [{"name": n, "in": "path", "required": True, "schema": string(enum=choices[n])} for n in choices],
        "responses": {
            "200": {"description": "The acknowledgement that the provider expects."},
            "400": error("Signed, but unreadable.", invalid_request="It has no message id."),
            "403": error("It could not be verified.", forbidden="The signature does not match."),
        }
        | {str(status): ERRORS[status] for status in (413, 500, 503)},
    }


PATHS: Json = {
    "/mcp": {"post": _MCP},
    "/healthz": {"get": _HEALTHZ},
    "/metrics": {"get": _METRICS},
    "/webhooks/{provider}/{route}": {method: _webhook(method) for method in ("post", "get")},
}
