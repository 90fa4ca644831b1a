import time
from collections.abc import Collection, Mapping
from datetime import datetime
from functools import cache
from typing import Any

import psycopg
from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

from ledger.core.store.base import Store, Write
from ledger.core.store.tables import Table, as_json

# The settings last for one transaction. A plan prepared while the tables were empty would go on scanning them,
# and a process that is frozen while it holds a lock must not stop the others for long.
_LOCK = """
    SELECT agent_id FROM ledger_tally, (
        SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
            set_config('plan_cache_mode', 'force_generic_plan', true),
            set_config('idle_in_transaction_session_timeout', '10s', true),
            set_config('lock_timeout', %s, true)) AS settings
    WHERE agent_id = ANY (ARRAY (SELECT json_array_elements_text(%s::json)::bigint))
    ORDER BY agent_id FOR NO KEY UPDATE OF ledger_tally"""
_LOCK_THE_FREE = f"{_LOCK} SKIP LOCKED"
# How long a transaction that does not wait for every agent waits for any other lock, such as a run's.
_PATIENCE = "200ms"
_LOCK_DIGESTS = "SELECT count(pg_advisory_xact_lock(digest::bigint)) FROM json_array_elements_text(%s::json) AS digest"


def gave_up_on_a_lock(error: Exception) -> bool:
    return isinstance(error.__cause__, psycopg.errors.LockNotAvailable)


@cache
def _numbered(sql: str) -> bytes:
    """Number the parameters as the server does. psycopg would parse a long statement afresh each time."""
    return (sql % tuple(f"${place}" for place in range(1, sql.count("%s") + 1))).encode()


class PostgreSQLStore(Store):
    json_ids = "json_agg(id)::text"

    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        super().__init__(connection)
        # A cursor that runs the same statement again keeps the loaders that it chose for it.
        self._cursors: dict[str, psycopg.RawCursor[Any]] = {}

    @classmethod
    def among(cls, kind: str) -> str:
        return f"= ANY (ARRAY (SELECT json_array_elements_text(%s::json)::{kind}))"

    @classmethod
    def source(cls, target: Table[Any]) -> str:
        return f"SELECT {target.columns} FROM json_populate_recordset(NULL::{target.name}, %s::json)"

    def pack(self, values: Collection[Any]) -> str:
        return as_json(list(values))

    def moment(self, value: datetime) -> str:
        return value.isoformat()

    def query(self, sql: str, parameters: list[Any]) -> list[Any]:
        with self.connection.wrap_database_errors:
            if sql not in self._cursors:
                self._cursors[sql] = psycopg.RawCursor(self.session)
            # Binary results are read by psycopg's compiled loaders, in place of Django's Python ones. A connection
            # whose `prepare_threshold` is None, as behind a pooler, prepares nothing.
            started = time.monotonic()
            cursor = self._cursors[sql].execute(_numbered(sql), parameters, prepare=True, binary=True)
            took = time.monotonic() - started
            self.round_trip = min(self.round_trip or took, took)
            return cursor.fetchall()

    def lock_agents(self, agent_ids: Collection[int], *, wait: float | None) -> list[int]:
        locked = []
        if wait == 0 or (wait and len(agent_ids) > 1):
            locked = self.query(_LOCK_THE_FREE, [_PATIENCE, self.pack(agent_ids)])
        if wait is None:
            locked = self.query(_LOCK, ["0", self.pack(agent_ids)])
        elif wait and not locked:
            locked = self.query(_LOCK, [f"{round(wait * 1000)}ms", self.pack([next(iter(agent_ids))])])
        return [agent_id for (agent_id,) in locked]

    def lock_digests(self, digests: Collection[int]) -> None:
        if digests:
            # In one order, so that two transactions cannot wait for each other.
            self.query(_LOCK_DIGESTS, [self.pack(sorted(digests))])

    def write(self, rows: Mapping[Write, Collection[models.Model]]) -> int:
        packed = [as_json([row.__dict__ for row in same_kind]) for same_kind in rows.values()]
        [(count,)] = self.query(self._write_all_sql(*rows), packed)
        return int(count)

    @classmethod
    @cache
    def _write_all_sql(cls, *writes: Write) -> str:
        steps = ", ".join(f"t{n} AS ({cls._write_sql(write)} RETURNING 1)" for n, write in enumerate(writes))
        return f"WITH {steps} SELECT " + " + ".join(f"(SELECT count(*) FROM t{n})" for n in range(len(writes)))
