"""Turns callers away at once when this process has as many as it can serve."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

from ledger.errors import Overloaded

_callers: set[object] = set()


@contextmanager
def place() -> Iterator[None]:
    if len(_callers) >= settings.SMSGUARD_MAX_WAITING:
        raise Overloaded
    _callers.add(token := object())
    try:
        yield
    finally:
        _callers.discard(token)
