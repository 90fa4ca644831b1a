"""One keep-alive connection on which a deadline bounds the whole call, from DNS to the last byte."""

import ipaddress
import socket
import ssl
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import httpcore
import httpx

from ledger.deadlines import within


class Line(httpx.HTTPTransport):
    """An httpx transport with a single connection, used by one thread at a time."""

    def __init__(
        self, url: httpx.URL, *, tls: ssl.SSLContext | None, proxy: httpcore.Proxy | None, http2: bool
    ) -> None:
        # A tunnel is opened in clear, or under the proxy's own TLS, before any of the request is written.
        layers = int(url.scheme == "https") + int(proxy is not None and proxy.url.scheme == b"https")
        self.call = Call(layers, http2)
        self.idle_since = 0.0
        pool = httpcore.ConnectionPool(
            ssl_context=tls, proxy=proxy, http1=not http2, http2=http2, network_backend=self.call
        )
        self._connection = pool.create_connection(httpcore.URL(str(url)).origin)
        # HTTPTransport's constructor only builds a pool, and has no parameter for a network backend. A connection
        # does all that it asks of one, without the search for a free connection and the retry on another.
        self._pool = self._connection  # type: ignore[assignment]

    def is_reusable(self) -> bool:
        """An idle socket with something to read has been closed by the server, or holds HTTP/2's GOAWAY."""
        stream = self.call.stream
        return stream is not None and self._connection.is_available() and not stream.get_extra_info("is_readable")


class Call(httpcore.NetworkBackend):
    """The deadline and progress of the call that a line is making."""

    def __init__(self, tls_layers: int, http2: bool) -> None:
        self.tls_layers = tls_layers
        self.http2 = http2
        self.deadline = 0.0
        self.request_left = False
        self.stream: DeadlineStream | None = None

    def begin(self, deadline: float) -> None:
        self.deadline = deadline
        self.request_left = False

    def remaining(self) -> float:
        seconds = self.deadline - time.monotonic()
        if seconds <= 0:
            raise httpcore.ReadTimeout
        return seconds

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.NetworkStream:
        *others, last = _resolve(host, port, self.remaining())
        for address in others:
            # A silent address gets half of the time, so that the next still has a chance.
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return self._connect(address, port, self.remaining() / 2)
        return self._connect(last, port, self.remaining())

    def _connect(self, address: str, port: int, timeout: float) -> httpcore.NetworkStream:
        self.stream = DeadlineStream(httpcore.SyncBackend().connect_tcp(address, port, timeout), self)
        return self.stream


class DeadlineStream(httpcore.NetworkStream):
    """Gives each read and write the time that is left, where httpx would give it a fresh timeout."""

    def __init__(self, inner: httpcore.NetworkStream, call: Call) -> None:
        self._inner = inner
        self._call = call
        self._tls_layers = 0
        self._unsent = b""

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        # HTTP/1.1's headers and body leave in one packet, when the answer is first awaited.
        self._unsent += buffer
        if self._call.http2:
            self._flush()

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        self._flush()
        return self._inner.read(max_bytes, self._call.remaining())

    def _flush(self) -> None:
        if self._unsent:
            unsent, self._unsent = self._unsent, b""
            timeout = self._call.remaining()
            self._call.request_left |= self._tls_layers >= self._call.tls_layers
            self._inner.write(unsent, timeout)

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        self._inner = self._inner.start_tls(ssl_context, server_hostname, self._call.remaining())
        self._tls_layers += 1
        return self

    def close(self) -> None:
        self._inner.close()

    def get_extra_info(self, info: str) -> Any:
        return self._inner.get_extra_info(info)


def _resolve(host: str, port: int, timeout: float) -> list[str]:
    with suppress(ValueError):
        return [str(ipaddress.ip_address(host))]
    try:
        found = within(timeout, lambda: socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError) as error:
        raise httpcore.ConnectError(f"the name {host} could not be resolved") from error
    return [str(row[4][0]) for row in found]
