"""How a test tells any fake provider what to do with a send.

fake.queue(refuse("MAINTENANCE"), drop(accepted=True))   # the next two calls
fake.always(accept(latency=0.641))                       # every call after those
fake.always(lambda call: hang() if call.to == slow_number else accept())
"""

import threading
import time
from collections import deque
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Behaviour:
    # Whether the message goes out, whatever the caller is then told.
    accepted: bool = True
    # One of the provider's own error codes.
    code: str | int | None = None
    message: str = ""
    # A raw answer in place of the provider's usual one: `body` is bytes, or a value to write as JSON.
    status: int | None = None
    body: object = b""
    headers: dict = field(default_factory=dict)
    # What happens on the connection: answer, hold, hang, drop, drip_headers, drip_body or go_away.
    wire: str = "answer"
    latency: float = 0


def accept(*, latency=0):
    return Behaviour(latency=latency)


def refuse(code, message="", *, retry_after=None, latency=0):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Behaviour(accepted=False, code=code, message=message, headers=headers, latency=latency)


def respond(status, body=b"", *, headers=None, accepted=False, latency=0):
    return Behaviour(accepted=accepted, status=status, body=body, headers=headers or {}, latency=latency)


def fail_after_accepting(*, latency=0):
    return respond(500, b"Internal Server Error", accepted=True, latency=latency)


def hang(*, accepted=False):
    return Behaviour(accepted=accepted, wire="hang")


def drop(*, accepted=False, latency=0):
    return Behaviour(accepted=accepted, wire="drop", latency=latency)


def go_away(*, accepted):
    """HTTP/2 only: end the connection without an answer, and say whether this request was acted on."""
    return Behaviour(accepted=accepted, wire="go_away")


def drip(part="body"):
    """Accept, then send the answer's "headers" or "body" a byte at a time, without end."""
    return Behaviour(wire=f"drip_{part}")


def hold(then=None):
    """Do `then` (by default, accept) at once, but keep the answer back until `fake.release()`."""
    return Behaviour(**{**vars(then or accept()), "wire": "hold"})


def at_most(per_second, *, otherwise=None, latency=0):
    """For `always`: accept so many calls in any one second, and answer the rest 429 (or `otherwise`)."""
    taken = deque(maxlen=per_second)

    def decide(call):
        now = time.monotonic()
        if len(taken) == per_second and now - taken[0] < 1:
            return otherwise or respond(429)
        taken.append(now)
        return accept(latency=latency)

    return decide


def for_a_while(seconds, behaviour):
    """For `always`: do `behaviour`, such as `respond(502)`, for so many seconds from now, and then accept."""
    until = time.monotonic() + seconds
    return lambda call: behaviour if time.monotonic() < until else accept()


@dataclass
class Call:
    """A send request as it arrived. `key` is the idempotency key or our reference, where there is one."""

    to: str
    text: str
    sender: str = ""
    key: str = ""
    fields: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)
    time: float = 0


@dataclass
class Acceptance:
    """A message that went out. Tests may change `state` and `error_code`, in the provider's own words."""

    id: str
    to: str
    text: str
    sender: str = ""
    key: str = ""
    time: float = 0
    state: str = "queued"
    error_code: str = ""
    fields: dict = field(default_factory=dict)


class Scripted:
    """A fake's script and its own record. `clock` gives seconds since the epoch."""

    def __init__(self, clock=time.time):
        self.clock = clock
        self.calls = []
        self.accepted = []
        self._queued = deque()
        self._standing = accept()
        self._script_lock = threading.Lock()

    def queue(self, *behaviours):
        """Script the next calls, one behaviour or function of the call each."""
        self._queued.extend(behaviours)

    def always(self, behaviour):
        """Set the behaviour, or the function of the call, that applies when none is queued."""
        self._standing = behaviour

    def next_behaviour(self, call):
        with self._script_lock:
            behaviour = self._queued.popleft() if self._queued else self._standing
        return behaviour(call) if callable(behaviour) else behaviour

    def wait_for_calls(self, count, timeout=60):
        deadline = time.monotonic() + timeout
        while len(self.calls) < count:
            assert time.monotonic() < deadline, f"only {len(self.calls)} of {count} calls arrived"
            time.sleep(0.005)
