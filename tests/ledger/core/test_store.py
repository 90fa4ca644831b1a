"""The store goes around the ORM, so each kind of field is tried against it."""

import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, models, transaction
from django.test.utils import isolate_apps

from ledger.core import store
from ledger.core.rows import Rows
from ledger.core.store.tables import KNOWN_KINDS

INTEGERS = [kind for kind in KNOWN_KINDS if "Integer" in kind]
SAMPLES = {
    **{kind.lower(): (getattr(models, kind)(), 7) for kind in INTEGERS},
    "flag": (models.BooleanField(), True),
    "name": (models.CharField(max_length=20), 'é "%s" 😀'),
    "slug": (models.SlugField(), "a-slug"),
    "text": (models.TextField(), "\\u0000\n"),
    "ratio": (models.FloatField(), 0.1),
    "price": (models.DecimalField(max_digits=12, decimal_places=2), Decimal("1234567890.10")),
    "token": (models.UUIDField(), uuid.uuid4()),
    "data": (models.JSONField(), {"a": [1, None, "é"]}),
    "day": (models.DateField(), date(2027, 1, 4)),
    "moment": (models.DateTimeField(), datetime(2027, 1, 4, 1, 2, 3, 4, UTC)),
    "hour": (models.TimeField(), time(1, 2, 3)),
    "length": (models.DurationField(), timedelta(days=-2, seconds=3, microseconds=4)),
}


def model_with(**fields):
    with isolate_apps("ledger"):
        meta = type("Meta", (), {"app_label": "ledger"})
        return type("Sample", (models.Model,), {"__module__": __name__, "Meta": meta, **fields})


@pytest.fixture
def sample(db):
    fields = {name: field.clone() for name, (field, _) in SAMPLES.items()}
    model = model_with(**fields, made=models.JSONField(default=dict), saved_at=models.DateTimeField(auto_now=True))
    with connection.schema_editor() as editor:
        editor.create_model(model)
    yield model
    with connection.schema_editor() as editor:
        editor.delete_model(model)


def test_every_kind_of_field_is_written_and_read_as_the_orm_does(sample):
    values = {name: value for name, (_, value) in SAMPLES.items()}
    with transaction.atomic():
        rows = Rows(store.connect())
        rows.add(store.table(sample).new(id=1, **values))
        rows.write(rows.changed())
    by_orm = sample.objects.values().get()
    [by_store] = store.connect().select(sample, "id", [1])

    assert by_orm == {"id": 1, "made": {}, "saved_at": by_orm["saved_at"], **values}
    assert {name: getattr(by_store, name) for name in by_orm} == by_orm
    assert KNOWN_KINDS - set(store.table(sample).kinds.values()) == {"AutoField"}


@pytest.mark.parametrize(
    "field", [models.BinaryField(), models.IntegerField(db_column="other"), models.IntegerField(db_default=1)]
)
def test_a_field_that_it_cannot_carry_is_refused_by_name(field):
    with pytest.raises(ImproperlyConfigured, match="odd"):
        store.table(model_with(odd=field))


@pytest.mark.parametrize("name", ["Agent", "Tally", "Run", "Message", "Attempt", "Part", "Device", "Template", "Event"])
def test_it_can_carry_the_models_of_the_send_path(name):
    model = apps.get_model("ledger", name)

    assert list(store.table(model).kinds) == [field.attname for field in model._meta.concrete_fields]
