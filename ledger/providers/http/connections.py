"""Keep-alive connections, each used by one thread at a time. Neither kind ever repeats a request."""

import ssl
from abc import ABC, abstractmethod
from contextlib import closing

import httpcore
import httptools
import httpx

from ledger.providers.http.network import DeadlineNetwork
from ledger.providers.http.response import Response

READ_SIZE = 64 * 1024


class TooLarge(Exception):
    """The response has more bytes than its caller allows."""


class Connection(ABC):
    network: DeadlineNetwork
    idle_since = 0.0

    @abstractmethod
    def exchange(self, method: str, target: str, headers: dict[str, str], body: bytes, max_bytes: int) -> Response:
        """Send one request and read its response. After any exception the connection can only be closed."""

    @abstractmethod
    def is_reusable(self) -> bool: ...

    def close(self) -> None:
        if self.network.stream is not None:
            self.network.stream.close()


class HttpcoreConnection(Connection):
    """A connection through a proxy, or in HTTP/2."""

    def __init__(self, url: httpx.URL, tls: ssl.SSLContext | None, proxy: httpcore.Proxy | None, http2: bool) -> None:
        proxy_has_tls = proxy is not None and proxy.url.scheme == b"https"
        self.network = DeadlineNetwork(tls_layers=int(tls is not None) + int(proxy_has_tls))
        self._url = httpcore.URL(str(url))
        # The pool only builds the connection. It would try a failed request again on another.
        pool = httpcore.ConnectionPool(
            ssl_context=tls, proxy=proxy, http1=not http2, http2=http2, network_backend=self.network
        )
        self._connection = pool.create_connection(self._url.origin)

    def exchange(self, method: str, target: str, headers: dict[str, str], body: bytes, max_bytes: int) -> Response:
        url = httpcore.URL(scheme=self._url.scheme, host=self._url.host, port=self._url.port, target=target)
        request = httpcore.Request(method, url, headers=list(headers.items()), content=body)
        received = bytearray()
        with closing(self._connection.handle_request(request)) as response:
            for chunk in response.iter_stream():
                received += chunk
                if len(received) > max_bytes:
                    raise TooLarge
        by_name = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in response.headers}
        return Response(response.status, by_name, bytes(received))

    def is_reusable(self) -> bool:
        return self._connection.is_available() and self.network.is_quiet()


class DirectConnection(Connection):
    """HTTP/1.1 straight to the host. It is the usual send, and httptools reads it for a fifth of httpcore's CPU."""

    def __init__(self, url: httpx.URL, tls: ssl.SSLContext | None) -> None:
        self.network = DeadlineNetwork(tls_layers=int(tls is not None))
        self._host = url.raw_host.decode()
        self._port = url.port or (443 if tls else 80)
        self._tls = tls
        self._reader = _ResponseReader()

    def exchange(self, method: str, target: str, headers: dict[str, str], body: bytes, max_bytes: int) -> Response:
        lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        if not all(map(str.isprintable, lines)):
            raise httpcore.LocalProtocolError("a header holds a line break or a control character")
        head = "\r\n".join([*lines, "\r\n"]).encode("ascii")
        stream = self.network.stream or self._connect()
        stream.write(head + body)
        return self._reader.read(stream, max_bytes)

    def _connect(self) -> httpcore.NetworkStream:
        stream = self.network.connect_tcp(self._host, self._port)
        return stream.start_tls(self._tls, self._host) if self._tls else stream

    def is_reusable(self) -> bool:
        return self._reader.keep_alive and self.network.is_quiet()


class _ResponseReader:
    """Reads one connection's responses in turn. The parser calls the `on_` methods."""

    def __init__(self) -> None:
        self.keep_alive = False
        self._parser = httptools.HttpResponseParser(self)
        self._response: Response | None = None
        self._status = 0
        self._headers: dict[str, str] = {}
        self._chunks: list[bytes] = []

    def read(self, stream: httpcore.NetworkStream, max_bytes: int) -> Response:
        received = 0
        while self._response is None:
            data = stream.read(READ_SIZE)
            received += len(data)
            if received > max_bytes:
                raise TooLarge
            if data:
                self._feed(data)
            else:
                self._on_close()
        response, self._response = self._response, None
        self._status, self._chunks = 0, []
        return response

    def _feed(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError:
            if self._response is None:
                raise
            # What follows a whole response spoils only the connection.
            self.keep_alive = False

    def _on_close(self) -> None:
        """The server's close ends a body that has no stated length, and cuts any other short."""
        if self._status < 200 or "content-length" in self._headers or "transfer-encoding" in self._headers:
            raise httpcore.RemoteProtocolError("The server closed the connection before it had answered.")
        self.on_message_complete()

    def on_message_begin(self) -> None:
        if self._response is not None:
            raise httpcore.RemoteProtocolError("The server answered one request twice.")
        self._status, self._headers = 0, {}

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.decode("latin-1").lower()] = value.decode("latin-1").strip()

    def on_headers_complete(self) -> None:
        self._status, self.keep_alive = self._parser.get_status_code(), self._parser.should_keep_alive()

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        # The real response follows an interim one, such as 100 Continue.
        if self._status >= 200:
            self._response = Response(self._status, self._headers, b"".join(self._chunks))
