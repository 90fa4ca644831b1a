"""Times the upgrade of a large 0.1.0 ledger, on SQLite and on the PostgreSQL server that DATABASE_URL names.

python -m tests.benchmarks.upgrade [--messages 1000000] [--database sqlite|postgresql]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import django
from django.db import connection, transaction

from tests.benchmarks.scratch import scratch_database
from tests.upgrade import old_ledger
from tests.upgrade.old_ledger import RECORDED

MESSAGES_IN_A_RUN = 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--database", choices=["sqlite", "postgresql"])
    parser.add_argument("--fill", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.fill:
        fill(options.messages)
        return
    if options.database != "postgresql":
        with tempfile.TemporaryDirectory() as folder:
            measure("SQLite", f"sqlite:///{folder}/ledger.sqlite3", options.messages)
    if options.database != "sqlite":
        with scratch_database() as url:
            measure("PostgreSQL", url, options.messages)


def measure(label, url, messages):
    """Each step is a process of its own, so the time includes starting Python, as an operator's would."""
    environment = os.environ | {"DATABASE_URL": url, "DJANGO_SETTINGS_MODULE": "tests.settings"}
    filling = [sys.executable, "-m", "tests.benchmarks.upgrade", "--fill", "--messages", str(messages)]
    subprocess.run(filling, env=environment, check=True)
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "django", "migrate", "-v2"], env=environment, check=True, stdout=sys.stderr)
    print(f"{label}: {messages:,} messages upgraded in {time.perf_counter() - started:.1f} s")


def fill(messages):
    """Add to the recorded ledger many copies of its delivered text, each with an attempt and a receipt."""
    django.setup()
    old_ledger.install()
    tables, delivered = RECORDED["tables"], RECORDED["calls"]["delivered"]["id"]
    [message] = [row for row in tables["ledger_message"] if row["id"] == delivered]
    [attempt] = [row for row in tables["ledger_attempt"] if row["message_id"] == delivered]
    [receipt] = [row for row in tables["ledger_event"] if row["message_id"] == delivered]
    [run] = [row for row in tables["ledger_run"] if row["id"] == message["run_id"]]
    message_id, run_id = _uuid(delivered, "n"), _uuid(run["id"], f"n / {MESSAGES_IN_A_RUN}")
    provider_id = f"'SM' || {_hex('n', 32)}"
    with transaction.atomic():
        runs = messages // MESSAGES_IN_A_RUN + 1
        _copy("ledger_run", run, runs, id=_uuid(run["id"], "n"), name="'order-' || n")
        _copy(
            "ledger_message",
            message,
            messages,
            id=message_id,
            run_id=run_id,
            dedupe_key=_hex("n", 64),
            recipient="'+1415' || (3000000 + n)",
            provider_message_id=provider_id,
        )
        attempt_id = _uuid(attempt["id"], "n")
        _copy(
            "ledger_attempt", attempt, messages, id=attempt_id, message_id=message_id, provider_message_id=provider_id
        )
        _copy("ledger_event", receipt, messages, id="1000 + n", message_id=message_id, run_id=run_id)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE" if connection.vendor == "postgresql" else "PRAGMA wal_checkpoint(TRUNCATE)")


def _copy(table, row, count, **expressions):
    """Insert `count` copies of a stored row. Each of `expressions` is SQL for a column, in terms of the copy's `n`."""
    columns = ", ".join(f'"{column}"' for column in row)
    values = ", ".join(expressions.get(column, f'"{column}"') for column in row)
    key = row["id"].replace("-", "") if isinstance(row["id"], str) else row["id"]
    with connection.cursor() as cursor:
        cursor.execute(
            f"WITH RECURSIVE copies(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM copies WHERE n + 1 < {count}) "
            f"INSERT INTO {table} ({columns}) SELECT {values} FROM {table}, copies WHERE id = '{key}'"
        )


def _hex(number, digits):
    if connection.vendor == "postgresql":
        return f"lpad(to_hex({number}), {digits}, '0')"
    return f"printf('%0{digits}x', {number})"


def _uuid(like, number):
    """Keep the first twelve digits, which hold the id's time."""
    digits = f"'{like.replace('-', '')[:12]}' || {_hex(number, 20)}"
    return f"({digits})::uuid" if connection.vendor == "postgresql" else digits


if __name__ == "__main__":
    main()
