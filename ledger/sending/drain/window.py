"""How many calls one worker may have in flight to one provider.

Every call in flight when a provider fails may end as an unknown. So the window starts narrow, doubles with each
round of successes, and halves with each failure. A few places beyond it are kept for lanes that have none.
"""

import math
import time
from collections import Counter

from django.conf import settings

from ledger.core.breakers import is_trouble
from ledger.providers.base import Answer
from ledger.sending.lanes import Lane

FIRST_WIDTH = 16
# Behind a provider that answers within QUICK_MS a place soon comes free by itself, so fewer need be kept.
RESERVE = 12
RESERVE_WHEN_QUICK = 2
QUICK_MS = 1000


class Window:
    """Its owner must hold a lock around every use."""

    def __init__(self, width: int = FIRST_WIDTH) -> None:
        self.in_flight = 0
        self._most = settings.SMSGUARD_MAX_IN_FLIGHT
        self._width = self._widest = min(width, self._most)
        self._by_lane: Counter[Lane] = Counter()
        self._narrowed_at = -math.inf
        self._is_quick = False
        self._failures_in_a_row = 0

    def has_room(self, lane: Lane, *, newcomer: bool = False) -> bool:
        """Say whether the lane may have one more place. A newcomer is a lane with only a few fresh messages."""
        reserve = min(RESERVE_WHEN_QUICK if self._is_quick else RESERVE, math.ceil(self._most / 5), self._most - 1)
        shared = min(self._width, self._most - reserve)
        if self.in_flight < shared:
            return True
        if self._failures_in_a_row > 1:
            return False
        has_none = not self._by_lane[lane]
        if has_none and newcomer:
            # Calls that began before the window narrowed may fill it for a long while yet.
            return self.in_flight < min(self._widest + reserve, self._most)
        # Backlogs get only half of the reserve, or a fleet of them would take it all.
        return (has_none or lane.urgent) and self.in_flight < shared + reserve // 2

    def enter(self, lane: Lane) -> None:
        self.in_flight += 1
        self._by_lane[lane] += 1

    def leave(self, lane: Lane) -> None:
        self.in_flight -= 1
        self._by_lane[lane] -= 1

    def learn(self, answer: Answer, latency_ms: int) -> None:
        """Widen or narrow after a call's answer. A refusal for speed does neither, because the pace deals with it."""
        if answer.throttled:
            return
        now = time.monotonic()
        if is_trouble(answer):
            self._width = max(1, self._width // 2)
            self._narrowed_at = now
            self._failures_in_a_row += 1
        # A call that began before the last failure says nothing of the present.
        elif now - latency_ms / 1000 > self._narrowed_at:
            self._is_quick, self._failures_in_a_row = latency_ms < QUICK_MS, 0
            self._width = min(self._width + 1, self._most)
            self._widest = max(self._widest, self._width)
