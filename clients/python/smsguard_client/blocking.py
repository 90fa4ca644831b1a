"""The client for code that is not async. Each method runs its async twin on a transport that never suspends."""

from collections.abc import Awaitable, Callable, Coroutine, Iterator
from functools import wraps
from typing import Any, Concatenate, Self, cast, overload

from smsguard_client.answers import Answer, Event, RunCancellation
from smsguard_client.client import AsyncClient, AsyncRun
from smsguard_client.fields import Id
from smsguard_client.tools import AsyncTools
from smsguard_client.transport import BlockingTransport


def _finish[T](work: Awaitable[T]) -> T:
    try:
        next(work.__await__())
    except StopIteration as finished:
        return cast(T, finished.value)
    raise RuntimeError("A blocking call tried to wait on an event loop.")


def _blocking[**P, T](
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    @wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _finish(method(self._twin, *args, **kwargs))

    return call


class _NeverSuspends(AsyncClient):
    _transport_class = BlockingTransport


class Client:
    """One agent's connection to smsguard. Make one and share it between threads. See AsyncClient for its options."""

    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float = 30, retries: int = 5, **options: Any
    ) -> None:
        self._twin = _NeverSuspends(url, key, timeout=timeout, retries=retries, **options)

    def run(self, run_id: Id, *, step_id: Id | None = None) -> Run:
        """Bind the ids that a model must not control. This makes no call, so do it as often as you like."""
        return Run(self._twin.run(run_id, step_id=step_id))

    def events(self, *, after: str | None = None, follow: bool = True) -> Iterator[Event]:
        """Yield each event once and in order, as `AsyncClient.events` does."""
        events = self._twin.events(after=after, follow=follow)
        while event := _finish(anext(events, None)):
            yield event

    replies = _blocking(AsyncClient.replies)
    messages = _blocking(AsyncClient.messages)
    opt_out = _blocking(AsyncClient.opt_out)
    register_device = _blocking(AsyncClient.register_device)
    devices = _blocking(AsyncClient.devices)
    remove_device = _blocking(AsyncClient.remove_device)
    sandbox_reply = _blocking(AsyncClient.sandbox_reply)
    close = _blocking(AsyncClient.aclose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Run:
    """One piece of work, such as a ticket. Within it, each purpose and recipient gets one message."""

    def __init__(self, twin: AsyncRun) -> None:
        self._twin = twin

    send = _blocking(AsyncRun.send)
    push = _blocking(AsyncRun.push)
    send_batch = _blocking(AsyncRun.send_batch)
    wait = _blocking(AsyncRun.wait)
    replies = _blocking(AsyncRun.replies)
    totals = _blocking(AsyncRun.totals)

    @overload
    def cancel(self) -> RunCancellation: ...
    @overload
    def cancel(self, message: Answer | str) -> Answer: ...
    def cancel(self, message: Any = ...) -> Answer | RunCancellation:
        """Stop one message, or with no argument all that the run has waiting."""
        return _finish(self._twin.cancel(message))

    def tools(self, *, purpose: str, to: str | None = None) -> Tools:
        """Make a model's tools for this run. With `to`, the model cannot choose the recipient either."""
        return Tools(self._twin.tools(purpose=purpose, to=to))


class Tools:
    """`send_sms` and `get_replies`, for one run and one purpose."""

    def __init__(self, twin: AsyncTools) -> None:
        self._twin, self.definitions = twin, twin.definitions

    call = _blocking(AsyncTools.call)
