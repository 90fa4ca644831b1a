"""Runs a django-q2 cluster in this process, and sees to it that one of its workers is always draining."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
import time
import uuid
from contextlib import suppress

from django.conf import settings
from django.db import connection
from django_q.cluster import Sentinel
from django_q.tasks import async_task

from ledger.group_commit import DATABASE_TROUBLE
from ledger.worker import drain, jobs
from smsguard.processes import when_orphaned

logger = logging.getLogger(__name__)

ENQUEUE_AFTER = 2
# A process that is killed while it holds one of django-q2's queue locks leaves the rest waiting for ever.
REBUILD_AFTER_TRIES = 4


class Stalled(Exception):
    pass


class Keeper:
    """Stands where the sentinel expects its stop event, and so gets a turn in each of its cycles."""

    def __init__(self) -> None:
        self._enqueued_at = 0.0
        self._tries = 0

    def is_set(self) -> bool:
        return bool(drain.stopping.value)

    def wait(self, seconds: float) -> bool:
        if drain.last_tick.value > self._enqueued_at:
            self._tries = 0
        if time.monotonic() > max(drain.last_tick.value, self._enqueued_at) + ENQUEUE_AFTER:
            self._enqueue_drain()
        time.sleep(seconds)
        return self.is_set()

    def _enqueue_drain(self) -> None:
        if _drain_is_alive():
            return
        if self._tries >= REBUILD_AFTER_TRIES:
            raise Stalled
        try:
            async_task(drain.drain)
            self._enqueued_at, self._tries = time.monotonic(), self._tries + 1
        except DATABASE_TROUBLE:
            self._tries = 0
        finally:
            connection.close()


def _drain_is_alive() -> bool:
    """One that is only slow, as behind a lock, needs no successor, and its calls must not be cut off."""
    recent = time.monotonic() < drain.last_tick.value + drain.SLICE
    return recent and drain.holder.value in [child.pid for child in multiprocessing.active_children()]


def run() -> None:
    sentinel_pid = os.getpid()
    os.register_at_fork(after_in_child=lambda: when_orphaned(sentinel_pid, _finish_alone))
    # What is loaded by now stays shared with the forks, instead of being copied by their collectors.
    gc.freeze()
    while not drain.stopping.value:
        sentinel = Sentinel(Keeper(), threading.Event(), uuid.uuid4(), start=False)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop())
        try:
            sentinel.start()
        except Stalled:
            logger.error("cluster_rebuilt")
            for child in multiprocessing.active_children():
                child.kill()
    with suppress(*DATABASE_TROUBLE):
        jobs.sign_off()


def stop() -> None:
    drain.stopping.value = True


def _finish_alone() -> None:
    stop()
    if drain.holder.value == os.getpid():
        time.sleep(settings.SMSGUARD_PROVIDER_TIMEOUT + 1)
    os._exit(1)
