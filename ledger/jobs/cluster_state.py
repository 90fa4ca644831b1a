"""What the processes of one cluster know of each other.

It lives in memory that they share because they fork after this module is imported. It has no lock, so
none of them can die holding one.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.sharedctypes import RawValue

# The process whose drain may claim messages, and when it last looked for some.
holder = RawValue("q", 0)
last_tick = RawValue("d", 0.0)
# The cluster is ending, either for good or to be rebuilt.
stopping = RawValue("b", False)
dismissed = RawValue("b", False)
# A drain can outlast its turn by the length of its calls, so several may have calls in flight.
_senders = [RawValue("q", 0) for _ in range(8)]
_turns = RawValue("q", 0)


@contextmanager
def turn() -> Iterator[None]:
    """Take the right to claim messages from the drain before, and count as sending until the block ends."""
    _turns.value += 1
    slot = _senders[_turns.value % len(_senders)]
    slot.value = holder.value = os.getpid()
    try:
        yield
    finally:
        slot.value = 0


def is_ending() -> bool:
    return bool(stopping.value or dismissed.value)


def may_claim() -> bool:
    return holder.value == os.getpid() and not is_ending()


def is_sending(pid: int | None) -> bool:
    return any(slot.value == pid for slot in _senders)


def reset() -> None:
    for shared in (holder, last_tick, dismissed, *_senders):
        shared.value = 0
