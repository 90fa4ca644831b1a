"""Times every console page and search on a large ledger: `python -m tests.benchmarks.console [MESSAGES]`."""

import statistics
import sys
import time

from tests.benchmarks.scratch import scratch_database, use_in_this_process

TARGET_MS = 200
AGE = "now() - ({count} - n) * (interval '60 days' / {count})"
ID = f"(lpad(to_hex((extract(epoch FROM {AGE}) * 1000)::bigint), 12, '0') || left(md5(n::text), 20))::uuid"
STATE = """CASE WHEN n > {count} - 300 AND n % 5 = 0 THEN 'held' WHEN n % 53 = 0 THEN 'undelivered'
    WHEN n % 101 = 0 THEN 'rejected' WHEN n % 997 = 0 THEN 'dead' WHEN n % 1999 = 0 THEN 'unknown'
    WHEN n % 7 = 0 THEN 'accepted' ELSE 'delivered' END"""


def insert(model, source, **given):
    """One INSERT ... SELECT; a column that is not given takes its default."""
    from django.db import connection

    rest = [f for f in model._meta.fields if f.column not in given and not f.primary_key]
    columns = ", ".join(f'"{name}"' for name in [*given, *(f.column for f in rest)])
    values = ", ".join([sql.replace("%", "%%") for sql in given.values()] + ["%s"] * len(rest))
    with connection.cursor() as cursor:
        defaults = [f.get_db_prep_save(f.get_default(), connection) for f in rest]
        cursor.execute(f"INSERT INTO {model._meta.db_table} ({columns}) SELECT {values} FROM {source}", defaults)


def seed(count):
    """Sixty days of ten agents. One recipient has one message in fifty, and nobody has reviewed anything."""
    from django.db import connection

    from ledger import agents, ids, totals
    from ledger.models import Attempt, Event, Message, Run, Tally

    first = min(agents.add(f"agent-{index}", by="benchmark")[0].id for index in range(10))
    age, series = AGE.format(count=count), f"generate_series(1, {count}) n"
    owner, run = f"{first} + n / 4 % 10", "md5((n / 4)::text)::uuid"
    of_run = {"name": "'ticket-' || n / 4", "limit": "5", "used": "4"}
    insert(Run, f"generate_series(0, {count}, 4) n", id=run, agent_id=owner, created_at=age, **of_run)
    insert(
        Message,
        f"{series}, LATERAL (SELECT {STATE.format(count=count)} AS s) s".replace("%", "%%"),
        id=ID.format(count=count),
        dedupe_key="md5(n::text)",
        agent_id=owner,
        run_id=run,
        channel="'sms'",
        purpose="'purpose-' || n % 6",
        recipient="CASE WHEN n % 50 = 0 THEN '+14155550142' ELSE '+1415' || 2000000 + n % 300007 END",
        text="'Your ticket ' || n || ' has been escalated, and an engineer will call you within the hour.'",
        segments="1",
        state="s",
        code="CASE WHEN s IN ('accepted', 'delivered') THEN '' ELSE 'cause_' || n % 4 END",
        holds="""CASE WHEN s = 'held' THEN '["budget"]'::jsonb END""",
        created_at=age,
        changed_at=age,
        admitted_at=f"CASE WHEN s <> 'held' THEN {age} END",
        expires_at=f"{age} + interval '1 day'",
        provider="'infrai'",
        provider_message_id="'msg_' || n",
        request_id="'req_' || n",
        cost_micros="7475",
        currency="'USD'",
    )
    same = ["id", "channel", "provider", "provider_message_id", "request_id", "cost_micros", "currency"]
    of_attempt = {"message_id": "id", "number": "1", "outcome": "'accepted'", "started_at": "created_at"}
    insert(Attempt, "ledger_message", **{name: name for name in same}, **of_attempt)
    of_event = {"kind": "'receipt'", "at": "created_at", "message_id": "id", "run_id": "run_id"}
    insert(Event, "ledger_message", agent_id="agent_id", **of_event)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
    today = ids.day_of(ids.new_id())
    for index in range(10):
        Tally.objects.filter(agent_id=first + index).update(stale_days={str(today - back): 0 for back in range(62)})
    while Tally.objects.exclude(stale_days={}).exists():
        totals.refresh()
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE ledger_dailytotal")


def paths():
    from django.urls import reverse

    from ledger.admin.frame import NAVIGATION
    from ledger.models import Message

    old, held = Message.objects.order_by("id")[10], Message.objects.filter(state="held").last()
    terms = ["(415) 555-0142", old.recipient[2:], "020 7946 0000", old.run.name, old.id, "msg_11", "req_11", "nothing"]
    queries = [
        *(f"q={term}" for term in terms),
        *(f"state__exact={state}" for state in ("delivered", "dead", "expired", "undelivered&review=waiting")),
        *("review=waiting", "asked=week", "p=100", f"run={old.run_id}", f"agent={old.agent_id}&state__exact=unknown"),
    ]
    return [
        *(reverse(f"admin:{entry.page}") for entries in NAVIGATION.values() for entry in entries),
        *(f"/admin/ledger/message/?{query}" for query in queries),
        *(f"/admin/ledger/message/{message.id}/change/" for message in (old, held)),
        "/admin/ledger/message/mark_reviewed/?state__exact=undelivered&review=waiting&code=cause_1",
        f"/admin/ledger/run/{old.run_id}/change/",
        f"/admin/ledger/run/?q={old.run.name}",
        f"/admin/ledger/agent/{old.agent_id}/change/",
        "/admin/ledger/attempt/?provider=sandbox",
        "/admin/ledger/event/?kind__exact=receipt",
        "/admin/recipient/?channel=sms&to=%2B14155550142",
        "/admin/spend/?days=90",
    ]


def milliseconds(person, path):
    started = time.perf_counter()
    person.read(path)
    return 1000 * (time.perf_counter() - started)


def main(count=1_000_000):
    with scratch_database() as url:
        use_in_this_process(url)
        from django.conf import settings

        from ledger.providers import registry
        from tests.ledger.admin.console import Person

        settings.ALLOWED_HOSTS.append("testserver")
        # Never called. It makes the inbox look up prices, as it does in production.
        settings.SMSGUARD_PROVIDER_SETTINGS |= {"INFRAI_API_KEY": "unused", "INFRAI_BASE_URL": "http://127.0.0.1:9"}
        registry.forget()
        seed(int(count))
        operator = Person("operator")
        medians = {path: statistics.median(milliseconds(operator, path) for _ in range(5)) for path in paths()}
    for path in sorted(medians, key=medians.get):
        print(f"{medians[path]:6.0f} ms  {path}")
    print(f"{int(count):,} messages; median of 5; slowest {max(medians.values()):.0f} ms; target {TARGET_MS} ms")
    return max(medians.values()) > TARGET_MS


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
