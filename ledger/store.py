"""The send path's SQL: a few prepared statements that read and write many rows at once.

An ORM query costs several times the CPU of a prepared statement, so this module alone bypasses it.
Sets of values travel as one JSON parameter, which keeps each statement's text constant.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from datetime import date, datetime, time
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import UUID

import orjson
import psycopg
from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.base import ModelState

from ledger.models import Agent, Tally
from ledger.states import NOT_SENT, Channel, State

M = TypeVar("M", bound=models.Model)
Converters = dict[str, Callable[[Any], Any]]


class StaleWrite(Exception):
    """A row changed after it was read."""


class Lane(NamedTuple):
    """A queue of messages that wait, or go, for the same reasons."""

    agent_id: int
    sandbox: bool
    channel: str
    urgent: bool


class Standing(NamedTuple):
    agent: Agent
    live_key_ids: list[int]
    everything_paused: bool
    breakers_at_rest: bool


class Table(Generic[M]):
    def __init__(self, model: type[M]) -> None:
        self.model = model
        self.name = model._meta.db_table
        self.key = model._meta.pk.attname
        fields = model._meta.concrete_fields
        self.types = {f.attname: getattr(f, "target_field", f).get_internal_type() for f in fields}
        self.columns = ", ".join(f'"{column}"' for column in self.types)
        self.defaults = {f.attname: f.get_default() for f in fields if not (f.has_default() and callable(f.default))}

    def new(self, **values: Any) -> M:
        """A row without Django's field-by-field constructor. Computed defaults must be given."""
        row = self.model.__new__(self.model)
        row.__dict__ = {"_state": ModelState(), **self.defaults, **values}
        return row

    def load(self, values: Sequence[Any], converters: list[tuple[str, Callable[[Any], Any]]]) -> M:
        row = self.model.__new__(self.model)
        row.__dict__ = fields = dict(zip(self.types, values, strict=False))
        for column, convert in converters:
            if (value := fields[column]) is not None:
                fields[column] = convert(value)
        row._state = ModelState()
        row._state.adding = False
        return row


_tables: dict[type[models.Model], Table[Any]] = {}


def table(model: type[M]) -> Table[M]:
    if model not in _tables:
        _tables[model] = Table(model)
    return _tables[model]


def _json(value: Any) -> str:
    # The only thing in a row that JSON lacks is Django's `_state`, which no column reads.
    return orjson.dumps(value, default=lambda _: None).decode()


class Store:
    """Runs on this thread's Django connection, inside whatever transaction is open there."""

    readers: Converters
    lock_clause: str
    lock_settings: str
    aggregate: str

    def __init__(self) -> None:
        self.connection = connections[DEFAULT_DB_ALIAS]
        self.connection.ensure_connection()

    def select(self, model: type[M], column: str, values: Collection[Any]) -> list[M]:
        if not values:
            return []
        rows = self.query(self._select_sql(model, column), [self.pack(values)])
        source, converters = table(model), self._converters(model)
        return [source.load(row, converters) for row in rows]

    def upsert(self, model: type[M], rows: Collection[M]) -> None:
        if self.write(model, rows) != len(rows):
            raise StaleWrite(model.__name__)

    def lock(self, agent_id: int) -> Tally | None:
        tally = table(Tally)
        sql = f"SELECT {tally.columns}{self.lock_settings} FROM {tally.name} WHERE agent_id = %s{self.lock_clause}"
        rows = self.query(sql, [agent_id])
        return tally.load(rows[0], self._converters(Tally)) if rows else None

    def standing(self, agent_id: int) -> Standing:
        """Its own statement, so that it sees whatever was committed while we waited for the lock."""
        sql = f"""
            SELECT {table(Agent).columns},
                (SELECT {self.aggregate} FROM ledger_apikey WHERE agent_id = a.id AND revoked_at IS NULL),
                EXISTS (SELECT 1 FROM ledger_installation WHERE paused_at IS NOT NULL),
                EXISTS (SELECT 1 FROM ledger_breaker
                        WHERE failures > 0 OR opened_at IS NOT NULL OR recovered_at IS NOT NULL)
            FROM ledger_agent a WHERE id = %s"""
        [row] = self.query(sql, [agent_id])
        keys, paused, troubled = row[-3:]
        agent = table(Agent).load(row, self._converters(Agent))
        return Standing(agent, orjson.loads(keys or "[]"), bool(paused), not troubled)

    def opted_out(self, digests: Collection[str], *, sandbox: bool) -> set[str]:
        sql = f"SELECT digest FROM ledger_optout WHERE digest {self.among('text')} AND (NOT sandbox OR %s)"
        return {digest for (digest,) in self.query(sql, [self.pack(digests), sandbox])}

    def recent_sends(
        self,
        agent_id: int,
        recipients: Collection[str],
        fingerprints: Collection[int],
        *,
        since: datetime,
        alike_since: datetime,
    ) -> list[tuple[str, int | None, int]]:
        """Counts by recipient, split out by fingerprint where one of those given was used lately."""
        failed = ", ".join(f"'{state}'" for state in sorted(NOT_SENT | {State.HELD, State.DEAD, State.UNDELIVERED}))
        # "+ 0" keeps the planner off the indexes that lead with the agent, which match most of the table.
        sql = f"""
            SELECT recipient,
                CASE WHEN admitted_at > %s AND fingerprint {self.among("bigint")} AND state NOT IN ({failed})
                    THEN fingerprint END,
                count(*)
            FROM ledger_message
            WHERE recipient {self.among("text")} AND admitted_at > %s AND agent_id + 0 = %s
            GROUP BY 1, 2"""
        alike = [self.moment(alike_since), self.pack(fingerprints)]
        return self.query(sql, [*alike, self.pack(recipients), self.moment(since), agent_id])

    def lanes_with_work(self, now: datetime) -> list[Lane]:
        lanes = " UNION ALL ".join(
            f"SELECT '{channel}' AS channel, {urgent} AS urgent" for channel in Channel for urgent in (True, False)
        )
        # One index probe a lane, however long the backlog of a paused agent or a broken provider is.
        sql = f"""
            SELECT a.id, a.sandbox, l.channel, l.urgent FROM ledger_agent a, ({lanes}) l
            WHERE a.paused_at IS NULL
                AND NOT EXISTS (SELECT 1 FROM ledger_installation WHERE paused_at IS NOT NULL)
                AND (SELECT due_at FROM ledger_message m
                     WHERE m.agent_id = a.id AND m.channel = l.channel AND m.urgent = l.urgent
                         AND due_at IS NOT NULL
                     ORDER BY due_at LIMIT 1) <= %s"""
        return [Lane(*row) for row in self.query(sql, [self.moment(now)], prepare=False)]

    def due(self, lane: Lane, now: datetime, limit: int) -> list[UUID]:
        sql = """
            SELECT id FROM ledger_message WHERE agent_id = %s AND channel = %s AND urgent = %s AND due_at <= %s
            ORDER BY due_at LIMIT %s"""
        rows = self.query(sql, [lane.agent_id, lane.channel, bool(lane.urgent), self.moment(now), limit])
        return [UUID(str(message_id)) for (message_id,) in rows]

    @classmethod
    @cache
    def _select_sql(cls, model: type[models.Model], column: str) -> str:
        source = table(model)
        kind = {"UUIDField": "uuid", "BigAutoField": "bigint"}.get(source.types[column], "text")
        return f"SELECT {source.columns} FROM {source.name} WHERE {column} {cls.among(kind)}"

    @classmethod
    @cache
    def _converters(cls, model: type[models.Model]) -> list[tuple[str, Callable[[Any], Any]]]:
        return [(column, cls.readers[kind]) for column, kind in table(model).types.items() if kind in cls.readers]

    @classmethod
    @cache
    def _upsert_sql(cls, model: type[models.Model]) -> str:
        target = table(model)
        changes = ", ".join(f'"{column}" = excluded."{column}"' for column in target.types if column != target.key)
        follows_on = f" WHERE {target.name}.revision + 1 = excluded.revision" if "revision" in target.types else ""
        return (
            f"INSERT INTO {target.name} ({target.columns}) {cls.source(target)}"
            f" ON CONFLICT ({target.key}) DO UPDATE SET {changes}{follows_on}"
        )

    # What the two databases spell differently.

    @classmethod
    def among(cls, kind: str) -> str:
        raise NotImplementedError

    @classmethod
    def source(cls, target: Table[Any]) -> str:
        raise NotImplementedError

    def pack(self, values: Collection[Any]) -> str:
        raise NotImplementedError

    def moment(self, value: datetime) -> Any:
        raise NotImplementedError

    def query(self, sql: str, parameters: list[Any], *, prepare: bool = True) -> list[Any]:
        raise NotImplementedError

    def write(self, model: type[M], rows: Collection[M]) -> int:
        raise NotImplementedError


class PostgreSQLStore(Store):
    readers = {"JSONField": orjson.loads}
    lock_clause = " FOR NO KEY UPDATE"
    # For this transaction only. A plan prepared while the tables were empty would go on scanning them,
    # and a process that is frozen while it holds the lock must not stop the others for long.
    lock_settings = (
        ", set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)"
        ", set_config('plan_cache_mode', 'force_generic_plan', true)"
        ", set_config('idle_in_transaction_session_timeout', '10s', true)"
    )
    aggregate = "json_agg(id)::text"

    def __init__(self) -> None:
        super().__init__()
        # Django's own cursors bind on the client, and so cannot prepare.
        self.cursor = psycopg.Cursor(self.connection.connection)

    @classmethod
    def among(cls, kind: str) -> str:
        return f"= ANY (ARRAY (SELECT json_array_elements_text(%s::json)::{kind}))"

    @classmethod
    def source(cls, target: Table[Any]) -> str:
        return f"SELECT {target.columns} FROM json_populate_recordset(NULL::{target.name}, %s::json)"

    def pack(self, values: Collection[Any]) -> str:
        return _json(list(values))

    def moment(self, value: datetime) -> datetime:
        return value

    def query(self, sql: str, parameters: list[Any], *, prepare: bool = True) -> list[Any]:
        with self.connection.wrap_database_errors:
            return self.cursor.execute(sql.encode(), parameters, prepare=prepare).fetchall()

    def write(self, model: type[M], rows: Collection[M]) -> int:
        with self.connection.wrap_database_errors:
            packed = _json([row.__dict__ for row in rows])
            return self.cursor.execute(self._upsert_sql(model).encode(), [packed], prepare=True).rowcount


class SQLiteStore(Store):
    """Its transactions are immediate, so the write lock on the file stands in for the row lock."""

    readers = {
        "JSONField": lambda value: orjson.loads(value),
        "UUIDField": UUID,
        "BooleanField": bool,
        "DateTimeField": lambda value: datetime.fromisoformat(f"{value}+00:00"),
    }
    writers: Converters = {
        "JSONField": _json,
        "UUIDField": lambda value: value.hex,
        "DateTimeField": lambda value: str(value.replace(tzinfo=None)),
        "DateField": date.isoformat,
        "TimeField": time.isoformat,
    }
    lock_clause = lock_settings = ""
    aggregate = "json_group_array(id)"

    @classmethod
    def among(cls, kind: str) -> str:
        return "IN (SELECT value FROM json_each(%s))"

    @classmethod
    def source(cls, target: Table[Any]) -> str:
        return f"VALUES ({', '.join('?' * len(target.types))})"

    def pack(self, values: Collection[Any]) -> str:
        return _json([value.hex if isinstance(value, UUID) else value for value in values])

    def moment(self, value: datetime) -> Any:
        return self.writers["DateTimeField"](value)

    def query(self, sql: str, parameters: list[Any], *, prepare: bool = True) -> list[Any]:
        with self.connection.wrap_database_errors, closing(self.connection.connection.cursor()) as cursor:
            return list(cursor.execute(sql.replace("%s", "?"), parameters))

    def write(self, model: type[M], rows: Collection[M]) -> int:
        writers = [(column, self.writers.get(kind)) for column, kind in table(model).types.items()]
        values = [
            [
                write(value) if (value := row.__dict__[column]) is not None and write else value
                for column, write in writers
            ]
            for row in rows
        ]
        with self.connection.wrap_database_errors, closing(self.connection.connection.cursor()) as cursor:
            return int(cursor.executemany(self._upsert_sql(model), values).rowcount)


def connect() -> Store:
    return PostgreSQLStore() if connections[DEFAULT_DB_ALIAS].vendor == "postgresql" else SQLiteStore()
