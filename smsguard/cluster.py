"""Runs a django-q2 cluster in this process, and sees to it that one of its workers is always draining.

This is the only module that reaches past django-q2's public interface, which is why its minor version is pinned.
"""

import logging
import multiprocessing
import os
import signal
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from typing import Any

from django.conf import settings
from django.db import connection
from django_q.brokers.orm import ORM
from django_q.cluster import Sentinel
from django_q.worker import worker

from ledger.core.group_commit import DATABASE_TROUBLE, give_way
from ledger.deadlines import SAVING_PATIENCE
from ledger.feed import posting
from ledger.jobs import cluster_state, periodic
from smsguard import draining, logs
from smsguard.postgresql.session import hurrying
from smsguard.processes import tune_gc, use_batch_scheduling, when_orphaned

logger = logging.getLogger(__name__)

# The cluster is rebuilt if its drain takes more seconds than these to begin, or for one look for messages.
LONGEST_START = 20
LONGEST_TICK = 90
# A webhook's post that is cut off after this many seconds is only made again.
POSTING_PATIENCE = 2


class Over(Exception):
    """Ends a cluster without django-q2's own shutdown, which can wait for ever on a dead process's lock."""


class BothQueues(ORM):  # type: ignore[misc]
    """Takes tasks from this cluster's own queue, and from the one that all clusters share."""

    def dequeue(self) -> list[tuple[int, str]]:
        try:
            return (ORM(periodic.OWN_QUEUE).dequeue() or []) + (super().dequeue() or [])
        except DATABASE_TROUBLE:
            # django-q2 would take no task for the next ten seconds.
            connection.close()
            time.sleep(draining.REST_AFTER_FAILURE)
            return []


class Cluster(Sentinel):  # type: ignore[misc]
    def spawn_process(self, target: Callable[..., None], *args: Any) -> BaseProcess:
        process = _fork(target, *args)
        if target is worker:
            _, _, process.timer, _ = args  # type: ignore[attr-defined]
            self.pool.append(process)
        return process

    def reincarnate(self, process: BaseProcess) -> None:
        # A process that is killed while it holds one of the queues' locks leaves the rest waiting for ever.
        if (process.exitcode or 0) < 0:
            raise Over
        super().reincarnate(process)


def _fork(target: Callable[..., None], *args: Any) -> BaseProcess:
    connection.close()
    child = multiprocessing.get_context("fork").Process(
        target=_run_child, args=(os.getpid(), target, *args), daemon=True
    )
    child.start()
    return child


def _post_webhooks() -> None:
    with hurrying():
        posting.run(keep_going=lambda: not cluster_state.is_ending())


def _run_child(sentinel: int, target: Callable[..., None], *args: Any) -> None:
    when_orphaned(sentinel, _finish_calls_and_exit)
    with logs.exit_on_failure():
        target(*args)


class Keeper:
    """Stands where the sentinel expects its stop event, and so gets a turn in each of its cycles."""

    poster: BaseProcess

    def __init__(self) -> None:
        self._enqueued_at: float | None = None

    def is_set(self) -> bool:
        return bool(cluster_state.stopping.value)

    def wait(self, seconds: float) -> bool:
        self.enqueue_drain_once()
        time.sleep(seconds)
        if self.is_set() or not self.poster.is_alive() or self._has_lost_drain():
            raise Over
        return False

    def enqueue_drain_once(self) -> None:
        if self._enqueued_at is None:
            with suppress(*DATABASE_TROUBLE):
                draining.enqueue()
                self._enqueued_at = time.monotonic()
            connection.close()

    def _has_lost_drain(self) -> bool:
        """Say whether the drain never began, has ended, or has hung. One that is only slow must keep its calls."""
        if self._enqueued_at is None:
            return False
        if not cluster_state.last_tick.value:
            return time.monotonic() > self._enqueued_at + LONGEST_START
        return not _is_sending() or time.monotonic() > cluster_state.last_tick.value + LONGEST_TICK


def _is_sending() -> bool:
    return cluster_state.sender.value in [child.pid for child in multiprocessing.active_children()]


def run() -> None:
    """Run a cluster until a signal stops it, and rebuild it whenever one of its processes is killed."""
    logs.capture_strays()
    logs.skip_unlogged_details()
    use_batch_scheduling()
    give_way()
    tune_gc()
    while not cluster_state.stopping.value:
        keeper = Keeper()
        cluster = Cluster(keeper, threading.Event(), uuid.uuid4(), BothQueues(), start=False)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop())
        # In a process of its own, so that webhooks share no GIL with sends.
        keeper.poster = _fork(_post_webhooks)
        # Before any other task can take the workers.
        keeper.enqueue_drain_once()
        with suppress(Over):
            cluster.start()
        _wind_down(keeper.poster)


def stop() -> None:
    cluster_state.stopping.value = True


def _wind_down(poster: BaseProcess) -> None:
    """Let the calls in flight finish, then end every child. A job that is cut short is run again."""
    if not cluster_state.stopping.value:
        logger.error("cluster_rebuilt")
    cluster_state.dismissed.value = True
    _wait_for_calls(_is_sending)
    poster.join(POSTING_PATIENCE)
    for child in multiprocessing.active_children():
        child.kill()
        child.join()
    cluster_state.reset()
    with suppress(*DATABASE_TROUBLE):
        periodic.sign_off()
    connection.close()


def _finish_calls_and_exit() -> None:
    stop()
    _wait_for_calls(lambda: cluster_state.sender.value == os.getpid())
    os._exit(1)


def _wait_for_calls(is_sending: Callable[[], bool]) -> None:
    deadline = time.monotonic() + settings.SMSGUARD_PROVIDER_TIMEOUT + SAVING_PATIENCE
    while time.monotonic() < deadline and is_sending():
        time.sleep(0.05)
