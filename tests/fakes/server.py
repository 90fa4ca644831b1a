"""A real HTTP server on loopback, on a background thread, that follows a test's script."""

import asyncio
import json
import socket
import threading
import time
from collections import deque
from contextlib import contextmanager

from aiohttp import web

from tests.fakes.script import Acceptance, Call, Scripted


class FakeServer(Scripted):
    """Subclasses give `env`, `routes`, `authorised`, `new_id`, `read_call`, `success` and `refusal`."""

    bad_credentials_code = None

    def __init__(self, *, clock=time.time, port=0):
        super().__init__(clock)
        self.port = port
        # The method and path of every request, reads included.
        self.requests = []
        # The state that new messages are in when they are looked up.
        self.new_state = "queued"
        self.by_id = {}
        # Behaviours for the next reads, one each. None lets that one through.
        self.read_script = deque()
        self._down = None
        self._loop = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.run(self._start())
        return self

    def __exit__(self, *_):
        self.run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def release(self):
        """Let go of the answers that are being held."""
        self.run(self._release())

    def go_down(self, behaviour=None):
        """Refuse connections; or, given a behaviour, treat every request so, reads included."""
        self._down = behaviour
        if behaviour is None:
            self.run(self._refuse_connections())

    def come_back(self):
        self._down = None
        if not self._listener:
            self.run(self._listen())

    @contextmanager
    def outage(self, behaviour=None):
        self.go_down(behaviour)
        try:
            yield
        finally:
            self.come_back()

    def close_connections(self):
        """Hang up on every client, as a provider does with idle ones."""
        self.run(self._close_connections())

    def send_outside(self, count=1, *, to="+12025550123", at=None):
        """Send as another program on the same account would."""
        call = Call(to, "Sent by something else", time=self.clock() if at is None else at)
        return [self.record(call) for _ in range(count)]

    def record(self, call):
        """Note that a message went out."""
        sent = Acceptance(
            self.new_id(),
            call.to,
            call.text,
            call.sender,
            call.key,
            call.time,
            self.new_state,
            "",
            call.fields,
        )
        self.by_id[sent.id] = sent
        self.accepted.append(sent)
        return sent

    async def handle_send(self, request):
        call = await self.read_call(request)
        call.headers = {name.lower(): value for name, value in request.headers.items()}
        call.time = self.clock()
        if not self.authorised(request):
            self.calls.append(call)
            return self.refusal(self.bad_credentials_code, f"Bad credentials: {call.headers.get('authorization')}")
        behaviour = self._down or self.next_behaviour(call)
        response = self.decide(call, behaviour)
        self.calls.append(call)
        return await self._perform(request, behaviour, response)

    def decide(self, call, behaviour):
        sent = self.record(call) if behaviour.accepted else None
        usual = sent and behaviour.status is None
        return self.success(sent) if usual else self._scripted_response(behaviour)

    def _scripted_response(self, behaviour):
        if behaviour.code is not None:
            return self.refusal(behaviour.code, behaviour.message)
        body = behaviour.body if isinstance(behaviour.body, bytes) else json.dumps(behaviour.body).encode()
        return web.Response(status=behaviour.status or 500, body=body, content_type="application/json")

    def reading(self, handler):
        """Wrap a route other than send in the credentials check and the outage."""

        async def handle(request):
            if down := self._down or (self.read_script and self.read_script.popleft()):
                return await self._perform(request, down, self._scripted_response(down))
            if not self.authorised(request):
                return self.refused_read()
            return await handler(request)

        return handle

    def refused_read(self):
        return self.refusal(self.bad_credentials_code, "")

    async def _perform(self, request, behaviour, response):
        released = self._released
        response.headers.update(behaviour.headers)
        if behaviour.latency:
            await asyncio.sleep(behaviour.latency)
        if behaviour.wire == "hold":
            await released.wait()
        elif behaviour.wire == "hang":
            await asyncio.Future()
        elif behaviour.wire == "drop" and request.transport:
            request.transport.abort()
        elif behaviour.wire.startswith("drip"):
            await _drip(request.transport, behaviour.wire)
        return response

    async def _start(self):
        @web.middleware
        async def note(request, handler):
            self.requests.append((request.method, request.path_qs))
            return await handler(request)

        app = web.Application(middlewares=[note])
        app.add_routes(self.routes())
        self._released = asyncio.Event()
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        # Stays bound through an outage, so that the port is not handed to another test's server.
        self._reservation = self._bind()
        self.port = self._reservation.getsockname()[1]
        await self._listen()

    def _bind(self):
        sock = socket.socket()
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind(("127.0.0.1", self.port))
        return sock

    async def _listen(self):
        self._listener = await self._loop.create_server(self._runner.server, sock=self._bind(), backlog=2048)

    async def _release(self):
        released, self._released = self._released, asyncio.Event()
        released.set()

    async def _refuse_connections(self):
        if self._listener:
            self._listener.close()
            self._listener = None
        await self._close_connections()

    async def _close_connections(self):
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        await asyncio.sleep(0.01)

    async def _stop(self):
        await self._refuse_connections()
        await self._runner.cleanup()
        self._reservation.close()
        for task in (others := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)


async def _drip(transport, wire):
    start = b"X-Slow: " if wire == "drip_headers" else b"Content-Length: 100000\r\n\r\n"
    transport.write(b"HTTP/1.1 200 OK\r\n" + start)
    while not transport.is_closing():
        transport.write(b"a")
        await asyncio.sleep(0.02)
