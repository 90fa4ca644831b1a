"""The statements and the rows, as far as the two databases agree on them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import UUID

import orjson
from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.base import ModelState

from ledger.models import Agent, Tally
from ledger.states import NOT_SENT, Channel, State

M = TypeVar("M", bound=models.Model)
Changes = Mapping[type[models.Model], Collection[models.Model]]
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
    tally: Tally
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


def as_json(value: Any) -> str:
    # The only thing in a row that JSON lacks is Django's `_state`, which no column reads.
    return orjson.dumps(value, default=lambda _: None).decode()


@cache
def _standing_sql(aggregate: str) -> str:
    return f"""
        SELECT {table(Tally).columns}, {table(Agent).columns},
            (SELECT {aggregate} FROM ledger_apikey WHERE agent_id = a.id AND revoked_at IS NULL),
            EXISTS (SELECT 1 FROM ledger_installation WHERE paused_at IS NOT NULL),
            EXISTS (SELECT 1 FROM ledger_breaker
                    WHERE failures > 0 OR opened_at IS NOT NULL OR recovered_at IS NOT NULL)
        FROM ledger_agent a JOIN ledger_tally ON agent_id = a.id WHERE a.id = %s"""


class Store:
    """Runs on this thread's Django connection, inside whatever transaction is open there."""

    readers: Converters
    aggregate: str

    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        self.connection, self.session = connection, connection.connection

    def select(self, model: type[M], column: str, values: Collection[Any]) -> list[M]:
        if not values:
            return []
        rows = self.query(self._select_sql(model, column), [self.pack(values)])
        source, converters = table(model), self._converters(model)
        return [source.load(row, converters) for row in rows]

    def upsert(self, changed: Changes) -> None:
        if self.write(changed) != sum(map(len, changed.values())):
            raise StaleWrite

    def lock(self, agent_id: int) -> Standing:
        [row] = self.query_under_lock(_standing_sql(self.aggregate), agent_id)
        tally = table(Tally).load(row, self._converters(Tally))
        agent = table(Agent).load(row[len(table(Tally).types) :], self._converters(Agent))
        keys, paused, troubled = row[-3:]
        return Standing(tally, agent, orjson.loads(keys or "[]"), bool(paused), not troubled)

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
        waiting_since: datetime,
        alike_since: datetime,
    ) -> list[tuple[str, int | None, int]]:
        """Counts by recipient, split out by fingerprint where one of those given was used lately."""
        moments = [self.moment(at) for at in (alike_since, waiting_since, since)]
        parameters = [moments[0], self.pack(fingerprints), self.pack(recipients), *moments[1:], agent_id]
        return self.query(self._recent_sends_sql(), parameters)

    @classmethod
    @cache
    def _recent_sends_sql(cls) -> str:
        unsent = sorted(NOT_SENT | {State.HELD, State.DEAD, State.UNDELIVERED})
        failed, waiting = ", ".join(f"'{state}'" for state in unsent), f"'{State.QUEUED}', '{State.SENDING}'"
        # The idle operators keep the planner off the agent's and the state's indexes, which match far more rows.
        return f"""
            SELECT recipient,
                CASE WHEN (admitted_at > %s OR state IN ({waiting})) AND state NOT IN ({failed})
                    AND fingerprint {cls.among("bigint")} THEN fingerprint END,
                count(*)
            FROM ledger_message
            WHERE recipient {cls.among("text")} AND admitted_at > %s
                AND (admitted_at > %s OR state || '' IN ({waiting})) AND agent_id + 0 = %s
            GROUP BY 1, 2"""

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
        return [Lane(*row) for row in self.query(sql, [self.moment(now)])]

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

    def query(self, sql: str, parameters: list[Any]) -> list[Any]:
        raise NotImplementedError

    def query_under_lock(self, sql: str, agent_id: int) -> list[Any]:
        raise NotImplementedError

    def write(self, changed: Changes) -> int:
        raise NotImplementedError
