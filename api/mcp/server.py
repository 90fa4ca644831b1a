"""The official SDK's server, with our tools. Importing this starts its event loop."""

from functools import partial
from importlib.metadata import version
from typing import Any

import orjson
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from starlette.types import Scope

from api.mcp import catalogue, tools
from api.mcp.transport import Transport, on_request_thread

Context = ServerRequestContext[Any, Any]


async def _list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    key = await on_request_thread(_scope(context), _caller(context).current_key)
    return types.ListToolsResult(tools=catalogue.tools(key.agent.purposes))


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    if params.name not in tools.BY_NAME:
        raise MCPError(types.INVALID_PARAMS, f"There is no such tool; the tools are {', '.join(tools.BY_NAME)}.")
    call = partial(tools.call, params.name, params.arguments or {}, _caller(context))
    result = await on_request_thread(_scope(context), call)
    return types.CallToolResult(
        content=[types.TextContent(text=orjson.dumps(result).decode())],
        structured_content=result,
        is_error=result.get("status") == "error",
    )


def _scope(context: Context) -> Scope:
    return context.request.scope  # type: ignore[union-attr, no-any-return]


def _caller(context: Context) -> tools.Caller:
    scope = _scope(context)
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
transport = Transport(_server)
