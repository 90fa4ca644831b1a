"""Serves the SDK's server under WSGI: streamable HTTP, stateless, with JSON responses.

A sound request goes straight to the SDK's handler kernel, on the thread that received it. The tools block and never
await, so that needs no event loop. Whatever else arrives, such as a notification or a request to be refused, reaches
no tool, and is left to the SDK's own HTTP transport.
"""

import asyncio
from collections.abc import Coroutine
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.connection import Connection
from mcp.server.runner import ServerRunner
from mcp.server.streamable_http import check_accept_headers
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER, InboundLadderRejection, classify_inbound_request
from mcp.shared.message import ServerMessageMetadata
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.requests import Request
from starlette.types import Message, Scope

Result = TypeVar("Result")


class _Dispatch(NamedTuple):
    """As much of the SDK's DispatchContext as is read when the server never calls the client back."""

    request_id: types.RequestId
    message_metadata: ServerMessageMetadata


def serve(server: Server[Any], request: HttpRequest, body: bytes, **extras: Any) -> HttpResponse:
    """Handlers find `extras` in their request's scope."""
    scope = _scope(request) | extras
    try:
        reply = _without_a_loop(_reply(server, Request(scope), body))
    except (MCPError, ValidationError):
        reply = None
    if reply is None:
        return asyncio.run(_through_the_sdks_transport(server, scope, body))
    content = reply.model_dump_json().encode()
    return HttpResponse(content, "application/json", headers={"Content-Length": len(content)})


def _scope(request: HttpRequest) -> dict[str, Any]:
    headers = [
        (name.removeprefix("HTTP_").replace("_", "-").lower().encode(), value.encode("latin-1"))
        for name, value in request.META.items()
        if name.startswith(("HTTP_", "CONTENT_TYPE"))
    ]
    return {"type": "http", "method": "POST", "path": request.path, "query_string": b"", "headers": headers}


def _without_a_loop(coroutine: Coroutine[Any, Any, Result]) -> Result:
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(Result, end.value)
    coroutine.close()
    raise RuntimeError("The MCP SDK waited for something, which needs an event loop.")


async def _reply(server: Server[Any], request: Request, body: bytes) -> types.JSONRPCResponse | None:
    takes_json, _ = check_accept_headers(request)
    if not takes_json or await TransportSecurityMiddleware(_security()).validate_request(request, is_post=True):
        return None
    call = types.JSONRPCRequest.model_validate_json(body)
    if (connection := _connection(request, call)) is None:
        return None
    dispatch: Any = _Dispatch(call.id, ServerMessageMetadata(request_context=request))
    result = await ServerRunner(server, connection, {}).on_request(dispatch, call.method, call.params)
    return types.JSONRPCResponse(jsonrpc="2.0", id=call.id, result=result)


def _connection(request: Request, call: types.JSONRPCRequest) -> Connection | None:
    version = request.headers.get(MCP_PROTOCOL_VERSION_HEADER, types.DEFAULT_NEGOTIATED_VERSION)
    if version in HANDSHAKE_PROTOCOL_VERSIONS:
        return Connection.from_envelope(version, None, None)
    route = classify_inbound_request({"method": call.method, "params": call.params}, headers=request.headers)
    if isinstance(route, InboundLadderRejection):
        return None
    return Connection.from_envelope(route.protocol_version, route.client_info, route.client_capabilities)


async def _through_the_sdks_transport(server: Server[Any], scope: Scope, body: bytes) -> HttpResponse:
    received, sent = asyncio.Queue[Message](), list[Message]()
    received.put_nowait({"type": "http.request", "body": body})

    async def send(message: Message) -> None:
        sent.append(message)

    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True, security_settings=_security())
    async with manager.run():
        await manager.handle_request(scope, received.get, send)
    start, *parts = sent
    headers = {name.decode(): value.decode() for name, value in start["headers"]}
    return HttpResponse(b"".join(part["body"] for part in parts), status=start["status"], headers=headers)


@cache
def _security() -> TransportSecuritySettings:
    hosts = settings.ALLOWED_HOSTS
    origins = [f"{scheme}://{host}{port}" for scheme in ("http", "https") for host in hosts for port in ("", ":*")]
    # Any Host is served, as on /v1/: a page that rebinds its name to this server still has no key.
    return TransportSecuritySettings(validate_host=False, allowed_origins=origins)
