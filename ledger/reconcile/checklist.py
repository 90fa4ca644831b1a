"""The ids that a provider's list should hold, to be ticked off a batch at a time."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import orjson

from ledger.reconcile.discrepancies import batches

# Enough for a million ids. Beyond that SQLite spills to its file, so memory never grows further.
CACHE_KILOBYTES = 56_000


class Surprises(NamedTuple):
    """The ids of a batch that were not simply waiting to be ticked off."""

    unexpected: set[str]
    listed_before: set[str]


class Checklist:
    """Ids travel in and out as JSON arrays, because a call into SQLite costs more than its work on one id."""

    def __init__(self, expected: Iterator[str]) -> None:
        # A database with no name lives in a temporary file.
        self._database = sqlite3.connect("")
        self._database.execute(f"PRAGMA cache_size = -{CACHE_KILOBYTES}")
        self._database.execute("PRAGMA journal_mode = OFF")
        self._database.execute("CREATE TABLE ids (id TEXT PRIMARY KEY, listed BOOLEAN) WITHOUT ROWID")
        for batch in batches(expected):
            self._database.execute("INSERT OR IGNORE INTO ids SELECT value, FALSE FROM json_each(?)", [_json(batch)])

    def tick_off(self, ids: list[str]) -> Surprises:
        batch = [_json(ids)]
        exceptions = self._database.execute(
            "SELECT value, listed FROM json_each(?) LEFT JOIN ids ON ids.id = value WHERE listed IS NOT FALSE", batch
        ).fetchall()
        self._database.execute("INSERT OR REPLACE INTO ids SELECT value, TRUE FROM json_each(?)", batch)
        return Surprises(
            {key for key, listed in exceptions if not listed}, {key for key, listed in exceptions if listed}
        )

    def unlisted(self) -> Iterator[str]:
        """Yield the ids that were never ticked off: at random, so that successive reports look up different ones."""
        return (key for (key,) in self._database.execute("SELECT id FROM ids WHERE NOT listed ORDER BY random()"))

    def close(self) -> None:
        self._database.close()


def _json(ids: list[str]) -> str:
    return orjson.dumps(ids).decode()
