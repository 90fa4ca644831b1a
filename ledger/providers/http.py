"""The HTTP that every adapter shares: one bounded request, no redirects and no hidden retries."""

import os
import time
import urllib.request
from abc import abstractmethod
from base64 import b64encode
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import httpcore
import httpx

from ledger.providers import values
from ledger.providers.base import Answer, Outbound, Outcome, Provider, ProviderError
from ledger.providers.reads import Throttled
from ledger.providers.wire import Line

MAX_REPLY_BYTES = 256 * 1024
MAX_PAGE_BYTES = 32 * 1024 * 1024
MAX_RETRY_AFTER = 24 * 3600.0
# Under the shortest common server limit (5 s): a request that crosses the server's close is an unknown.
IDLE_SECONDS = 4.0

JSON = {"content-type": "application/json"}
FORM = {"content-type": "application/x-www-form-urlencoded"}

# For a refusal without a code that the adapter knows. Any other status proves nothing.
STATUS_OUTCOMES = {
    400: Outcome.PERMANENT,
    401: Outcome.CONFIG,
    402: Outcome.CONFIG,
    403: Outcome.CONFIG,
    404: Outcome.CONFIG,
    405: Outcome.CONFIG,
    413: Outcome.PERMANENT,
    422: Outcome.PERMANENT,
    429: Outcome.RETRY,
}


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: httpx.Headers
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json(self) -> dict[str, Any]:
        """The body's JSON object, with its numbers as strings. Empty if there is none."""
        return values.json_object(self.body)

    @property
    def retry_after(self) -> float | None:
        """The wait that the provider asks for, whether in seconds or as a date."""
        header = self.headers.get("retry-after")
        if (seconds := values.number(header)) is not None:
            return min(float(seconds), MAX_RETRY_AFTER)
        if moment := values.mail_date(header):
            return min(max(moment.timestamp() - time.time(), 0.0), MAX_RETRY_AFTER)
        return None


Page = tuple[Reply, dict[str, Any]]


class CallFailed(ProviderError):
    """No whole reply came. With `unreached`, none of the request left this machine."""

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
        self._url = lru_cache(maxsize=16)(partial(_join, base))
        tls = httpx.create_ssl_context() if base.scheme == "https" else None
        self._new_line = partial(Line, base, tls=tls, proxy=_proxy_for(base), http2=http2)
        self._idle_seconds = idle_seconds
        # A stack, so that the lines in use stay warm and the rest age out at the bottom.
        self._idle: deque[Line] = deque()
        self._pid = os.getpid()

    def request(
        self,
        method: str,
        path: str,
        *,
        body: bytes = b"",
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> Reply:
        """Make one request to `path` (already quoted, with any query). Raises CallFailed."""
        deadline = time.monotonic() + (self.timeout if timeout is None else timeout)
        sent_headers = {**self._headers, **(headers or {})}
        if method != "GET":
            sent_headers["content-length"] = str(len(body))
        request = httpx.Request(method, self._url(path), headers=sent_headers, stream=httpx.ByteStream(body))
        line = self._take_line()
        line.call.begin(deadline)
        try:
            reply = _exchange(line, request, max_bytes)
        # Not only httpx's own errors: h2 and ssl let theirs through, and the outcome must still be saved.
        except Exception as error:
            line.close()
            raise self._failure(error, line.call.request_left) from None
        self._keep(line)
        return reply

    def pages(self, path: str, next_link: Callable[[dict[str, Any]], object]) -> Iterator[Page]:
        """GET a list's pages in turn, for as long as `next_link` finds a link in one."""
        seen = set()
        while path not in seen:
            seen.add(path)
            reply = self.request("GET", path, max_bytes=MAX_PAGE_BYTES)
            page = reply.json()
            yield reply, page
            if not (link := next_link(page)):
                return
            path = self._path_of(values.text(link))
        raise ProviderError(f"The pages of a list from {self.base.host} go round in a circle.")

    def _path_of(self, link: str) -> str:
        """Every request carries our credentials, so a link is followed only on our own host."""
        with suppress(httpx.InvalidURL, ValueError):
            url = self.base.join(link)
            if link and (url.scheme, url.netloc) == (self.base.scheme, self.base.netloc):
                return url.raw_path.removeprefix(self.base.raw_path.rstrip(b"/")).decode()
        raise ProviderError(f"A list from {self.base.host} has a next page that is not on that host.")

    def scrub(self, words: str) -> str:
        """Providers quote bad credentials back."""
        for secret in self._secrets:
            words = words.replace(secret, "[secret]")
        return words

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _take_line(self) -> Line:
        if self._pid != os.getpid():
            # The parent process still talks on these sockets. Closing our copies sends nothing.
            self.close()
            self._pid = os.getpid()
        with suppress(IndexError):
            while True:
                line = self._idle.pop()
                if not self._is_old(line) and line.is_reusable():
                    return line
                line.close()
        return self._new_line()

    def _keep(self, line: Line) -> None:
        line.idle_since = time.monotonic()
        self._idle.append(line)
        with suppress(IndexError):
            while self._is_old(self._idle[0]):
                self._idle.popleft().close()

    def _is_old(self, line: Line) -> bool:
        return time.monotonic() - line.idle_since > self._idle_seconds

    def _failure(self, error: Exception, request_left: bool) -> CallFailed:
        host = self.base.host
        timed_out = isinstance(error, httpx.TimeoutException)
        if not request_left:
            cause = "it timed out" if timed_out else self.scrub(str(error)) or type(error).__name__
            return CallFailed("unreachable", f"Could not connect to {host}: {cause}.", unreached=True)
        if isinstance(error, httpcore.ConnectionNotAvailable):
            # HTTP/2's GOAWAY names the last request that the server will act on, and ours came after it.
            return CallFailed("unreachable", f"{host} closed the connection without taking the call.", unreached=True)
        if timed_out:
            return CallFailed("timeout", f"{host} did not answer in time.", unreached=False)
        if isinstance(error, _TooLarge):
            return CallFailed("unreadable", f"The answer from {host} was too large.", unreached=False)
        return CallFailed("connection_lost", f"The connection to {host} broke mid-call.", unreached=False)


class HttpProvider(Provider):
    """An adapter whose send is one request: build and post it, then read the reply."""

    http: Http

    @abstractmethod
    def post(self, outbound: Outbound) -> Reply: ...

    @abstractmethod
    def interpret(self, reply: Reply, outbound: Outbound) -> Answer: ...

    def send(self, outbound: Outbound) -> Answer:
        try:
            reply = self.post(outbound)
        except CallFailed as failure:
            return failure.answer()
        answer = self.interpret(reply, outbound)
        if not (answer.code or answer.detail):
            return answer
        return replace(
            answer,
            code=self.http.scrub(answer.code),
            detail=self.http.scrub(answer.detail),
            isolated=answer.isolated or answer.outcome in (Outcome.PERMANENT, Outcome.FIXABLE),
            # A limit on one device or one sender is no reason to slow the others.
            throttled=answer.throttled or (reply.status == 429 and not answer.isolated),
        )

    def unreadable(self, reply: Reply) -> Answer:
        return Answer(Outcome.UNKNOWN, "unreadable", f"{self.label} answered {reply.status} without an id.")

    def read_error(self, reply: Reply, what: str, said: str = "") -> ProviderError:
        """The error for a read that was refused or made no sense."""
        said = self.http.scrub(said)[:300]
        if reply.status in (401, 403):
            advice = f"Check {' and '.join(self.required_settings)}."
            return ProviderError(f"{self.label} refused the credentials ({said or reply.status}). {advice}")
        cause = "the answer made no sense" if reply.ok else f"HTTP {reply.status} {said}".strip()
        detail = f"Could not read {what} from {self.label}: {cause}."
        return Throttled(detail, reply.retry_after) if reply.status == 429 else ProviderError(detail)


def no_sender(setting: str) -> Answer:
    detail = f"This message has no sender, and {setting} is not set."
    return Answer(Outcome.FIXABLE, "no_sender", detail, isolated=True, unreached=True)


def basic_token(user: str, password: str) -> str:
    return b64encode(f"{user}:{password}".encode()).decode()


class _TooLarge(Exception):
    pass


def _exchange(line: Line, request: httpx.Request, max_bytes: int) -> Reply:
    stream = (response := line.handle_request(request)).stream
    assert isinstance(stream, httpx.SyncByteStream)
    body = bytearray()
    with closing(stream):
        for chunk in stream:
            body += chunk
            if len(body) > max_bytes:
                raise _TooLarge
    return Reply(response.status_code, response.headers, bytes(body))


def _parse_base(base_url: str, setting: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(base_url)
        plain = not (url.userinfo or url.query or url.fragment)
        if url.scheme in ("http", "https") and url.host and plain and 0 <= (url.port or 0) < 65536:
            return url
    raise ValueError(f"{setting} must be an http(s) address with no login or query: https://api.example.com")


def _join(base: httpx.URL, path: str) -> httpx.URL:
    return base.copy_with(raw_path=base.raw_path.rstrip(b"/") + path.encode())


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
