"""The worker's loop that posts events to webhooks.

One thread does all of the database work. Each webhook's calls run on threads of their own, so one that hangs delays no
other. Several workers may run at once, since a lease gives each webhook to one of them for a turn.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from django.db import connection

from ledger.feed import outbox
from ledger.feed.endpoint import Endpoint, Failure
from ledger.feed.outbox import Post
from ledger.models import Webhook, WebhookPost
from ledger.recipients import conversations

logger = logging.getLogger(__name__)

CALLS_PER_WEBHOOK = 8
# Threads start only as they are needed. This many leaves room beside 500 webhooks that all hang.
MOST_THREADS = 4096
MOST_CLAIMS_PER_TICK = 50
# All in seconds. No call starts later than TURN into a turn.
TURN = 2
BUSY_TICK = 0.02
IDLE_TICK = 0.25
CHORES_EVERY = 1
KEEP_CONNECTIONS = 30

type Outcomes = list[tuple[WebhookPost, Failure | None]]


class _Turn(NamedTuple):
    webhook: Webhook
    lanes: list[Future[Outcomes]]


def run(keep_going: Callable[[], bool]) -> None:
    """Post events until `keep_going` says otherwise, then finish the calls in flight."""
    with Poster() as poster:
        while keep_going():
            try:
                time.sleep(poster.tick())
            except Exception:
                # Mostly a database that is away. A turn that was not recorded is recorded by a later tick.
                logger.exception("posting_failed")
                connection.close()
                time.sleep(1)


class Poster:
    """Leaving its block waits for the calls in flight, and records their outcomes."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="webhook")
        self._turns: dict[int, _Turn] = {}
        # By secret, which changes whenever the address does, each with the time of its last turn.
        self._endpoints: dict[str, tuple[Endpoint, float]] = {}
        self._chores_at = self._look_at = 0.0

    def __enter__(self) -> Poster:
        return self

    def __exit__(self, *exception: object) -> None:
        while self._turns:
            wait([lane for turn in self._turns.values() for lane in turn.lanes], CHORES_EVERY)
            self._record_finished()
            outbox.renew(self._turns.keys())
        self._pool.shutdown()
        for endpoint, _ in self._endpoints.values():
            endpoint.close()

    def tick(self) -> float:
        """Record the turns that have ended and start those that are due. Return how long to rest."""
        if time.monotonic() >= self._chores_at:
            self._chores_at = time.monotonic() + CHORES_EVERY
            self._do_chores()
        # A turn that has just ended may have left more to do.
        if self._record_finished() or time.monotonic() >= self._look_at:
            self._look_at = time.monotonic() + IDLE_TICK
            for webhook in outbox.with_work(MOST_CLAIMS_PER_TICK):
                if webhook.pk not in self._turns and outbox.claim(webhook):
                    self._start(webhook, outbox.due_posts(webhook))
        return BUSY_TICK if self._turns else IDLE_TICK

    def _do_chores(self) -> None:
        outbox.renew(self._turns.keys())
        for secret, (endpoint, used_at) in list(self._endpoints.items()):
            if time.monotonic() > used_at + KEEP_CONNECTIONS:
                endpoint.close()
                del self._endpoints[secret]
        conversations.pay_owed()

    def _start(self, webhook: Webhook, posts: list[Post]) -> None:
        known = self._endpoints.get(webhook.secret)
        endpoint = known[0] if known else Endpoint(webhook.url, webhook.secret)
        self._endpoints[webhook.secret] = (endpoint, time.monotonic())
        ends_at = time.monotonic() + TURN
        lanes = [self._pool.submit(_post_in_order, endpoint, lane, ends_at) for lane in _lanes(posts)]
        self._turns[webhook.pk] = _Turn(webhook, lanes)

    def _record_finished(self) -> bool:
        finished = [turn for turn in self._turns.values() if all(lane.done() for lane in turn.lanes)]
        for webhook, lanes in finished:
            outbox.record(webhook, [outcome for lane in lanes for outcome in lane.result()])
            del self._turns[webhook.pk]
        return bool(finished)


def _lanes(posts: list[Post]) -> list[list[Post]]:
    """Spread the posts over parallel lanes, keeping those about one message, or one person's replies, in order."""
    lane_of: dict[str | None, int] = {}
    lanes: dict[int, list[Post]] = {}
    for post in posts:
        data = post.event["data"]
        subject = data["from"] if "from" in data else data.get("id")
        lane = lane_of.setdefault(subject, len(lane_of) % CALLS_PER_WEBHOOK)
        lanes.setdefault(lane, []).append(post)
    return list(lanes.values())


def _post_in_order(endpoint: Endpoint, posts: list[Post], ends_at: float) -> Outcomes:
    """Stop at the first failure, or when the turn is over. The posts that were not tried stay due."""
    outcomes: Outcomes = []
    for row, event in posts:
        try:
            failure = endpoint.post(event)
        except Exception:
            logger.exception("post_failed", extra={"ids": {"event": event["id"]}})
            failure = Failure("smsguard failed while posting; its log has the details.")
        outcomes.append((row, failure))
        if failure or time.monotonic() > ends_at:
            break
    return outcomes
