"""Turns callers away at once when this process has as many as it can serve."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

from ledger.errors import Overloaded

# The rest of SMSGUARD_MAX_WAITING is kept for other agents, however this one's calls pile up.
LARGEST_SHARE = 0.9

_callers: set[object] = set()
_by_agent: defaultdict[int, set[object]] = defaultdict(set)


@contextmanager
def place(agent_id: int) -> Iterator[None]:
    most, own = settings.SMSGUARD_MAX_WAITING, _by_agent[agent_id]
    if len(_callers) >= most or len(own) >= most * LARGEST_SHARE:
        raise Overloaded
    token = object()
    _callers.add(token)
    own.add(token)
    try:
        yield
    finally:
        _callers.discard(token)
        own.discard(token)
