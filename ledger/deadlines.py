"""How long a call to the outside may take."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from datetime import timedelta

from django.conf import settings

# How many seconds a process goes on trying to save a provider's answer, which exists nowhere else.
SAVING_PATIENCE = 30


def lease() -> timedelta:
    """Return the time after which whoever began a call is presumed dead."""
    return timedelta(seconds=2 * settings.SMSGUARD_PROVIDER_TIMEOUT)


def within[T](seconds: float, call: Callable[[], T]) -> T:
    """Return the call's result, or raise TimeoutError and leave the call behind on another thread."""
    return in_background(call).result(seconds)


def in_background[T](call: Callable[[], T]) -> Future[T]:
    """Start the call on a thread of its own. Raises TimeoutError if the system allows no more threads."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    # Not an executor, whose threads would hold up the process's exit.
    try:
        threading.Thread(target=run, daemon=True).start()
    except RuntimeError as error:
        raise TimeoutError("no thread could be started for the call") from error
    return outcome
