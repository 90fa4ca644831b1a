"""What the processes of one cluster know of each other.

It lives in memory that they share because they fork after this module is imported. It has no lock, so
none of them can die holding one.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.sharedctypes import RawValue

# The process that is sending, if any, and when it last looked for messages.
sender = RawValue("q", 0)
last_tick = RawValue("d", 0.0)
# The cluster is ending, either for good or to be rebuilt.
stopping = RawValue("b", False)
dismissed = RawValue("b", False)


@contextmanager
def as_sender() -> Iterator[None]:
    """Count as the cluster's sender until the block ends. The cluster waits for that before it stops."""
    sender.value = os.getpid()
    try:
        yield
    finally:
        sender.value = 0


def is_ending() -> bool:
    return bool(stopping.value or dismissed.value)


def reset() -> None:
    for shared in (sender, last_tick, dismissed):
        shared.value = 0
