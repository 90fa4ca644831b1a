"""A ledger that release 0.1.0 stored, and how to put it into a database."""

import json
from pathlib import Path

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

RECORDED = json.loads(Path(__file__).with_name("ledger_0_1_0.json").read_text())
OTHER_APPS = {"admin", "auth", "axes", "contenttypes", "django_q", "sessions"}


def install():
    """Replace all that the database holds with 0.1.0's tables and the recorded rows."""
    _drop_every_table()
    executor = MigrationExecutor(connection)
    others = [leaf for leaf in executor.loader.graph.leaf_nodes() if leaf[0] in OTHER_APPS]
    state = executor.migrate([("ledger", "0001_initial"), *others])
    models = by_table(state.apps)
    with transaction.atomic(), connection.cursor() as cursor:
        for table, rows in RECORDED["tables"].items():
            _insert(cursor, models[table], rows)
        for statement in connection.ops.sequence_reset_sql(no_style(), models.values()):
            cursor.execute(statement)


def by_table(apps):
    return {model._meta.db_table: model for model in apps.get_models(include_auto_created=True)}


def _drop_every_table():
    cascade = "CASCADE" if connection.vendor == "postgresql" else ""
    with connection.constraint_checks_disabled(), connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'DROP TABLE "{table}" {cascade}')


def _insert(cursor, model, rows):
    """Use SQL, because the ORM would give an `auto_now` field today's time."""
    fields = model._meta.concrete_fields
    columns = ", ".join(f'"{field.column}"' for field in fields)
    values = [
        [field.get_db_prep_save(field.to_python(row[field.attname]), connection) for field in fields] for row in rows
    ]
    marks = ", ".join(["%s"] * len(fields))
    cursor.executemany(f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES ({marks})', values)
