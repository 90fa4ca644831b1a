"""The django-q2 task that keeps a cluster sending, and starts its periodic jobs.

It runs in slices, because django-q2's timeout would kill a task with all its sends. A slice keeps
claiming until its successor has taken over, so there is no gap between them, and never two for long.
"""

import logging
import math
import time

from django.db import connection

from ledger.jobs import cluster_state, periodic
from ledger.sending.drain import Sender
from smsguard import jobs
from smsguard.postgresql.session import hurrying

logger = logging.getLogger(__name__)

SLICE = 60
LONGEST_SLICE = 240
JOBS_EVERY = 1
REST_AFTER_FAILURE = 0.5


def drain() -> None:
    """Send what is due until another slice takes over or the cluster stops, then wait for the calls in flight."""
    started = jobs_at = time.monotonic()
    hand_over_at = started + SLICE
    with hurrying(), cluster_state.turn(), Sender() as sender:
        while cluster_state.may_claim():
            now = cluster_state.last_tick.value = time.monotonic()
            if now > started + LONGEST_SLICE:
                cluster_state.holder.value = 0
            try:
                if now > hand_over_at:
                    periodic.enqueue_here(drain)
                    hand_over_at = math.inf
                if now >= jobs_at:
                    jobs_at = now + JOBS_EVERY
                    jobs.enqueue_due()
                time.sleep(sender.tick())
            except Exception:
                # Mostly a database that is away. Ending the task would not bring it back any sooner.
                logger.exception("drain_failed")
                connection.close()
                time.sleep(REST_AFTER_FAILURE)
