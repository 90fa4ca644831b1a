"""Time and memory of reconciling a large ledger with Infrai's bill.

uv run python -m tests.benchmarks.reconcile [MESSAGES]
"""

import resource
import sys
import time

import psutil

from tests.benchmarks.scratch import scratch_database, use_in_this_process
from tests.fakes.infrai import FakeInfrai

MOST_SECONDS, MOST_MEGABYTES = 5, 100
# Of every 1,000 messages, 20 are rejected, 5 are unknown, and 5 are unknown and then replayed.
OUTCOME = "CASE WHEN n % 1000 < 20 THEN 'permanent' WHEN n % 1000 < 30 THEN 'unknown' ELSE 'accepted' END"
PRICE = "CASE WHEN n % 7 = 0 THEN 41200 ELSE 7475 END"
MESSAGE_ID = "lpad(to_hex(n), 32, '0')::uuid"


class BilledInfrai(FakeInfrai):
    row = None

    def usage_row(self):
        return self.row


def insert(cursor, model, messages, where="true", **columns):
    """A row for each n, with the model's defaults wherever `columns` gives no SQL."""
    defaults = {
        field.column: cursor.mogrify("%s", [field.get_default()])
        for field in model._meta.concrete_fields
        if not field.null and field.column not in columns
    }
    values = defaults | columns
    names = ", ".join(f'"{name}"' for name in values)
    cursor.execute(
        f"INSERT INTO {model._meta.db_table} ({names}) SELECT {', '.join(values.values())}"
        f" FROM generate_series(1, {messages}) n WHERE {where}"
    )


def seed(cursor, messages):
    """Spread over the last 28 days, so that all of them are on the bill."""
    from ledger.models import Agent, Attempt, Message, Run

    agent = Agent.objects.create(name="benchmark")
    run = Run.objects.create(id=f"{1:032}", agent=agent, name="run", limit=messages)
    at = f"now() - interval '1 hour' - interval '28 days' * (1 - n::float / {messages})"
    shared = {"agent_id": str(agent.id), "run_id": f"'{run.id}'", "created_at": at, "expires_at": at}
    insert(cursor, Message, messages, id=MESSAGE_ID, dedupe_key="lpad(n::text, 64)", state="'delivered'", **shared)
    call = {"message_id": MESSAGE_ID, "provider": "'infrai'", "channel": "'sms'", "started_at": at, "finished_at": at}
    accepted = {"provider_message_id": "'msg_' || n", "cost_micros": PRICE, "delivery": "'delivered'", "polls": "1"}
    insert(cursor, Attempt, messages, "n % 1000 < 30", id=MESSAGE_ID, number="1", outcome=OUTCOME, **call)
    accepted |= {"outcome": "'accepted'", "idempotent_replay": "n % 1000 < 30"}
    accepted["id"] = "('1' || lpad(to_hex(n), 31, '0'))::uuid"
    insert(cursor, Attempt, messages, "n % 1000 >= 25", number="2", **call, **accepted)
    cursor.execute("ANALYZE")


def bill(messages, outside):
    """Worked out apart from the ledger. Every unknown went out, and `calls` includes failures and replays."""
    sent, replays = [0, 0], 0
    for n in range(1, messages + 1):
        sent[n % 7 == 0] += n % 1000 >= 20
        replays += 25 <= n % 1000 < 30
    cost = ((sent[0] + outside) * 7475 + sent[1] * 41200) / 1e6
    return {
        "key": "sms.send",
        "calls": messages + replays + outside,
        "failed_calls": messages - sum(sent),
        "cost": cost,
    }


def main(messages):
    with scratch_database() as url, BilledInfrai() as infrai:
        use_in_this_process(url)
        from django.conf import settings
        from django.db import connection

        from ledger.providers import registry
        from ledger.reconcile.run import reconcile_all

        settings.SMSGUARD_PROVIDER_SETTINGS = infrai.env
        registry.forget()
        with connection.cursor() as cursor:
            seed(cursor, messages)
        idle, slowest = psutil.Process().memory_info().rss, 0
        for outside, status in ((0, "clean"), (1, "gap")):
            infrai.row = bill(messages, outside)
            started = time.monotonic()
            [report] = reconcile_all()
            slowest = max(slowest, seconds := time.monotonic() - started)
            print(f"{messages:,} messages, {outside} sent outside: {seconds:.2f} s. {report.summary}")
            assert (report.status, report.extra) == (status, outside)
        megabytes = max(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - idle, 0) / 1e6
        print(f"Peak memory over idle: {megabytes:.1f} MB")
        connection.close()
    if slowest > MOST_SECONDS or megabytes > MOST_MEGABYTES:
        sys.exit(f"Over the target of {MOST_SECONDS} s and {MOST_MEGABYTES} MB.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
