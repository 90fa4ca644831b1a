"""A model's table as the store sees it, and rows built without Django's field-by-field constructor."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

import orjson
from django.core.exceptions import ImproperlyConfigured
from django.db import models
from django.db.models.base import ModelState

type Converters = list[tuple[str, Callable[[Any], Any]]]

# The kinds of field that both stores carry faithfully. tests/ledger/core/test_store.py tries each.
KNOWN_KINDS = frozenset(
    f"{kind}Field"
    for kind in (
        *("Auto", "BigAuto", "Integer", "BigInteger", "SmallInteger"),
        *("PositiveInteger", "PositiveBigInteger", "PositiveSmallInteger"),
        *(
            "Boolean",
            "Char",
            "Slug",
            "Text",
            "Float",
            "Decimal",
            "UUID",
            "JSON",
            "Date",
            "DateTime",
            "Time",
            "Duration",
        ),
    )
)


class Table[M: models.Model]:
    def __init__(self, model: type[M]) -> None:
        self.model, self.name = model, model._meta.db_table
        fields = model._meta.concrete_fields
        self.kinds = {field.attname: getattr(field, "target_field", field).get_internal_type() for field in fields}
        self.key = [field.attname for field in model._meta.pk_fields]
        self.columns = ", ".join(f'"{name}"' for name in self.kinds)
        self.stamps = [f for f in fields if getattr(f, "auto_now", False) or getattr(f, "auto_now_add", False)]
        computed = [field for field in fields if field.has_default() and callable(field.default)]
        self._makers = [(field.attname, field.get_default) for field in computed]
        self._defaults = {field.attname: field.get_default() for field in fields if field not in computed}
        for field in fields:
            is_plain = field.column == field.attname and not field.has_db_default() and not _converts_itself(field)
            if self.kinds[field.attname] not in KNOWN_KINDS or not is_plain:
                raise ImproperlyConfigured(f"ledger.core.store cannot carry {field}; see its KNOWN_KINDS.")

    def new(self, **values: Any) -> M:
        row = self.model.__new__(self.model)
        row.__dict__ = fields = {"_state": ModelState(), **self._defaults, **values}
        for name, make in self._makers:
            if name not in values:
                fields[name] = make()
        return row

    def load(self, values: Sequence[Any], converters: Converters, columns: Sequence[str] = ()) -> M:
        row = self.model.__new__(self.model)
        row.__dict__ = fields = dict(zip(columns or self.kinds, values, strict=False))
        for name, convert in converters:
            if fields[name] is not None:
                fields[name] = convert(fields[name])
        row._state = ModelState()
        row._state.adding = False
        return row


def _converts_itself(field: models.Field[Any, Any]) -> bool:
    return hasattr(field, "from_db_value") and type(field) is not models.JSONField


_tables: dict[type[models.Model], Table[Any]] = {}


def table[M: models.Model](model: type[M]) -> Table[M]:
    if model not in _tables:
        _tables[model] = Table(model)
    return _tables[model]


def as_json(value: Any) -> str:
    """Write a value, or a row's `__dict__`, as JSON that PostgreSQL can read into columns."""
    # orjson's own result keeps its whole buffer, which is 32 KB for a row of 1 KB.
    return orjson.dumps(value, default=_as_json_value).decode()


def _as_json_value(value: Any) -> str | None:
    if isinstance(value, ModelState):
        return None
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, timedelta):
        return f"{value.days} days +{value.seconds}.{value.microseconds:06} seconds"
    raise TypeError
