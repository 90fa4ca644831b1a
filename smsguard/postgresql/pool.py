"""A few connections, shared by the hundreds of threads of a web process.

psycopg's pool sleeps between stale connections and backs off between attempts to connect, so its callers go on
failing well after the database is back. Here a caller that finds no good connection opens one itself.
"""

from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from smsguard.postgresql.session import Session

LONGEST_WAIT = 4


class Pool:
    def __init__(self, size: int) -> None:
        # Not a semaphore, which a finalizer could not release safely.
        self._places: SimpleQueue[None] = SimpleQueue()
        for _ in range(size):
            self._places.put(None)
        self._idle: list[Session] = []

    def take(self, parameters: dict[str, Any]) -> Session:
        """Return a session that has just answered. The caller must `give_back` even a broken one."""
        try:
            self._places.get(timeout=LONGEST_WAIT)
        except Empty:
            raise psycopg.OperationalError(f"no connection to the database came free in {LONGEST_WAIT} s") from None
        try:
            return self._reuse() or Session.open(parameters)
        except BaseException:
            self._places.put(None)
            raise

    def give_back(self, session: Session) -> None:
        if (
            session.info.transaction_status == TransactionStatus.IDLE
            and session.autocommit
            and not session.began_read_only
        ):
            self._idle.append(session)
        else:
            self._discard(session)
        self._places.put(None)

    def _reuse(self) -> Session | None:
        try:
            session = self._idle.pop()
        except IndexError:
            return None
        if session.is_fit_for_reuse():
            return session
        self._discard(session)
        return None

    def _discard(self, session: Session) -> None:
        """Close the idle sessions too, since whatever broke this one has probably broken them."""
        session.close()
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
