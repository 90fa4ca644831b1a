"""Statements go through psycopg's libpq layer. A cursor costs several times as much, and lets go of the GIL
several times a statement, each of which puts the holder of an agent's lock behind every request thread."""

from collections.abc import Collection
from datetime import datetime
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary, proxy

import orjson
import psycopg
import psycopg.types.json
from django.db import models
from psycopg.abc import AdaptContext
from psycopg.adapt import AdaptersMap, Transformer
from psycopg.pq import ConnStatus, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from ledger.core.store.base import Changes, Store, Table, as_json

# For one transaction. A plan prepared while the tables were empty would go on scanning them, and a process
# that is frozen while it holds the lock must not stop the others for long.
_SETTINGS = """
    SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
        set_config('plan_cache_mode', 'force_generic_plan', true),
        set_config('idle_in_transaction_session_timeout', '10s', true)"""
_LOCK = "SELECT FROM ledger_tally WHERE agent_id = %s FOR NO KEY UPDATE"


class _Context:
    """The session's encoding, with psycopg's compiled loaders in place of Django's Python ones."""

    def __init__(self, session: "psycopg.Connection[Any]") -> None:
        self.connection, self.adapters = proxy(session), AdaptersMap(psycopg.adapters)
        psycopg.types.json.set_json_loads(orjson.loads, self)


class _Statement:
    def __init__(self, name: str, context: AdaptContext) -> None:
        self.name, self._context = name, context
        self._loader: Any = None

    def rows(self, result: PGresult) -> list[Any]:
        is_first = self._loader is None
        if is_first:
            self._loader = Transformer(self._context)
        self._loader.set_pgresult(result, set_loaders=is_first)
        return list(self._loader.load_rows(0, result.ntuples, tuple))


_prepared: "WeakKeyDictionary[psycopg.Connection[Any], dict[str, _Statement]]" = WeakKeyDictionary()


class PostgreSQLStore(Store):
    readers = {}
    aggregate = "json_agg(id)::text"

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
            statement, values = self._prepare(sql), [str(value).encode() for value in parameters]
            return statement.rows(self._checked(self.session.pgconn.exec_prepared(statement.name.encode(), values)))

    def query_under_lock(self, sql: str, agent_id: int) -> list[Any]:
        """One round trip. The query is its own statement, so it sees what was committed during the wait."""
        with self.connection.wrap_database_errors:
            begin = "BEGIN;" if self.session.pgconn.transaction_status == TransactionStatus.IDLE else ""
            settings, lock, query = self._prepare(_SETTINGS), self._prepare(_LOCK), self._prepare(sql)
            # Foreign keys are then checked during the write, while callers run, and not in the commit.
            script = f"{begin} SET CONSTRAINTS ALL IMMEDIATE; EXECUTE {settings.name};"
            script += f" EXECUTE {lock.name}({agent_id:d}); EXECUTE {query.name}({agent_id:d})"
            return query.rows(self._checked(self.session.pgconn.exec_(script.encode())))

    def write(self, changed: Changes) -> int:
        packed = [as_json([row.__dict__ for row in rows]) for rows in changed.values()]
        [(count,)] = self.query(self._write_sql(*changed), packed)
        return int(count)

    @classmethod
    @cache
    def _write_sql(cls, *changed: type[models.Model]) -> str:
        steps = ", ".join(f"t{n} AS ({cls._upsert_sql(model)} RETURNING 1)" for n, model in enumerate(changed))
        return f"WITH {steps} SELECT " + " + ".join(f"(SELECT count(*) FROM t{n})" for n in range(len(changed)))

    def _prepare(self, sql: str) -> _Statement:
        known = _prepared.setdefault(self.session, {})
        if sql not in known:
            statement = _Statement(f"smsguard_{len(known)}", _Context(self.session))
            numbered = sql % tuple(f"${n + 1}" for n in range(sql.count("%s")))
            self._checked(self.session.pgconn.prepare(statement.name.encode(), numbered.encode()))
            known[sql] = statement
        return known[sql]

    def _checked(self, result: PGresult) -> PGresult:
        if result.status in (ExecStatus.TUPLES_OK, ExecStatus.COMMAND_OK):
            return result
        if self.session.pgconn.status == ConnStatus.BAD:
            raise psycopg.OperationalError(result.get_error_message())
        raise psycopg.errors.error_from_result(result)
