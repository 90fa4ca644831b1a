"""The django-q2 task that keeps a cluster sending, and starts its periodic jobs.

It has no timeout and runs until the cluster stops, because django-q2 would kill it with all its calls in flight.
"""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from django.db import connection

from ledger.jobs import cluster_state, periodic
from ledger.sending.drain.chores import Chores
from ledger.sending.drain.sender import Sender
from smsguard import jobs
from smsguard.postgresql.session import hurrying

logger = logging.getLogger(__name__)

CHORES_EVERY = 0.5
REST_AFTER_FAILURE = 0.5
NO_TIMEOUT = -1


def enqueue() -> None:
    periodic.enqueue_here(drain, timeout=NO_TIMEOUT)


def drain() -> None:
    """Send what is due until the cluster stops, then wait for the calls in flight."""
    # django-q2 hands out a task again when it has been running for long.
    if cluster_state.sender.value:
        return
    with cluster_state.as_sender(), hurrying(), Sender() as sender:
        # On a thread of their own, so that no sweep delays a send.
        threading.Thread(target=_repeat, args=[partial(_do_chores, Chores())], name="chores", daemon=True).start()
        _repeat(partial(_start_due, sender))


def _start_due(sender: Sender) -> float:
    cluster_state.last_tick.value = time.monotonic()
    return sender.start_due()


def _do_chores(chores: Chores) -> float:
    chores.do_due()
    jobs.enqueue_due()
    return CHORES_EVERY


def _repeat(step: Callable[[], float]) -> None:
    """Run the step, and rest for as long as it says, until the cluster stops."""
    while not cluster_state.is_ending():
        try:
            time.sleep(step())
        except Exception:
            # Mostly a database that is away. Ending the task would not bring it back any sooner.
            logger.exception("drain_failed")
            connection.close()
            time.sleep(REST_AFTER_FAILURE)
