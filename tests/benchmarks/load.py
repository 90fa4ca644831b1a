"""Callers that each wait for an answer and then call again, at little cost to the machine that they share."""

import asyncio
import re
import statistics
import time
import zlib
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import orjson

from tests.benchmarks.quick_provider import split_message

STATUS = re.compile(rb'"status": ?"(\w+)"')


@dataclass
class Result:
    seconds: float
    statuses: Counter = field(default_factory=Counter)
    latencies: list = field(default_factory=list)

    def rate(self, status):
        """Answers a second. Any other answer makes the figure meaningless, so it is an error."""
        assert set(self.statuses) == {status}, self.statuses
        return self.statuses[status] / self.seconds

    def median_ms(self):
        return 1000 * statistics.median(self.latencies)

    def p99_ms(self):
        return 1000 * statistics.quantiles(self.latencies, n=100)[-1]


class Caller(asyncio.Protocol):
    def __init__(self, load):
        self.load, self.buffer, self.transport_done = load, b"", False
        self.closed = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self.transport = transport
        self.call()

    def connection_lost(self, error):
        if not self.transport_done:
            self.load.result.statuses["connection lost"] += 1
        self.closed.set_result(None)

    def call(self):
        self.started = time.monotonic()
        if self.started > self.load.end or (request := next(self.load.bodies, None)) is None:
            self.transport_done = True
            self.transport.close()
            return
        body = orjson.dumps(request)
        self.transport.write(b"%sContent-Length: %d\r\n\r\n%s" % (self.load.head_for(request), len(body), body))

    def data_received(self, data):
        self.buffer += data
        if message := split_message(self.buffer):
            _, body, self.buffer = message
            if self.load.start <= (now := time.monotonic()) <= self.load.end:
                self.load.result.statuses.update(map(bytes.decode, STATUS.findall(body) or [b"unreadable"]))
                self.load.result.latencies.append(now - self.started)
            self.call()


class Load:
    def __init__(self, url, key, bodies, seconds, warm_up):
        self.address, self.bodies, self.result = urlsplit(url), iter(bodies), Result(seconds)
        start = (
            f"POST {self.address.path} HTTP/1.1\r\nHost: {self.address.netloc}\r\nContent-Type: application/json\r\n"
        )
        keys = [key] if isinstance(key, str) else key
        self.heads = [f"{start}Authorization: Bearer {each}\r\n".encode() for each in keys]
        self.start = time.monotonic() + warm_up
        self.end = self.start + seconds

    def head_for(self, request):
        """With several keys, a run always belongs to the same one."""
        return self.heads[zlib.crc32(request.get("run_id", "").encode()) % len(self.heads)]

    async def run(self, callers):
        connect = asyncio.get_running_loop().create_connection
        opened = [await connect(lambda: Caller(self), self.address.hostname, self.address.port) for _ in range(callers)]
        await asyncio.wait_for(
            asyncio.gather(*(caller.closed for _, caller in opened)), self.end - time.monotonic() + 60
        )
        return self.result


def run(url, key, bodies, *, callers, seconds, warm_up=1):
    """Ends when the time or the bodies run out. Only answers after the warm-up count."""
    return asyncio.run(Load(url, key, bodies, seconds, warm_up).run(callers))
