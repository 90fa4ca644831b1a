"""How long a call to the outside may take."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from datetime import timedelta
from typing import TypeVar

from django.conf import settings

T = TypeVar("T")


def lease() -> timedelta:
    """After this long, whoever began a call is presumed dead."""
    return timedelta(seconds=2 * settings.SMSGUARD_PROVIDER_TIMEOUT)


def within(seconds: float, call: Callable[[], T]) -> T:
    """Bounds a call that has no such limit of its own, by leaving it behind on another thread. Raises TimeoutError."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    # Not an executor, whose threads would hold up the process's exit.
    threading.Thread(target=run, daemon=True).start()
    return outcome.result(seconds)
