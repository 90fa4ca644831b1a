"""Every call of the API, written once, as coroutines. `blocking` runs the same ones without an event loop."""

import math
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from types import EllipsisType
from typing import Any, Self, Unpack, overload
from urllib.parse import quote

from smsguard_client.answers import Answer, Device, Event, MessagePage, Reply, RunCancellation, RunTotals, read_event
from smsguard_client.failures import as_answer
from smsguard_client.fields import DeviceFields, Id, MessageFilters, PushFields, SmsFields
from smsguard_client.tools import AsyncTools
from smsguard_client.transport import CallFailed, Transport

# The server's limits on one request: seconds, and results.
LONGEST_WAIT, LARGEST_PAGE = 50, 1000
_WAITING = ("held", "queued", "sending")


class AsyncClient:
    """One agent's connection to smsguard. Make one and share it.

    `url` and `key` default to SMSGUARD_URL and SMSGUARD_KEY. `timeout` is the seconds that one try may stall. Other
    options, such as `verify` and `proxy`, go to httpx. Sends return their failures, and other calls raise CallFailed.
    """

    _transport_class = Transport

    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float = 30, retries: int = 5, **options: Any
    ) -> None:
        self._transport = self._transport_class(url, key, timeout, retries, options)

    def run(self, run_id: Id, *, step_id: Id | None = None) -> AsyncRun:
        """Bind the ids that a model must not control. This makes no call, so do it as often as you like."""
        return AsyncRun(self._transport, run_id, step_id)

    async def events(self, *, after: str | None = None, follow: bool = True) -> AsyncIterator[Event]:
        """Yield each event once and in order, from the oldest, or after the event whose `id` is given, or "now".

        Once the first page has come, it waits for more for ever, through outages. `follow=False` stops at the latest.
        """
        # The first request does not wait: were it lost and repeated, "now" would skip what happened meanwhile.
        wait, until = 0, 0.0
        while True:
            query = {"after": after, "limit": LARGEST_PAGE, "wait": wait}
            page, _ = await self._transport.call("GET", "/events", query=query, keep_trying_until=until)
            for event in page["results"]:
                yield read_event(event)
            after = page["next_cursor"]
            if follow:
                wait, until = LONGEST_WAIT, math.inf
            elif len(page["results"]) < LARGEST_PAGE:
                return

    async def replies(self, *, after: str | None = None, wait: float = 0) -> list[Reply]:
        """As `Run.replies`, for every run and for texts that answer nothing."""
        return await _replies(self._transport, None, after, wait)

    async def messages(self, **filters: Unpack[MessageFilters]) -> MessagePage:
        """Return one page of this agent's messages, newest first."""
        return MessagePage((await self._transport.call("GET", "/messages", query=filters)).body)

    async def opt_out(self, to: str, *, note: str | None = None) -> None:
        """Record that a person wants no more texts. No key can take this back."""
        await self._transport.call("POST", "/opt-outs", body={"to": to, "note": note})

    async def register_device(self, **fields: Unpack[DeviceFields]) -> Device:
        return Device((await self._transport.call("POST", "/devices", body=fields)).body)

    async def devices(self, user_id: Id) -> list[Device]:
        page, _ = await self._transport.call("GET", "/devices", query={"user_id": user_id})
        return [Device(device) for device in page["results"]]

    async def remove_device(self, device_id: Id, *, user_id: Id | None = None) -> None:
        await self._transport.call("DELETE", f"/devices/{_in_path(device_id)}", query={"user_id": user_id})

    async def sandbox_reply(self, from_: str, text: str, *, to: str | None = None) -> Reply:
        """Play a person who texts back. It needs a test key."""
        body = {"from": from_, "text": text, "to": to}
        return Reply((await self._transport.call("POST", "/sandbox/replies", body=body, repeatable=False)).body)

    async def aclose(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class AsyncRun:
    """One piece of work, such as a ticket. Within it, each purpose and recipient gets one message."""

    def __init__(self, transport: Transport, run_id: Id, step_id: Id | None) -> None:
        if run_id is None or not str(run_id).strip():
            raise ValueError("run_id is missing; give your own id for this piece of work, such as a ticket's.")
        self._transport, self._run_id = transport, run_id
        self._ids = {"run_id": run_id} if step_id is None else {"run_id": run_id, "step_id": step_id}

    async def send(self, **fields: Unpack[SmsFields]) -> Answer:
        """Send a text at most once. If the call fails, the answer's status is `not_sent` or `unconfirmed`."""
        return await self._send("/sms/send", fields)

    async def push(self, **fields: Unpack[PushFields]) -> Answer:
        """Notify a user's devices, each at most once. It answers as `send` does."""
        return await self._send("/push/send", fields)

    async def send_batch(self, messages: Iterable[SmsFields]) -> list[Answer]:
        """Queue up to 100 texts, and return an answer for each, in order."""
        items = [self._with_ids(fields) for fields in messages]
        if not items:
            return []
        try:
            body, after_lost_try = await self._transport.call("POST", "/sms/batch", body={"messages": items})
        except CallFailed as error:
            return [as_answer(error) for _ in items]
        return [_answer(result, after_lost_try) for result in body["results"]]

    async def wait(self, message: Answer | str, *, timeout: float = LONGEST_WAIT) -> Answer:
        """Return a message once it is no longer held or queued, or as it stands after `timeout` seconds.

        An answer with no `id` has nothing to wait for, and comes back as it is.
        """
        if isinstance(message, dict) and not message.get("id"):
            return Answer(message)
        deadline = time.monotonic() + timeout
        while True:
            query = {"wait": _wait_until(deadline)}
            body, _ = await self._transport.call("GET", _path_of(message), query=query, keep_trying_until=deadline)
            if body["state"] not in _WAITING or time.monotonic() >= deadline:
                return Answer(body)

    async def replies(self, *, after: str | None = None, wait: float = 0) -> list[Reply]:
        """Return the run's replies, oldest first, after the one whose `id` is given. Wait that many seconds for one."""
        return await _replies(self._transport, self._run_id, after, wait)

    @overload
    async def cancel(self) -> RunCancellation: ...
    @overload
    async def cancel(self, message: Answer | str) -> Answer: ...
    async def cancel(self, message: Answer | str | EllipsisType = ...) -> Answer | RunCancellation:
        """Stop one message, or with no argument all that the run has waiting."""
        # The default is not None, since the missing id of a failed send must not cancel the whole run.
        if message is ...:
            return RunCancellation((await self._transport.call("POST", f"/runs/{_in_path(self._run_id)}/cancel")).body)
        return Answer((await self._transport.call("POST", f"{_path_of(message)}/cancel")).body)

    async def totals(self) -> RunTotals:
        """Return the run's budget, its messages counted by state, and their cost."""
        return RunTotals((await self._transport.call("GET", f"/runs/{_in_path(self._run_id)}")).body)

    def tools(self, *, purpose: str, to: str | None = None) -> AsyncTools:
        """Make a model's tools for this run. With `to`, the model cannot choose the recipient either."""
        return AsyncTools(self, purpose, to)

    async def _send(self, path: str, fields: Mapping[str, Any]) -> Answer:
        try:
            return _answer(*await self._transport.call("POST", path, body=self._with_ids(fields)))
        except CallFailed as error:
            return as_answer(error)

    def _with_ids(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        bound = self._ids.keys() & fields.keys()
        if bound:
            raise TypeError(f"{min(bound)} is bound by client.run(), so a send cannot give it.")
        return {**fields, **self._ids}


def _answer(body: dict[str, Any], after_lost_try: bool) -> Answer:
    if body.get("status") == "error":
        return as_answer(CallFailed(body["detail"], body["code"], after_lost_try, body["field"]))
    if "hint" not in body:
        return as_answer(CallFailed("The answer is not smsguard's. Check the address.", "http_200", unconfirmed=True))
    return Answer(body)


async def _replies(transport: Transport, run_id: Id | None, after: str | None, wait: float) -> list[Reply]:
    found: list[Reply] = []
    deadline = time.monotonic() + wait
    # As with events, the first request does not wait.
    seconds = 0.0
    while True:
        query = {"run_id": run_id, "after": after, "limit": LARGEST_PAGE, "wait": seconds}
        page, _ = await transport.call("GET", "/replies", query=query, keep_trying_until=deadline)
        found += map(Reply, page["results"])
        if len(page["results"]) < LARGEST_PAGE and (found or time.monotonic() >= deadline):
            return found
        after, seconds = page["next_cursor"], 0 if found else _wait_until(deadline)


def _wait_until(deadline: float) -> float:
    return round(min(max(deadline - time.monotonic(), 0), LONGEST_WAIT), 3)


def _path_of(message: Answer | str) -> str:
    message_id = message.get("id") if isinstance(message, dict) else message
    if not message_id:
        raise ValueError("That message has no id, because its send stored nothing or was not confirmed.")
    return f"/messages/{_in_path(message_id)}"


def _in_path(value: Id) -> str:
    # httpx would resolve an id of "." or ".." as a relative path.
    return quote(str(value), safe="").replace(".", "%2E")
