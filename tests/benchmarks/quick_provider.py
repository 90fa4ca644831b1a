"""An Infrai that only accepts, and costs so little that it is never the limit. Runs as its own process."""

import asyncio
import json
import multiprocessing
import os
import re
from contextlib import contextmanager

from tests.support.processes import free_port

CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
ACCEPTED = (
    b'{"ok":true,"data":{"message_id":"msg_%s","state":"queued","segments":1,"cost_usd":0.007475},'
    b'"metadata":{"request_id":"req_%s","latency_ms":641,"idempotent_replay":false,"cost_usd":0.007475}}'
)
READ = json.dumps({"ok": True, "data": {"status": "delivered", "period": "30d", "breakdown": []}}).encode()


def split_message(buffer):
    """One whole HTTP message and what follows it, or None while it is incomplete."""
    head, separator, rest = buffer.partition(b"\r\n\r\n")
    if not separator:
        return None
    length = int(found[1]) if (found := CONTENT_LENGTH.search(head)) else 0
    return (head, rest[:length], rest[length:]) if len(rest) >= length else None


class Connection(asyncio.Protocol):
    def __init__(self, latency, accepted):
        self.latency, self.accepted, self.buffer = latency, accepted, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.buffer += data
        if not (message := split_message(self.buffer)):
            return
        head, _, self.buffer = message
        if not head.startswith(b"POST /v1/sms/send"):
            self.answer(READ)
            return
        self.accepted.value += 1
        body = ACCEPTED % ((os.urandom(12).hex().encode(),) * 2)
        if self.latency.value:
            asyncio.get_running_loop().call_later(self.latency.value, self.answer, body)
        else:
            self.answer(body)

    def answer(self, body):
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(body)
        self.transport.write(head + body)


class QuickProvider:
    def __init__(self):
        self.port = free_port()
        self.latency = multiprocessing.RawValue("d", 0)
        self.accepted = multiprocessing.RawValue("q", 0)
        self.env = {"INFRAI_API_KEY": "ifr_pk_proj_benchmark", "INFRAI_BASE_URL": f"http://127.0.0.1:{self.port}"}

    async def serve(self):
        server = await asyncio.get_running_loop().create_server(
            lambda: Connection(self.latency, self.accepted), "127.0.0.1", self.port, backlog=4096
        )
        await server.serve_forever()


@contextmanager
def quick_provider():
    provider = QuickProvider()
    process = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(provider.serve()), daemon=True)
    process.start()
    try:
        yield provider
    finally:
        process.kill()
