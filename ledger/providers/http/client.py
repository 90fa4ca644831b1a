"""Requests to one host, on connections that are kept between calls."""

import os
import string
import time
import urllib.request
from base64 import b64encode
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

import httpcore
import httpx

from ledger.providers import values
from ledger.providers.base import Answer, Outcome, ProviderError
from ledger.providers.http.connections import Connection, DirectConnection, HttpcoreConnection, TooLarge
from ledger.providers.http.response import Response

MAX_RESPONSE_BYTES = 256 * 1024
MAX_PAGE_BYTES = 32 * 1024 * 1024
# Under the shortest common server limit (5 s): a request that crosses the server's close is an unknown.
IDLE_SECONDS = 4.0

JSON = {"content-type": "application/json"}
FORM = {"content-type": "application/x-www-form-urlencoded"}

type Page = tuple[Response, dict[str, Any]]


class CallFailed(ProviderError):
    """No whole response came. With `unreached`, none of the request left this machine."""

    def __init__(self, code: str, detail: str, *, unreached: bool) -> None:
        super().__init__(detail)
        self.code = code
        self.unreached = unreached

    def answer(self) -> Answer:
        outcome = Outcome.RETRY if self.unreached else Outcome.UNKNOWN
        return Answer(outcome, self.code, str(self), unreached=self.unreached)


class Http:
    """Requests to one base URL, from any number of threads. `setting` names the URL in errors."""

    def __init__(
        self,
        base_url: str,
        *,
        timeout: float,
        setting: str = "The base URL",
        headers: Mapping[str, str] | None = None,
        secrets: Iterable[str] = (),
        http2: bool = False,
        idle_seconds: float = IDLE_SECONDS,
    ) -> None:
        self.base = base = _parse_base(base_url, setting)
        self.timeout = timeout
        self._secrets = [secret for secret in secrets if secret]
        self._headers = {"host": base.netloc.decode(), "user-agent": "smsguard", **(headers or {})}
        self._base_path = base.raw_path.rstrip(b"/").decode()
        tls = httpx.create_ssl_context() if base.scheme == "https" else None
        proxy = _proxy_for(base)
        self._new_connection: Callable[[], Connection] = (
            partial(HttpcoreConnection, base, tls, proxy, http2)
            if proxy or http2
            else partial(DirectConnection, base, tls)
        )
        self._idle_seconds = idle_seconds
        # A stack, so that the connections in use stay warm and the rest age out at the bottom.
        self._idle: deque[Connection] = deque()
        self._pid = os.getpid()

    def request(
        self,
        method: str,
        path: str,
        *,
        body: bytes = b"",
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
        max_bytes: int = MAX_RESPONSE_BYTES,
    ) -> Response:
        """Make one request to `path` (already quoted, with any query). Raises CallFailed."""
        deadline = time.monotonic() + (self.timeout if timeout is None else timeout)
        sent_headers = {**self._headers, **(headers or {})}
        if method != "GET":
            sent_headers["content-length"] = str(len(body))
        target = quote(self._base_path + path, safe=string.punctuation) or "/"
        connection = self._take_connection()
        connection.network.begin_call(deadline)
        try:
            response = connection.exchange(method, target, sent_headers, body, max_bytes)
        # Not only httpcore's own errors: the parsers and ssl let theirs through, and the outcome must still be saved.
        except Exception as error:
            connection.close()
            raise self._failure(error, connection.network.request_left) from None
        self._keep(connection)
        return response

    def pages(self, path: str, next_link: Callable[[dict[str, Any]], object]) -> Iterator[Page]:
        """GET a list's pages in turn, for as long as `next_link` finds a link in one."""
        seen = set()
        while path not in seen:
            seen.add(path)
            response = self.request("GET", path, max_bytes=MAX_PAGE_BYTES)
            page = response.json()
            yield response, page
            link = next_link(page)
            if not link:
                return
            path = self._path_of(values.text(link))
        raise ProviderError(f"The pages of a list from {self.base.host} go round in a circle.")

    def _path_of(self, link: str) -> str:
        """Every request carries our credentials, so a link is followed only on our own host."""
        with suppress(httpx.InvalidURL, ValueError):
            url = self.base.join(link)
            if link and (url.scheme, url.netloc) == (self.base.scheme, self.base.netloc):
                return url.raw_path.decode().removeprefix(self._base_path)
        raise ProviderError(f"A list from {self.base.host} has a next page that is not on that host.")

    def scrub(self, words: str) -> str:
        """Take our secrets out of a provider's words, which may quote bad credentials back."""
        for secret in self._secrets:
            words = words.replace(secret, "[secret]")
        return words

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _take_connection(self) -> Connection:
        if self._pid != os.getpid():
            # The parent process still talks on these sockets. Closing our copies sends nothing.
            self.close()
            self._pid = os.getpid()
        with suppress(IndexError):
            while True:
                connection = self._idle.pop()
                if not self._is_old(connection) and connection.is_reusable():
                    return connection
                connection.close()
        return self._new_connection()

    def _keep(self, connection: Connection) -> None:
        connection.idle_since = time.monotonic()
        self._idle.append(connection)
        with suppress(IndexError):
            while self._is_old(self._idle[0]):
                self._idle.popleft().close()

    def _is_old(self, connection: Connection) -> bool:
        return time.monotonic() - connection.idle_since > self._idle_seconds

    def _failure(self, error: Exception, request_left: bool) -> CallFailed:
        host = self.base.host
        timed_out = isinstance(error, httpcore.TimeoutException)
        if not request_left:
            cause = "it timed out" if timed_out else self.scrub(str(error)) or type(error).__name__
            return CallFailed("unreachable", f"Could not connect to {host}: {cause}.", unreached=True)
        if isinstance(error, httpcore.ConnectionNotAvailable):
            # HTTP/2's GOAWAY names the last request that the server will act on, and ours came after it.
            return CallFailed("unreachable", f"{host} closed the connection without taking the call.", unreached=True)
        if timed_out:
            return CallFailed("timeout", f"{host} did not answer in time.", unreached=False)
        if isinstance(error, TooLarge):
            return CallFailed("unreadable", f"The answer from {host} was too large.", unreached=False)
        return CallFailed("connection_lost", f"The connection to {host} broke mid-call.", unreached=False)


def basic_token(user: str, password: str) -> str:
    return b64encode(f"{user}:{password}".encode()).decode()


def _parse_base(base_url: str, setting: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(base_url)
        plain = not (url.userinfo or url.query or url.fragment)
        if url.scheme in ("http", "https") and url.host and plain and 0 <= (url.port or 0) < 65536:
            return url
    raise ValueError(f"{setting} must be an http(s) address with no login or query: https://api.example.com")


def _proxy_for(url: httpx.URL) -> httpcore.Proxy | None:
    proxies = urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    with suppress(httpx.InvalidURL, ValueError):
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
        if proxy.url.scheme in ("http", "https"):
            return httpcore.Proxy(str(proxy.url), auth=proxy.raw_auth)
    raise ValueError(f"{url.scheme.upper()}_PROXY or ALL_PROXY must be an http:// or https:// address.")
