"""Serves the SDK's streamable HTTP transport under WSGI: stateless, with JSON responses.

The transport runs on one event loop for the process. Tools block, so the loop hands each back to the thread that
received its request, which has nothing else to do, and whose database connection Django already looks after.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import Message, Scope

type Job = tuple[Callable[[], Any], asyncio.Future[Any]]


class Transport:
    def __init__(self, server: Server[Any]) -> None:
        self._manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, security_settings=_security()
        )
        started: Future[asyncio.AbstractEventLoop] = Future()
        threading.Thread(target=asyncio.run, args=[self._run(started)], name="mcp", daemon=True).start()
        self._loop = started.result()

    async def _run(self, started: Future[asyncio.AbstractEventLoop]) -> None:
        async with self._manager.run():
            started.set_result(asyncio.get_running_loop())
            await asyncio.Event().wait()

    def serve(self, request: HttpRequest, body: bytes, **extras: Any) -> HttpResponse:
        """Answer one request. Handlers find `extras` in its scope, and what their jobs raise is raised here."""
        jobs: SimpleQueue[Job | None] = SimpleQueue()
        scope = _scope(request) | extras | {"jobs": jobs}
        exchange = asyncio.run_coroutine_threadsafe(self._exchange(scope, body), self._loop)
        exchange.add_done_callback(lambda _: jobs.put(None))
        for call, outcome in iter(jobs.get, None):
            try:
                result = call()
            except Exception:
                self._loop.call_soon_threadsafe(outcome.set_exception, MCPError(types.INTERNAL_ERROR, "It failed."))
                raise
            self._loop.call_soon_threadsafe(outcome.set_result, result)
        start, *parts = exchange.result()
        headers = {name.decode(): value.decode() for name, value in start["headers"]}
        return HttpResponse(b"".join(part["body"] for part in parts), status=start["status"], headers=headers)

    async def _exchange(self, scope: Scope, body: bytes) -> list[Message]:
        received: asyncio.Queue[Message] = asyncio.Queue()
        received.put_nowait({"type": "http.request", "body": body})
        sent: list[Message] = []

        async def send(message: Message) -> None:
            sent.append(message)

        await self._manager.handle_request(scope, received.get, send)
        return sent


async def on_request_thread[Result](scope: Scope, call: Callable[[], Result]) -> Result:
    outcome: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
    scope["jobs"].put((call, outcome))
    return await outcome


def _scope(request: HttpRequest) -> dict[str, Any]:
    headers = [
        (name.removeprefix("HTTP_").replace("_", "-").lower().encode(), value.encode("latin-1"))
        for name, value in request.META.items()
        if name.startswith(("HTTP_", "CONTENT_TYPE"))
    ]
    return {"type": "http", "method": "POST", "path": request.path, "query_string": b"", "headers": headers}


def _security() -> TransportSecuritySettings:
    hosts = settings.ALLOWED_HOSTS
    origins = [f"{scheme}://{host}{port}" for scheme in ("http", "https") for host in hosts for port in ("", ":*")]
    # Any Host is served, as on /v1/: a page that rebinds its name to this server still has no key.
    return TransportSecuritySettings(validate_host=False, allowed_origins=origins)
