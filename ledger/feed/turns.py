"""Lets only a few of a process's waiters be awake at once.

Hundreds of them may arrive, or run out of time, together. Left to rush, they would take every pooled connection from
other requests, and time out in the queue for one.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

MOST_AWAKE = 3
# Seconds. After this a waiter goes ahead out of turn, so a slow database holds it no longer than it would anyway.
PATIENCE = 10

_turns = threading.Semaphore(MOST_AWAKE)
# The threads that take turns, and whether each has one now.
_has_turn: dict[int, bool] = {}


@contextmanager
def taken() -> Iterator[None]:
    """Run a request that may wait, in turn with the others."""
    # Beyond this many, queueing for a turn would use up the threads that sends need.
    if len(_has_turn) >= settings.SMSGUARD_MAX_WAITERS:
        yield
        return
    thread = threading.get_ident()
    _take(thread)
    try:
        yield
    finally:
        if _has_turn.pop(thread):
            _turns.release()


@contextmanager
def given_up() -> Iterator[None]:
    """Let another request have this one's turn while it sleeps."""
    thread = threading.get_ident()
    had_turn = _has_turn.get(thread)
    if had_turn:
        _turns.release()
    try:
        yield
    finally:
        if had_turn:
            _take(thread)


def _take(thread: int) -> None:
    _has_turn[thread] = False
    _has_turn[thread] = _turns.acquire(timeout=PATIENCE)
