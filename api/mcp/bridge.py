"""Runs an ASGI application for WSGI requests, and gives its blocking work back to the thread that asked.

The request's thread would only wait otherwise. So there is no pool to queue behind, the event loop never blocks, and
database connections belong to threads whose requests Django tidies up after.
"""

import asyncio
import threading
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from django.http import HttpRequest, HttpResponse
from mcp import MCPError
from mcp.types import INTERNAL_ERROR
from starlette.types import ASGIApp, Message

Result = TypeVar("Result")


def start_loop(lifespan: AbstractAsyncContextManager[None]) -> asyncio.AbstractEventLoop:
    """An event loop on a thread of its own, inside `lifespan` for as long as the process lives."""
    started: SimpleQueue[asyncio.AbstractEventLoop] = SimpleQueue()

    async def live() -> None:
        async with lifespan:
            started.put(asyncio.get_running_loop())
            await asyncio.Event().wait()

    threading.Thread(target=asyncio.run, args=(live(),), name="mcp", daemon=True).start()
    return started.get()


class Exchange:
    """One request and its whole response. The application finds it in the scope, as `exchange`."""

    def __init__(self, loop: asyncio.AbstractEventLoop, request: HttpRequest, body: bytes) -> None:
        self._loop, self._request = loop, request
        self._unread: list[Message] = [{"type": "http.request", "body": body}]
        self._sent: list[Message] = []
        # Work for the request's thread, and then None.
        self._errands: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def serve(self, application: ASGIApp, **extras: Any) -> HttpResponse:
        scope = {**self._scope(), **extras, "exchange": self}
        served = asyncio.run_coroutine_threadsafe(self._call(application, scope), self._loop)
        served.add_done_callback(lambda _: self._errands.put(None))
        while errand := self._errands.get():
            errand()
        served.result()
        start, *parts = self._sent
        headers = {name.decode(): value.decode() for name, value in start["headers"]}
        return HttpResponse(b"".join(part["body"] for part in parts), status=start["status"], headers=headers)

    async def in_request_thread(self, work: Callable[[], Result]) -> Result:
        """What `work` raises ends the request, and comes out of `serve`."""
        outcome: asyncio.Future[Result] = self._loop.create_future()
        self._errands.put(partial(self._run, work, outcome))
        return await outcome

    def _run(self, work: Callable[[], Result], outcome: asyncio.Future[Result]) -> None:
        try:
            self._loop.call_soon_threadsafe(outcome.set_result, work())
        except Exception:
            self._loop.call_soon_threadsafe(outcome.set_exception, MCPError(INTERNAL_ERROR, "Answered over HTTP."))
            raise

    def _scope(self) -> dict[str, Any]:
        headers = [(name.lower().encode(), value.encode("latin-1")) for name, value in self._request.headers.items()]
        return {"type": "http", "method": "POST", "path": self._request.path, "query_string": b"", "headers": headers}

    async def _call(self, application: ASGIApp, scope: dict[str, Any]) -> None:
        await application(scope, self._receive, self._send)

    async def _receive(self) -> Message:
        if self._unread:
            return self._unread.pop()
        # WSGI never says that a caller has left; the application stops listening once it has answered.
        never: asyncio.Future[Message] = self._loop.create_future()
        return await never

    async def _send(self, message: Message) -> None:
        self._sent.append(message)
