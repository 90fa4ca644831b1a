"""The rows that one transaction has in hand. Each is read once, and written back if it has changed."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.db.models import Model

from ledger.core.store import StaleWrite, Store, Write, as_json, table
from ledger.models import Message


class Rows:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_key: dict[type[Model], dict[Any, Any]] = defaultdict(dict)
        # Each row with its stored form, which is None for one that was not read here.
        self._watched: dict[int, tuple[Model, str | None]] = {}

    def select[M: Model](self, model: type[M], column: str, values: Collection[Any]) -> list[M]:
        """Read the rows whose column has one of the values. One that is in hand already keeps its changes."""
        in_hand, key = self._by_key[model], table(model).key[0]
        found = []
        for row in self._store.select(model, column, values):
            kept = in_hand.setdefault(row.__dict__[key], row)
            if kept is row:
                self.watch(row)
            found.append(kept)
        return found

    def get[M: Model](self, model: type[M], keys: Collection[Any]) -> dict[Any, M]:
        """Find rows by primary key, in the order given, reading only those that are not in hand."""
        in_hand = self._by_key[model]
        self.select(model, table(model).key[0], {key for key in keys if key not in in_hand})
        return {key: in_hand[key] for key in keys if key in in_hand}

    def in_hand[M: Model](self, model: type[M]) -> dict[Any, M]:
        return self._by_key[model]

    def watch(self, row: Model) -> None:
        """Write this row, which is as it is stored, if it changes."""
        self._watched[id(row)] = (row, as_json(row.__dict__))

    def add(self, row: Model) -> None:
        """Write this row, which is new or was read elsewhere."""
        if id(row) not in self._watched:
            self._watched[id(row)] = (row, None)
            self._by_key[type(row)].setdefault(row.pk, row)

    def changed(self) -> list[Model]:
        return [row for row, stored in self._watched.values() if stored is None or stored != as_json(row.__dict__)]

    def write(self, rows: list[Model]) -> None:
        """Store the rows. Raises StaleWrite if a message among them was read before its latest change."""
        groups: dict[Write, list[Model]] = defaultdict(list)
        for row in rows:
            groups[Write(type(row), row._state.adding)].append(row)
            for field in table(type(row)).stamps:
                field.pre_save(row, row._state.adding)
            if isinstance(row, Message):
                row.revision += 1
        # Stored rows go first, since a finished attempt must give up its place before the next can take it.
        in_order = dict(sorted(groups.items(), key=lambda group: (group[0].new, group[0].model.__name__)))
        if rows and self._store.write(in_order) != len(rows):
            raise StaleWrite
        for row in rows:
            row._state.adding = False
