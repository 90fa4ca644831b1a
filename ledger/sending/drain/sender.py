"""The worker's sender: claims what is due as places come free, and makes the calls side by side.

Nothing here waits for a claim, a call or a save. Each goes on from the future of the one before, so an agent that is
locked, or a provider that is slow, holds up only its own places.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache, partial
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from ledger.core import progress
from ledger.core.book import Book
from ledger.core.breakers import Breakers
from ledger.core.group_commit import DATABASE_TROUBLE, submit
from ledger.deadlines import SAVING_PATIENCE
from ledger.errors import Overloaded
from ledger.models import Agent, Installation
from ledger.providers import registry
from ledger.sending import calls, lanes
from ledger.sending.dispatch import Call, lane_providers
from ledger.sending.drain import claims
from ledger.sending.drain.claims import Claim
from ledger.sending.drain.crew import Crew
from ledger.sending.drain.places import Demand, Places
from ledger.sending.lanes import Head, Lane
from ledger.states import Halt

logger = logging.getLogger(__name__)

# All in seconds.
BUSY_TICK = 0.02
LOOK_EVERY = 0.15
# With a large fleet, looking and sharing take a while. Each then rests this many times as long, up to LONGEST_REST.
REST_PER_SECOND = 4
LONGEST_REST = 0.4
# A claim that has not begun by then is waiting for its agent's lock, and gives its places to others.
STALLED_AFTER = 0.3


class Sender:
    """Leaving its block waits for the calls in flight, and for their outcomes to be saved."""

    def __init__(self) -> None:
        self._places, self._crew = Places(), Crew()
        self._heads: dict[Lane, Head] = {}
        # For each agent that has work and is not paused: whether it is a test agent, and the providers that it chose.
        self._agents: dict[int, tuple[bool, tuple[str, ...]]] = {}
        self._look_at = 0.0
        # Lanes whose last claim stalled. They ask for one place until a claim gets through.
        self._stalled: set[Lane] = set()
        self._claims: dict[Claim, Future[Sequence[list[Call]]]] = {}
        self._lock = threading.RLock()

    def __enter__(self) -> Sender:
        return self

    def __exit__(self, *exception: object) -> None:
        deadline = time.monotonic() + settings.SMSGUARD_PROVIDER_TIMEOUT + SAVING_PATIENCE
        while (self._claims or self._places.taken) and time.monotonic() < deadline:
            self._crew.grow_to(self._places.taken)
            time.sleep(0.002)
        calls.wait_until_saved(deadline - time.monotonic())
        self._crew.dismiss(self._crew.size)

    def start_due(self) -> float:
        """Claim as much as can start now, and return how long to rest."""
        if time.monotonic() >= self._look_at:
            self._look()
        started = time.monotonic()
        # For places that claims took beyond those that they were dealt.
        self._crew.grow_to(self._places.taken)
        self._withdraw_stalled()
        if not self._heads:
            return BUSY_TICK if self._claims else max(0, self._look_at - started)
        breakers = Breakers(timezone.now())
        demands = self._demands(breakers)
        allowances = {name: breakers.allowance(name) for name in (*registry.configured(), registry.SANDBOX)}
        for demand, providers in self._places.share(demands, allowances, self._crew.grow_to).items():
            self._submit(Claim(demand, self._places, len(providers), Counter(providers)))
        return _rest_after(started, BUSY_TICK)

    def _look(self) -> None:
        started = time.monotonic()
        heads = lanes.with_work(timezone.now())
        self._agents = _sending_agents({lane.agent_id for lane in heads}) if heads else {}
        self._heads = {lane: head for lane, head in heads.items() if lane.agent_id in self._agents}
        self._look_at = time.monotonic() + _rest_after(started, LOOK_EVERY)

    def _demands(self, breakers: Breakers) -> list[Demand]:
        with self._lock:
            claiming = {claim.demand.lane for claim in self._claims}
            heads = [(lane, head) for lane, head in self._heads.items() if lane not in claiming]
        route = cache(partial(_route, breakers))
        demands = [
            Demand.of(lane, head, route(lane.channel, *self._agents[lane.agent_id]), breakers.now)
            for lane, head in heads
        ]
        return [demand._replace(most=1) if demand.lane in self._stalled else demand for demand in demands]

    def _withdraw_stalled(self) -> None:
        with self._lock:
            waiting = list(self._claims.items())
        for claim, future in waiting:
            lane = claim.demand.lane
            if lane not in self._stalled and time.monotonic() > claim.made_at + STALLED_AFTER and future.cancel():
                self._stalled.add(lane)

    def _submit(self, claim: Claim) -> None:
        try:
            future = submit(claim.demand.lane.agent_id, claims.carry_out, [claim])
        except RuntimeError:
            # The committer's own thread could not start.
            claim.give_up_places(but_for=[])
            return
        with self._lock:
            self._claims[claim] = future
        future.add_done_callback(partial(self._after_claim, claim))

    def _after_claim(self, claim: Claim, future: Future[Sequence[list[Call]]]) -> None:
        """Start the claim's calls. This runs on the committer's thread, and so must not wait."""
        lane = claim.demand.lane
        error = Overloaded() if future.cancelled() else future.exception()
        allowed = [] if error else future.result()[0]
        claim.give_up_places(but_for=allowed)
        for call in allowed:
            self._crew.run(partial(self._call, lane, call))
        if error and not isinstance(error, (*DATABASE_TROUBLE, Overloaded)):
            self._isolate_fault(claim, error)
        with self._lock:
            del self._claims[claim]
            if not error:
                self._stalled.discard(lane)
            if not future.cancelled() and len(claim.found) < claim.limit:
                # The lane is empty, or the database is away. Either way, the next look decides.
                self._heads.pop(lane, None)

    def _isolate_fault(self, claim: Claim, error: BaseException) -> None:
        """Find the message that spoiled a claim by trying each alone, and take it out of the others' way."""
        if claim.only:
            logger.error("dead_letter", exc_info=error, extra={"ids": {"message": claim.only}})
            calls.finish_before_exit(submit(claim.demand.lane.agent_id, _halt, [claim.only]))
            return
        logger.error("claim_failed", exc_info=error)
        for message_id in claim.found:
            self._submit(Claim(claim.demand, self._places, 1, only=message_id))

    def _call(self, lane: Lane, call: Call) -> None:
        try:
            result = calls.perform(call)
            self._places.learn(result)
            calls.save(result)
        finally:
            self._places.leave(lane, [call.provider.name])


def _rest_after(started: float, at_least: float) -> float:
    return max(at_least, min(REST_PER_SECOND * (time.monotonic() - started), LONGEST_REST))


def _sending_agents(agent_ids: set[int]) -> dict[int, tuple[bool, tuple[str, ...]]]:
    if Installation.objects.filter(paused_at__isnull=False).exists():
        return {}
    rows = Agent.objects.filter(id__in=agent_ids, paused_at=None).values_list("id", "sandbox", "providers")
    return {agent_id: (sandbox, tuple(providers)) for agent_id, sandbox, providers in rows}


def _route(breakers: Breakers, channel: str, sandbox: bool, chosen: tuple[str, ...]) -> tuple[str, ...]:
    """Return the names of the providers that a lane's messages would go to now."""
    providers = [registry.sandbox()] if sandbox else lane_providers(channel, breakers, chosen)
    return tuple(provider.name for provider in providers)


def _halt(spoiled: list[tuple[Book, UUID]]) -> list[None]:
    for book, message_id in spoiled:
        progress.halt_and_note(book, book.messages([message_id])[0], Halt.INTERNAL_ERROR)
    return [None] * len(spoiled)
