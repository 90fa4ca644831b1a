"""A fake server that speaks only HTTP/2, in clear with prior knowledge."""

import asyncio
from dataclasses import dataclass, field

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import ProtocolError

from tests.fakes.server import FakeServer


@dataclass
class Stream:
    """One request. `path` is as it came, still quoted."""

    connection: Connection
    id: int
    headers: dict
    body: bytearray = field(default_factory=bytearray)

    @property
    def path(self):
        return self.headers[":path"]

    @property
    def transport(self):
        return self.connection.transport


class Connection(asyncio.Protocol):
    def __init__(self, server):
        self.server = server
        self.h2 = H2Connection(H2Configuration(client_side=False, header_encoding="utf-8"))
        self.streams = {}
        self.tasks = set()
        self.window_opened = asyncio.Event()

    def connection_made(self, transport):
        self.transport = transport
        self.server.connections.add(self)
        self.h2.initiate_connection()
        self.flush()

    def connection_lost(self, _):
        self.server.connections.discard(self)
        for task in self.tasks:
            task.cancel()

    def data_received(self, data):
        try:
            for event in self.h2.receive_data(data):
                self.handle(event)
            self.flush()
        except ProtocolError:
            self.transport.abort()

    def handle(self, event):
        match event:
            case events.RequestReceived():
                self.streams[event.stream_id] = Stream(self, event.stream_id, dict(event.headers))
            case events.DataReceived():
                self.streams[event.stream_id].body += event.data
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            case events.StreamEnded():
                task = asyncio.create_task(self.answer(self.streams.pop(event.stream_id)))
                self.tasks.add(task)
                task.add_done_callback(self.tasks.discard)
            case events.WindowUpdated():
                self.window_opened.set()

    async def answer(self, stream):
        self.server.requests.append((stream.headers[":method"], stream.path))
        response = await self.server.route(stream)
        headers = [(name.lower(), value) for name, value in response.headers.items()]
        self.h2.send_headers(stream.id, [(":status", str(response.status)), *headers])
        await self.send_body(stream.id, response.body or b"")
        self.h2.end_stream(stream.id)
        self.flush()

    async def send_body(self, stream_id, body):
        while body:
            if size := min(self.h2.local_flow_control_window(stream_id), self.h2.max_outbound_frame_size):
                self.h2.send_data(stream_id, body[:size])
                body = body[size:]
            else:
                self.flush()
                self.window_opened.clear()
                await self.window_opened.wait()

    async def go_away(self, last_stream_id):
        self.h2.close_connection(last_stream_id=last_stream_id)
        self.flush()
        await asyncio.Future()

    async def drip(self, stream_id, wire):
        if wire == "drip_body":
            self.h2.send_headers(stream_id, [(":status", "200")])
        while True:
            if wire == "drip_body":
                self.h2.send_data(stream_id, b"a")
            else:
                self.h2.ping(b"dripping")
            self.flush()
            await asyncio.sleep(0.02)

    def flush(self):
        if not self.transport.is_closing():
            self.transport.write(self.h2.data_to_send())


class FakeHttp2Server(FakeServer):
    """Subclasses give `route(stream)` in place of `routes`."""

    def routes(self):
        return []

    async def _start(self):
        self.connections = set()
        await super()._start()

    async def _listen(self):
        self._listener = await self._loop.create_server(lambda: Connection(self), sock=self._bind(), backlog=2048)

    async def _close_connections(self):
        for connection in list(self.connections):
            connection.transport.abort()
        await asyncio.sleep(0.01)

    async def _perform(self, request, behaviour, response):
        if behaviour.wire == "go_away":
            # A client's streams have odd ids.
            await request.connection.go_away(request.id if behaviour.accepted else request.id - 2)
        if behaviour.wire.startswith("drip"):
            await request.connection.drip(request.id, behaviour.wire)
        return await super()._perform(request, behaviour, response)
