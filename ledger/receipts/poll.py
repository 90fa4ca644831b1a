"""The job that asks providers about the attempts whose poll is due."""

import logging
import threading
import time
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta

from django.db import connection
from django.db.models import QuerySet, prefetch_related_objects
from django.utils import timezone

from ledger import deadlines
from ledger.core.group_commit import submit
from ledger.jobs import cluster_state
from ledger.models import Attempt, Breaker, PollTurn
from ledger.providers import registry
from ledger.providers.base import Provider, ProviderError
from ledger.providers.reads import ReadsReceipts, Throttled
from ledger.receipts import choice, questions, schedule

logger = logging.getLogger(__name__)

# Seconds for which a turn starts reads, and after which the job leaves a slow provider's turn to end by itself.
TURN = 4.0
LONGEST_WAIT = 4.5
SAVE_EVERY = 1.0
LONGEST_SAVE = 5.0
MOST_PER_TURN = 2000
MOST_IN_FLIGHT = 32
# Seconds of lost time, such as a save's, that a turn may make up for.
CATCH_UP = 0.25
FAILURES_TO_REST = 5
REST_AFTER_FAILURES = 15
REST_AFTER_429 = 30
LONGEST_REST = 3600


def poll_due() -> None:
    providers = [p for p in (*registry.configured().values(), registry.sandbox()) if _due(p).exists()]
    if not providers or cluster_state.stopping.value:
        return
    # A breaker stays open until something is sent, but `may_probe` shows that reads work again.
    down = set(Breaker.objects.filter(opened_at__isnull=False, may_probe=False).values_list("provider", flat=True))
    pool = ThreadPoolExecutor(len(providers), thread_name_prefix="poll")
    turns = [pool.submit(_take_turn, provider) for provider in providers if provider.name not in down]
    pool.shutdown(wait=False)
    for turn in wait(turns, LONGEST_WAIT).done:
        turn.result()


def _due(provider: Provider) -> QuerySet[Attempt]:
    return Attempt.objects.filter(provider=provider.name, poll_at__lte=timezone.now())


def _take_turn(provider: Provider) -> None:
    try:
        if _claim(provider):
            turn = Turn(provider)
            try:
                turn.run()
            finally:
                free_at = timezone.now() + timedelta(seconds=turn.rest)
                PollTurn.objects.filter(provider=provider.name).update(free_at=free_at)
    finally:
        connection.close()


def _claim(provider: Provider) -> bool:
    now = timezone.now()
    until = now + timedelta(seconds=TURN) + deadlines.lease()
    if PollTurn.objects.filter(provider=provider.name, free_at__lte=now).update(free_at=until):
        return True
    return PollTurn.objects.get_or_create(provider=provider.name, defaults={"free_at": until})[1]


class Turn:
    """A few seconds of evenly spaced reads from one provider."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.rate = registry.poll_rate(provider)
        # Seconds for which the provider is to be left alone. Setting it ends the turn.
        self.rest = 0.0
        self._failures = 0
        self._unsaved: deque[questions.PollResult] = deque()
        self._saved_at = time.monotonic()
        self._room = threading.Semaphore(MOST_IN_FLIGHT)

    def run(self) -> None:
        attempts, polls = self._most_pressing(), []
        ends_at = (next_at := time.monotonic()) + TURN
        with ThreadPoolExecutor(MOST_IN_FLIGHT, thread_name_prefix="poll") as pool:
            for attempt in attempts:
                if schedule.open_question(attempt):
                    time.sleep(max(0, next_at - time.monotonic()))
                    next_at = max(next_at, time.monotonic() - CATCH_UP) + 1 / self.rate
                if not self._may_go_on(ends_at):
                    break
                polls.append(pool.submit(self._poll, attempt))
                if time.monotonic() > self._saved_at + SAVE_EVERY:
                    self._save()
            # The quick answers do not wait for a slow one.
            while wait(polls, SAVE_EVERY).not_done:
                self._save()
        self._save()
        for poll in polls:
            poll.result()

    def _may_go_on(self, ends_at: float) -> bool:
        left = ends_at - time.monotonic()
        return left > 0 and self._room.acquire(timeout=left) and not (self.rest or cluster_state.stopping.value)

    def _most_pressing(self) -> list[Attempt]:
        most = min(MOST_PER_TURN, max(int(self.rate * TURN), 2 * MOST_IN_FLIGHT))
        ids = choice.most_pressing(_due(self.provider), most)
        by_id = Attempt.objects.select_related("message").in_bulk(ids)
        attempts = [by_id[key] for key in ids]
        if isinstance(self.provider, ReadsReceipts) and self.provider.id_per_part:
            prefetch_related_objects(attempts, "parts")
        return attempts

    def _poll(self, attempt: Attempt) -> None:
        try:
            result = self._ask(attempt)
            if result:
                self._unsaved.append(result)
        finally:
            self._room.release()

    def _save(self) -> None:
        """Save a second's results together, since every commit makes an agent's sends wait for its lock."""
        self._saved_at = time.monotonic()
        by_agent = defaultdict(list)
        while self._unsaved:
            result = self._unsaved.popleft()
            by_agent[result.attempt.message.agent_id].append(result)
        saves = [submit(agent_id, questions.record, results) for agent_id, results in by_agent.items()]
        finished, late = wait(saves, LONGEST_SAVE)
        for save in late:
            # Its agent's book is locked. Those polls stay due, and the other agents' go on.
            save.cancel()
        for save in finished:
            save.result()

    def _ask(self, attempt: Attempt) -> questions.PollResult | None:
        try:
            result = questions.ask(self.provider, attempt)
        except Throttled as refusal:
            self.rest = min(refusal.seconds or REST_AFTER_429, LONGEST_REST)
            return None
        except Exception as error:
            self._count_failure(attempt, error)
            return questions.PollResult(attempt, failed=True)
        self._failures = 0
        return result

    def _count_failure(self, attempt: Attempt, error: Exception) -> None:
        fields = {"provider": self.provider.name, "attempt": attempt.id}
        logger.warning("poll_failed", exc_info=not isinstance(error, ProviderError), extra={"ids": fields})
        self._failures += 1
        if self._failures >= FAILURES_TO_REST:
            self.rest = max(self.rest, REST_AFTER_FAILURES)
