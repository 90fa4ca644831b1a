"""Shares one worker's calls in flight among the lanes that have work."""

import heapq
import itertools
import math
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings

from ledger.providers import registry
from ledger.sending.drain.window import Window
from ledger.sending.lanes import LONG, Head, Lane
from ledger.sending.settle import Result

MOST_PER_CLAIM = 200
# A short lane is a newcomer until its oldest message has been due for this long.
FRESH = timedelta(seconds=2)


class Demand(NamedTuple):
    """What a lane asks for."""

    lane: Lane
    # The providers that its messages would go to now, in order.
    providers: tuple[str, ...]
    most: int
    newcomer: bool

    @classmethod
    def of(cls, lane: Lane, head: Head, providers: tuple[str, ...], now: datetime) -> Demand:
        short = head.length < LONG
        return cls(lane, providers, head.length if short else MOST_PER_CLAIM, short and now < head.due_at + FRESH)


class Places:
    """A lane takes a place in a provider's window before it claims a message, and leaves it when the call ends."""

    def __init__(self) -> None:
        self.taken = 0
        self._lock = threading.Lock()
        self._windows: dict[str, Window] = defaultdict(Window)
        # The sandbox calls nobody, so it has no reason to start slowly.
        self._windows[registry.SANDBOX] = Window(settings.SMSGUARD_MAX_IN_FLIGHT)
        self._by_agent: Counter[int] = Counter()
        self._turns = itertools.count()
        self._last_turn: dict[int, int] = {}

    def share(
        self, demands: list[Demand], allowances: dict[str, float], can_start: Callable[[int], bool]
    ) -> dict[Demand, list[str]]:
        """Deal out the free places one at a time, and return the providers at which each lane got one.

        `allowances` has the calls that each provider's pace allows, and `can_start(n)` says whether n calls can run.
        """
        dealt: dict[int, list[str]] = defaultdict(list)
        queue = [(self._rank(demand), index) for index, demand in enumerate(demands)]
        heapq.heapify(queue)
        while queue:
            _, index = heapq.heappop(queue)
            demand = demands[index]
            provider = next((name for name in demand.providers if allowances[name] > 0 and self.take(demand, name)), "")
            if not provider:
                continue
            if not can_start(self.taken):
                self.leave(demand.lane, [provider])
                break
            allowances[provider] -= 1
            self._last_turn[demand.lane.agent_id] = next(self._turns)
            dealt[index].append(provider)
            if len(dealt[index]) < demand.most:
                heapq.heappush(queue, (self._rank(demand), index))
        return {demands[index]: providers for index, providers in dealt.items()}

    def _rank(self, demand: Demand) -> tuple[float, ...]:
        """Put a fresh urgent message first, then the agent with the fewest calls, then the one longest unserved."""
        lane = demand.lane
        calls, last_turn = self._by_agent[lane.agent_id], self._last_turn.get(lane.agent_id, -math.inf)
        return not (lane.urgent and demand.newcomer), calls, last_turn, not lane.urgent, not demand.newcomer

    def take(self, demand: Demand, provider: str) -> bool:
        """Take one place if the provider's window has room for this lane, and say whether it had."""
        with self._lock:
            window = self._windows[provider]
            if not window.has_room(demand.lane, newcomer=demand.newcomer):
                return False
            window.enter(demand.lane)
            self._by_agent[demand.lane.agent_id] += 1
            self.taken += 1
            return True

    def leave(self, lane: Lane, providers: Iterable[str]) -> None:
        with self._lock:
            for provider in providers:
                self._windows[provider].leave(lane)
                self._by_agent[lane.agent_id] -= 1
                self.taken -= 1

    def learn(self, result: Result) -> None:
        # The sandbox's failures are asked for by number, so each is one message's own.
        if result.answer and result.call.provider.name != registry.SANDBOX:
            with self._lock:
                self._windows[result.call.provider.name].learn(result.answer, result.latency_ms or 0)
