"""Makes one call of the API, tries it again where that is safe, and remembers whether any try may have taken effect."""

import asyncio
import json
import logging
import os
import random
import time
from collections.abc import Mapping
from datetime import datetime, timedelta
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple
from uuid import UUID

import httpx

logger = logging.getLogger("smsguard_client")

# Seconds. The pause doubles with each try. A call gives up if Retry-After asks for more than the longest.
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30
_NEVER_CONNECTED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
# With any other 5xx, a proxy or smsguard itself may have failed after the message was claimed.
_CLAIMED_NOTHING = ("overloaded", "no_provider")


class CallFailed(Exception):
    """smsguard refused a call or did not answer it. `unconfirmed` is true if the call may have taken effect."""

    def __init__(self, detail: str, code: str, unconfirmed: bool = False, field: str | None = None) -> None:
        super().__init__(detail, code, unconfirmed, field)
        self.detail, self.code, self.unconfirmed, self.field = detail, code, unconfirmed, field

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"


class Answered(NamedTuple):
    body: dict[str, Any]
    # An earlier try of the same call may have taken effect.
    after_lost_try: bool


class _Failed(NamedTuple):
    error: CallFailed
    # The least seconds to wait, or None if another try would not help.
    retry_after: float | None


class Transport:
    """Calls on asyncio. A subclass changes how it sends and sleeps."""

    def __init__(self, url: str | None, key: str | None, timeout: float, retries: int, options: dict[str, Any]) -> None:
        url = (os.environ.get("SMSGUARD_URL", "") if url is None else url).strip()
        key = (os.environ.get("SMSGUARD_KEY", "") if key is None else key).strip()
        if not url.lower().startswith(("http://", "https://")) or not httpx.URL(url).host:
            raise ValueError("Give smsguard's address, such as http://127.0.0.1:8000, or set SMSGUARD_URL.")
        if not (key and key.isascii() and key.isprintable()):
            raise ValueError("Give an agent's API key as smsguard printed it, or set SMSGUARD_KEY.")
        self._root = url.rstrip("/").removesuffix("/v1") + "/v1"
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._timeout, self._retries = timeout, retries
        # With a limit on connections, calls that wait for events could keep sends from starting.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        self._options: dict[str, Any] = {"limits": limits, **options}
        self._pool: tuple[asyncio.AbstractEventLoop, httpx.AsyncClient] | None = None

    async def call(
        self,
        method: str,
        path: str,
        *,
        body: Mapping[str, Any] | None = None,
        query: Mapping[str, Any] | None = None,
        repeatable: bool = True,
        keep_trying_until: float = 0,
    ) -> Answered:
        """Return the answer or raise CallFailed. `keep_trying_until`, a monotonic time, allows further retries."""
        given = {name: value for name, value in (query or {}).items() if value is not None}
        request = {
            "method": method,
            "url": self._root + path,
            "params": given or None,
            "content": None if body is None else json.dumps(body, default=_as_json),
            "headers": self._headers,
            "timeout": self._timeout + given.get("wait", 0),
        }
        unconfirmed, retries_left, backoff = False, self._retries, FIRST_PAUSE
        while True:
            outcome = await self._try(request)
            if not isinstance(outcome, _Failed):
                return Answered(outcome, unconfirmed)
            error, retry_after = outcome
            unconfirmed = unconfirmed or error.unconfirmed
            pause = max(retry_after or 0, backoff * random.uniform(0.5, 1))
            has_time = (retries_left > 0 and pause <= LONGEST_PAUSE) or time.monotonic() + pause < keep_trying_until
            if retry_after is None or not has_time or (unconfirmed and not repeatable):
                raise CallFailed(error.detail, error.code, unconfirmed, error.field)
            logger.warning("A call to smsguard failed (%s); trying again in %.1f s.", error.code, pause)
            await self._sleep(pause)
            retries_left, backoff = retries_left - 1, min(backoff * 2, LONGEST_PAUSE)

    async def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool and pool[0] is asyncio.get_running_loop():
            await pool[1].aclose()

    async def _try(self, request: dict[str, Any]) -> dict[str, Any] | _Failed:
        try:
            return _read(await self._send(request))
        except _NEVER_CONNECTED as error:
            return _Failed(CallFailed(f"smsguard could not be reached: {error!r}", "unreachable"), 0)
        except httpx.RequestError as error:
            return _Failed(CallFailed(f"smsguard did not answer: {error!r}", "no_answer", unconfirmed=True), 0)

    async def _send(self, request: dict[str, Any]) -> httpx.Response:
        # Connections belong to one event loop, and a client at module level outlives each asyncio.run().
        loop, pool = asyncio.get_running_loop(), self._pool
        if pool is None or pool[0] is not loop:
            pool = self._pool = (loop, httpx.AsyncClient(**self._options))
        return await pool[1].request(**request)

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class BlockingTransport(Transport):
    """Calls on the caller's thread. Its coroutines never suspend, so they need no event loop."""

    def __init__(self, url: str | None, key: str | None, timeout: float, retries: int, options: dict[str, Any]) -> None:
        super().__init__(url, key, timeout, retries, options)
        self._http = httpx.Client(**self._options)

    async def close(self) -> None:
        self._http.close()

    async def _send(self, request: dict[str, Any]) -> httpx.Response:
        return self._http.request(**request)

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def _read(response: httpx.Response) -> dict[str, Any] | _Failed:
    status = response.status_code
    try:
        body = {} if status == 204 else response.json()
    except ValueError:
        body = None
    if response.is_success and isinstance(body, dict):
        return body
    if not (isinstance(body, dict) and body.get("status") == "error" and {"code", "detail"} <= body.keys()):
        detail = f"The answer, HTTP {status}, is not smsguard's. Check the address and any proxy."
        body = {"code": f"http_{status}", "detail": detail}
    refused = 300 <= status < 500 or body["code"] in _CLAIMED_NOTHING
    passing = status in (408, 429) or (status >= 500 and body["code"] != "no_provider")
    error = CallFailed(body["detail"], body["code"], not refused, body.get("field"))
    return _Failed(error, _seconds(response.headers.get("Retry-After", "")) if passing else None)


def _seconds(retry_after: str) -> float:
    if retry_after.isdecimal():
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return mktime_tz(date) - time.time() if date else 0


def _as_json(value: object) -> object:
    match value:
        case datetime():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case UUID():
            return str(value)
        case Mapping():
            return dict(value)
    raise TypeError(f"smsguard cannot take a {type(value).__name__}; give a string.")
