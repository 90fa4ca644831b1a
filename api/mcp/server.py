"""The official SDK's server, with our tools."""

from importlib.metadata import version
from typing import Any

import orjson
from django.http import HttpRequest, HttpResponse
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from api.mcp import catalogue, tools, transport
from ledger.models import ApiKey

Context = ServerRequestContext[Any, Any]


def answer(request: HttpRequest, body: bytes, key: ApiKey) -> HttpResponse:
    return transport.serve(_server, request, body, key=key, environ=request.META)


async def _list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    return types.ListToolsResult(tools=catalogue.tools(tools.purposes(_caller(context))))


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    if params.name not in tools.BY_NAME:
        raise MCPError(types.INVALID_PARAMS, f"There is no such tool; the tools are {', '.join(tools.BY_NAME)}.")
    result = tools.call(params.name, params.arguments or {}, _caller(context))
    return types.CallToolResult(
        content=[types.TextContent(text=orjson.dumps(result).decode())],
        structured_content=result,
        is_error=result.get("status") == "error",
    )


def _caller(context: Context) -> tools.Caller:
    scope = context.request.scope  # type: ignore[union-attr]
    return tools.Caller(scope["key"], scope["environ"], context.meta or {})


_server: Server[Any] = Server(
    "smsguard",
    version=version("smsguard"),
    instructions=catalogue.INSTRUCTIONS,
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
    # No argument travels in a header. Without this the SDK's transport would list the tools to find that out.
    get_tool_input_schema=lambda name: None,
)
# Its only middleware opens tracing spans, which nothing here collects.
_server.middleware.clear()
