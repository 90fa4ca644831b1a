from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import Any
from uuid import UUID

import orjson
from django.db import models

from ledger.core.store.base import Store, Write
from ledger.core.store.tables import Table, as_json, table

_MICROSECOND = timedelta(microseconds=1)
# Each kind of field that the driver does not carry as it is, in the form that Django stores.
_READERS: dict[str, Callable[[Any], Any]] = {
    "JSONField": orjson.loads,
    "UUIDField": UUID,
    "BooleanField": bool,
    "DateTimeField": lambda value: datetime.fromisoformat(f"{value}+00:00"),
    "DecimalField": lambda value: Decimal(str(value)),
    "DurationField": lambda value: value * _MICROSECOND,
}
_WRITERS: dict[str, Callable[[Any], Any]] = {
    "JSONField": as_json,
    "UUIDField": lambda value: value.hex,
    "DateTimeField": lambda value: str(value.astimezone(UTC).replace(tzinfo=None)),
    "DateField": date.isoformat,
    "TimeField": time.isoformat,
    "DecimalField": str,
    "DurationField": lambda value: value // _MICROSECOND,
}


class SQLiteStore(Store):
    """Its transactions are immediate, so the write lock on the file stands in for every other lock."""

    json_ids = "json_group_array(id)"
    readers = _READERS

    @classmethod
    def among(cls, kind: str) -> str:
        return "IN (SELECT value FROM json_each(%s))"

    @classmethod
    def source(cls, target: Table[Any]) -> str:
        return f"VALUES ({', '.join('?' * len(target.kinds))})"

    def pack(self, values: Collection[Any]) -> str:
        return as_json([value.hex if isinstance(value, UUID) else value for value in values])

    def moment(self, value: datetime) -> Any:
        return _WRITERS["DateTimeField"](value)

    def query(self, sql: str, parameters: list[Any]) -> list[Any]:
        with self.connection.wrap_database_errors, closing(self.session.cursor()) as cursor:
            return list(cursor.execute(sql.replace("%s", "?"), parameters))

    def lock_agents(self, agent_ids: Collection[int], *, wait: float | None) -> list[int]:
        return list(agent_ids)

    def lock_digests(self, digests: Collection[int]) -> None:
        pass

    def write(self, rows: Mapping[Write, Collection[models.Model]]) -> int:
        written = 0
        with self.connection.wrap_database_errors, closing(self.session.cursor()) as cursor:
            for write, same_kind in rows.items():
                written += cursor.executemany(self._write_sql(write), map(_values, same_kind)).rowcount
        return written


def _values(row: models.Model) -> list[Any]:
    fields = row.__dict__
    return [
        write(fields[name]) if write and fields[name] is not None else fields[name]
        for name, write in _writers(type(row))
    ]


@cache
def _writers(model: type[models.Model]) -> list[tuple[str, Callable[[Any], Any] | None]]:
    return [(name, _WRITERS.get(kind)) for name, kind in table(model).kinds.items()]
