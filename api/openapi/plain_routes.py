"""The routes that are not Django REST framework views, which the generator cannot find by itself."""

from api.openapi import examples
from api.openapi.responses import Json, content, errors
from api.openapi.schemas import string, typed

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

PATHS: Json = {"/mcp": {"post": _MCP}}
