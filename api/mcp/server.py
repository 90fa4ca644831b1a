"""The official SDK's server: streamable HTTP, stateless, with JSON responses."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

import orjson
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings

from api.mcp import bridge, catalogue, tools
from ledger.models import ApiKey

Context = ServerRequestContext[Any, Any]
Result = TypeVar("Result")


def answer(request: HttpRequest, body: bytes, key: ApiKey) -> HttpResponse:
    return bridge.Exchange(_loop, request, body).serve(_manager.handle_request, key=key, environ=request.META)


async def _list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    purposes = await _for_caller(context, tools.purposes)
    return types.ListToolsResult(tools=catalogue.tools(purposes))


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    if params.name not in tools.BY_NAME:
        raise MCPError(types.INVALID_PARAMS, f"There is no such tool; the tools are {', '.join(tools.BY_NAME)}.")
    result = await _for_caller(context, partial(tools.call, params.name, params.arguments or {}))
    return types.CallToolResult(
        content=[types.TextContent(text=orjson.dumps(result).decode())],
        structured_content=result,
        is_error=result.get("status") == "error",
    )


async def _for_caller(context: Context, work: Callable[[tools.Caller], Result]) -> Result:
    scope = context.request.scope  # type: ignore[union-attr]
    exchange: bridge.Exchange = scope["exchange"]
    return await exchange.in_request_thread(
        partial(work, tools.Caller(scope["key"], scope["environ"], context.meta or {}))
    )


def _build_manager() -> StreamableHTTPSessionManager:
    server: Server[Any] = Server(
        "smsguard",
        version=version("smsguard"),
        instructions=catalogue.INSTRUCTIONS,
        on_list_tools=_list_tools,
        on_call_tool=_call_tool,
        # No argument travels in a header. Without this the SDK lists the tools again for every call, to find that out.
        get_tool_input_schema=lambda name: None,
    )
    # Its only middleware opens tracing spans, which nothing here collects.
    server.middleware.clear()
    # Any Host is served, as on /v1/: a page that rebinds its name to this server still has no key.
    security = TransportSecuritySettings(validate_host=False, allowed_origins=_own_origins())
    return StreamableHTTPSessionManager(server, json_response=True, stateless=True, security_settings=security)


def _own_origins() -> list[str]:
    hosts = settings.ALLOWED_HOSTS
    return [f"{scheme}://{host}{port}" for scheme in ("http", "https") for host in hosts for port in ("", ":*")]


# Once for each process, under the import lock, on its first MCP request.
_manager = _build_manager()
_loop = bridge.start_loop(_manager.run())
