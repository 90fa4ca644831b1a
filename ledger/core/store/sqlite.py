from collections.abc import Collection
from contextlib import closing
from datetime import date, datetime, time
from typing import Any
from uuid import UUID

import orjson
from django.db import models

from ledger.core.store.base import Changes, Converters, Store, Table, as_json, table


class SQLiteStore(Store):
    """Its transactions are immediate, so the write lock on the file stands in for the row lock."""

    readers = {
        "JSONField": orjson.loads,
        "UUIDField": UUID,
        "BooleanField": bool,
        "DateTimeField": lambda value: datetime.fromisoformat(f"{value}+00:00"),
    }
    writers: Converters = {
        "JSONField": as_json,
        "UUIDField": lambda value: value.hex,
        "DateTimeField": lambda value: str(value.replace(tzinfo=None)),
        "DateField": date.isoformat,
        "TimeField": time.isoformat,
    }
    aggregate = "json_group_array(id)"

    @classmethod
    def among(cls, kind: str) -> str:
        return "IN (SELECT value FROM json_each(%s))"

    @classmethod
    def source(cls, target: Table[Any]) -> str:
        return f"VALUES ({', '.join('?' * len(target.types))})"

    def pack(self, values: Collection[Any]) -> str:
        return as_json([value.hex if isinstance(value, UUID) else value for value in values])

    def moment(self, value: datetime) -> Any:
        return self.writers["DateTimeField"](value)

    def query(self, sql: str, parameters: list[Any]) -> list[Any]:
        with self.connection.wrap_database_errors, closing(self.session.cursor()) as cursor:
            return list(cursor.execute(sql.replace("%s", "?"), parameters))

    def query_under_lock(self, sql: str, agent_id: int) -> list[Any]:
        return self.query(sql, [agent_id])

    def write(self, changed: Changes) -> int:
        return sum(self._write(model, rows) for model, rows in changed.items())

    def _write(self, model: type[models.Model], rows: Collection[models.Model]) -> int:
        writers = [(column, self.writers.get(kind)) for column, kind in table(model).types.items()]
        values = [
            [
                write(value) if (value := row.__dict__[column]) is not None and write else value
                for column, write in writers
            ]
            for row in rows
        ]
        with self.connection.wrap_database_errors, closing(self.session.cursor()) as cursor:
            return int(cursor.executemany(self._upsert_sql(model), values).rowcount)
