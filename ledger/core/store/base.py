"""The statements, as far as the two databases agree on them."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import orjson
from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

from ledger.core.store.tables import Converters, Table, table
from ledger.models import Agent, Tally


class StaleWrite(Exception):
    """A row changed after it was read."""


class Write(NamedTuple):
    """Rows of one table that are all new, or all stored already."""

    model: type[models.Model]
    new: bool


class Standing(NamedTuple):
    """What every decision about an agent's messages starts from."""

    tally: Tally
    agent: Agent
    live_key_ids: list[int]
    everything_paused: bool
    breakers_at_rest: bool


class Store:
    """Runs statements on this thread's Django connection, inside whatever transaction is open there."""

    # The SQL that gathers an `id` column into a JSON list.
    json_ids: str
    # By kind of field, what turns the driver's value into Django's.
    readers: dict[str, Callable[[Any], Any]] = {"JSONField": orjson.loads}
    # The fewest seconds in which a server has answered a statement on this connection.
    round_trip = 0.0

    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        self.connection, self.session = connection, connection.connection

    def select[M: models.Model](self, model: type[M], column: str, values: Collection[Any]) -> list[M]:
        if not values:
            return []
        rows = self.query(self._select_sql(model, column), [self.pack(values)])
        source, converters = table(model), self.converters(model)
        return [source.load(row, converters) for row in rows]

    def select_where[M: models.Model](
        self, model: type[M], columns: tuple[str, ...], where: str, parameters: list[Any]
    ) -> list[M]:
        """Read only some columns, for rows that will not be written."""
        source, converters = table(model), self.converters(model, columns)
        rows = self.query(f"SELECT {self._readable(model, columns)} FROM {source.name} WHERE {where}", parameters)
        return [source.load(row, converters, columns) for row in rows]

    def standings(self, agent_ids: Collection[int]) -> list[Standing]:
        """Read after `lock_agents`, as a statement of its own, so that it sees all that the last holder saw."""
        tallies, agents = table(Tally), table(Agent)
        found = []
        for row in self.query(self._standings_sql(), [self.pack(agent_ids)]) if agent_ids else ():
            tally = tallies.load(row, self.converters(Tally))
            agent = agents.load(row[len(tallies.kinds) :], self.converters(Agent))
            keys, paused, troubled = row[-3:]
            found.append(Standing(tally, agent, orjson.loads(keys or "[]"), bool(paused), not troubled))
        return found

    @classmethod
    @cache
    def converters(cls, model: type[models.Model], columns: tuple[str, ...] = ()) -> Converters:
        """Name each column that the driver does not read as Django would, with the function that mends it."""
        kinds = table(model).kinds
        return [(name, cls.readers[kinds[name]]) for name in columns or kinds if kinds[name] in cls.readers]

    @classmethod
    @cache
    def _readable(cls, model: type[models.Model], columns: tuple[str, ...] = ()) -> str:
        """List the columns to select. JSON comes as text, since orjson reads it ten times as fast as a driver."""
        kinds = table(model).kinds
        return ", ".join(
            f'CAST("{name}" AS text)' if kinds[name] == "JSONField" else f'"{name}"' for name in columns or kinds
        )

    @classmethod
    @cache
    def _standings_sql(cls) -> str:
        return f"""
            SELECT {cls._readable(Tally)}, {cls._readable(Agent)},
                (SELECT {cls.json_ids} FROM ledger_apikey WHERE agent_id = a.id AND revoked_at IS NULL),
                EXISTS (SELECT 1 FROM ledger_installation WHERE paused_at IS NOT NULL),
                EXISTS (SELECT 1 FROM ledger_breaker
                        WHERE failures > 0 OR opened_at IS NOT NULL OR recovered_at IS NOT NULL
                            OR paced_at IS NOT NULL OR throttled_since IS NOT NULL)
            FROM ledger_agent a JOIN ledger_tally ON agent_id = a.id WHERE a.id {cls.among("bigint")}"""

    @classmethod
    @cache
    def _select_sql(cls, model: type[models.Model], column: str) -> str:
        source = table(model)
        kind = {"UUIDField": "uuid", "BigAutoField": "bigint"}.get(source.kinds[column], "text")
        return f"SELECT {cls._readable(model)} FROM {source.name} WHERE {column} {cls.among(kind)}"

    @classmethod
    @cache
    def _write_sql(cls, write: Write) -> str:
        target = table(write.model)
        insert = f"INSERT INTO {target.name} ({target.columns}) {cls.source(target)}"
        if write.new:
            return insert
        # Unlike an UPDATE with a join, this always finds its rows by their key, whatever the planner believes.
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in target.kinds if name not in target.key)
        follows_on = f" WHERE {target.name}.revision + 1 = excluded.revision" if "revision" in target.kinds else ""
        return f"{insert} ON CONFLICT ({', '.join(target.key)}) DO UPDATE SET {changes}{follows_on}"

    # What the two databases do differently.

    @classmethod
    def among(cls, kind: str) -> str:
        """SQL that compares the column before it with a parameter from `pack`."""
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

    def lock_agents(self, agent_ids: Collection[int], *, wait: float | None) -> list[int]:
        """Lock agents until the transaction ends, and return those that were got.

        With `wait=None` it waits for all of them. Otherwise it takes those that are free, and if none is,
        waits that many seconds for the first, and then raises an error that `gave_up_on_a_lock` recognises.
        """
        raise NotImplementedError

    def lock_digests(self, digests: Collection[int]) -> None:
        """Until this transaction ends, make any other wait that asks for one of these."""
        raise NotImplementedError

    def write(self, rows: Mapping[Write, Collection[models.Model]]) -> int:
        """Return how many rows were written."""
        raise NotImplementedError
