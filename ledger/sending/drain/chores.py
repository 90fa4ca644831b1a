"""What a worker does every second or so, beside sending."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from ledger.core import breakers
from ledger.core.group_commit import DATABASE_TROUBLE
from ledger.jobs import periodic
from ledger.sending import sweeps

logger = logging.getLogger(__name__)


class Chores:
    """Leaving its block waits for the probes that it started."""

    def __init__(self) -> None:
        # A probe can hang for as long as a call, so each has a thread.
        self._probes = ThreadPoolExecutor(thread_name_prefix="probe")
        self._seconds_between: dict[Callable[[], None], float] = {
            periodic.beat: 1,
            sweeps.lapse_leases: 1,
            sweeps.expire: 1,
            self._start_probes: 0,
            breakers.forget_old_paces: 5,
            sweeps.expire_dead_secrets: 30,
        }
        self._due_at = dict.fromkeys(self._seconds_between, 0.0)

    def __enter__(self) -> Chores:
        return self

    def __exit__(self, *exception: object) -> None:
        self._probes.shutdown()

    def do_due(self) -> None:
        """Do each chore whose time has come. One that fails stops no other, unless the database is away."""
        for chore, seconds in self._seconds_between.items():
            if time.monotonic() < self._due_at[chore]:
                continue
            self._due_at[chore] = time.monotonic() + seconds
            try:
                chore()
            except DATABASE_TROUBLE:
                raise
            except Exception:
                logger.exception("chore_failed", extra={"ids": {"chore": chore.__name__}})

    def _start_probes(self) -> None:
        for provider in breakers.claim_reads():
            self._probes.submit(_probe, provider)


def _probe(provider: str) -> None:
    try:
        breakers.probe(provider)
    except Exception:
        logger.exception("probe_failed", extra={"ids": {"provider": provider}})
    finally:
        connection.close()
