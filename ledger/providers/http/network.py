"""A socket on which one deadline bounds a whole call, from DNS to the last byte."""

import ipaddress
import socket
import ssl
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import httpcore

from ledger.deadlines import within


class DeadlineNetwork(httpcore.NetworkBackend):
    """Opens one connection's socket, and keeps the deadline and progress of the call that is being made on it.

    What is written under fewer than `tls_layers` layers of TLS only opens a proxy's tunnel, and is not the request.
    """

    def __init__(self, tls_layers: int) -> None:
        self.tls_layers = tls_layers
        self.deadline = 0.0
        self.request_left = False
        self.stream: DeadlineStream | None = None

    def begin_call(self, deadline: float) -> None:
        self.deadline = deadline
        self.request_left = False

    def is_quiet(self) -> bool:
        """Say whether the idle socket has nothing to read. If it has, that is the server's close or a GOAWAY."""
        return self.stream is not None and not self.stream.get_extra_info("is_readable")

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
    """Gives each read and write the time that is left, where httpcore would give it a fresh timeout."""

    def __init__(self, inner: httpcore.NetworkStream, network: DeadlineNetwork) -> None:
        self._inner = inner
        self._network = network
        self._tls_layers = 0

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        remaining = self._network.remaining()
        if buffer and self._tls_layers >= self._network.tls_layers:
            self._network.request_left = True
        self._inner.write(buffer, remaining)

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._inner.read(max_bytes, self._network.remaining())

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        self._inner = self._inner.start_tls(ssl_context, server_hostname, self._network.remaining())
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
