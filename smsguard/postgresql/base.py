"""The backend itself. Django looks for `DatabaseWrapper` in a module of this name."""

import weakref
from collections.abc import Callable
from typing import Any

from django.db.backends.postgresql import base
from psycopg import IsolationLevel

from smsguard.postgresql.pool import Pool
from smsguard.postgresql.session import Session

_pools: dict[str, Pool] = {}


class DatabaseWrapper(base.DatabaseWrapper):
    """Uses a `Session`, which comes from a pool where the database's settings have a `POOL_SIZE`."""

    connection: Session
    _release: Callable[[], object]

    def get_new_connection(self, conn_params: dict[str, Any]) -> Session:
        self.isolation_level = IsolationLevel.READ_COMMITTED
        size = self.settings_dict.get("POOL_SIZE")
        if not size:
            session = Session.open(conn_params)
            self._release = session.close
            return session
        pool = _pools.get(self.alias) or _pools.setdefault(self.alias, Pool(size))
        session = pool.take(conn_params)
        # A finalizer runs once, and also runs if the thread ends without closing its connection.
        self._release = weakref.finalize(self, pool.give_back, session)
        return session

    def _close(self) -> None:
        with self.wrap_database_errors:
            self._release()

    def is_usable(self) -> bool:
        return self.connection is not None and self.connection.is_fit_for_reuse()

    def chunked_cursor(self) -> Any:
        self.ensure_connection()
        # Outside a transaction, a pooler may send the next fetch to a backend that has no such cursor.
        if self.connection.behind_pooler and not self.in_atomic_block:
            return self.cursor()
        return super().chunked_cursor()
