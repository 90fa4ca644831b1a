"""What alerts, metrics, retention and erasure cost on a large ledger.

uv run python -m tests.benchmarks.monitoring [MESSAGES]

A tenth of the messages are a backlog, and one in fifty is an undelivered text that nobody has reviewed.
"""

import statistics
import sys
import time

from tests.benchmarks.scratch import scratch_database, use_in_this_process

AGE = "now() - ({total} - n) * interval '5 seconds'"
ID = f"(lpad(to_hex((extract(epoch FROM {AGE}) * 1000)::bigint), 12, '0') || '7' || substr(md5(n::text), 1, 19))::uuid"
QUEUED = "n > {total} * 0.9"
MESSAGES = {
    "id": ID,
    "dedupe_key": "md5(n::text)",
    "recipient": "'+1415' || (2000000 + n)",
    "text": "'Your order ' || n || ' has shipped, and should be with you by Thursday.'",
    "created_at": AGE,
    "changed_at": AGE,
    "state": f"CASE WHEN {QUEUED} THEN 'queued' WHEN mod(n, 50) = 0 THEN 'undelivered'"
    " WHEN mod(n, 1000) = 1 THEN 'dead' ELSE 'delivered' END",
    "due_at": f"CASE WHEN {QUEUED} THEN {AGE} END",
}
ATTEMPTS = {"id": ID, "message_id": ID, "started_at": AGE, "poll_at": "NULL"}


def multiply(cursor, model, changes, total, rows):
    """Copies the table's one row."""
    table, columns = model._meta.db_table, [field.column for field in model._meta.concrete_fields]
    values = ", ".join(changes.get(column, f'"{column}"').format(total=total) for column in columns)
    names = ", ".join(f'"{column}"' for column in columns)
    cursor.execute(f"INSERT INTO {table} ({names}) SELECT {values} FROM {table}, generate_series(1, {rows}) n")


def seed(total):
    from django.db import connection, transaction

    from ledger import agents
    from ledger.models import Attempt, Message
    from tests.support.caller import Caller

    Caller(*agents.add("benchmark", sandbox=True, by="benchmark")).send()
    agents.add("quiet", by="benchmark")
    with connection.cursor() as cursor:
        # One transaction, so that `now()` gives both tables the same ids.
        with transaction.atomic():
            multiply(cursor, Message, MESSAGES, total, total)
            multiply(cursor, Attempt, ATTEMPTS, total, total * 9 // 10)
        cursor.execute("VACUUM ANALYZE")


def report(what, act, times=5):
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        act()
        taken.append(time.perf_counter() - started)
    print(f"{what:<36} {statistics.median(taken) * 1000:>9,.1f} ms", flush=True)


def measure():
    from django.conf import settings
    from prometheus_client import generate_latest

    from ledger import metrics, privacy, retention
    from ledger.alerts.job import raise_and_deliver
    from ledger.models import Message

    report("One run of the alerts job", raise_and_deliver)
    report("One scrape of /metrics", lambda: generate_latest(metrics.Ledger()))
    report("Retention, with nothing to redact", retention.redact_old)
    report("Erasing one person", lambda: privacy.erase("+14152000007", channel="sms", by="benchmark"), times=1)
    cutoff = Message.objects.order_by("id")[5000].created_at
    settings.SMSGUARD_RETENTION = time.time() - cutoff.timestamp()
    report("Retention, with 5,000 to redact", retention.redact_old, times=1)


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with scratch_database() as url:
        use_in_this_process(url)
        seed(size)
        print(f"{size:,} messages")
        measure()
