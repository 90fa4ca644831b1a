"""A large ledger: sixty days of ten agents.

One recipient has one message in fifty, one message in twenty was approved, a few have a rare purpose or are
scheduled, and nothing is reviewed.
"""

AGE = "now() - ({count} - n) * (interval '60 days' / {count})"
ID = f"(lpad(to_hex((extract(epoch FROM {AGE}) * 1000)::bigint), 12, '0') || left(md5(n::text), 20))::uuid"
STATE = """CASE WHEN n > {count} - 300 AND n % 5 = 0 THEN 'held'
    WHEN n > {count} - 3000 AND n % 3 = 0 THEN 'queued' WHEN n % 53 = 0 THEN 'undelivered'
    WHEN n % 101 = 0 THEN 'rejected' WHEN n % 997 = 0 THEN 'dead' WHEN n % 1999 = 0 THEN 'unknown'
    WHEN n % 7 = 0 THEN 'accepted' ELSE 'delivered' END"""
CODE = """CASE WHEN s IN ('accepted', 'delivered', 'queued') THEN ''
    WHEN s = 'held' THEN 'budget' ELSE 'cause_' || n % 4 END"""


def insert(model, source, /, **given):
    """One INSERT ... SELECT; a column that is not given takes its default."""
    from django.db import connection

    rest = [f for f in model._meta.fields if f.column not in given and not f.primary_key]
    columns = ", ".join(f'"{name}"' for name in [*given, *(f.column for f in rest)])
    values = ", ".join([sql.replace("%", "%%") for sql in given.values()] + ["%s"] * len(rest))
    with connection.cursor() as cursor:
        defaults = [f.get_db_prep_save(f.get_default(), connection) for f in rest]
        cursor.execute(f"INSERT INTO {model._meta.db_table} ({columns}) SELECT {values} FROM {source}", defaults)


def seed(count):
    for step in (messages, history, people, counts):
        step(count)


def messages(count):
    from ledger.actions import agents
    from ledger.models import Message, Run

    first = min(agents.add(f"agent-{index}", by="benchmark")[0].id for index in range(10))
    age, series = AGE.format(count=count), f"generate_series(1, {count}) n"
    owner, run = f"{first} + n / 4 % 10", "md5((n / 4)::text)::uuid"
    later = f"CASE WHEN s = 'queued' THEN {age} + interval '1 day' END"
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
        purpose="CASE WHEN n % 50021 = 7 THEN 'rare' ELSE 'purpose-' || n % 6 END",
        recipient="CASE WHEN n % 50 = 0 THEN '+14155550142' ELSE '+1415' || 2000000 + n % 300007 END",
        text="'Your ticket ' || n || ' has been escalated, and an engineer will call you within the hour.'",
        segments="1",
        state="s",
        code=CODE,
        holds="""CASE WHEN s = 'held' THEN '["budget"]'::jsonb END""",
        created_at=age,
        changed_at=age,
        admitted_at=f"CASE WHEN s <> 'held' THEN {age} END",
        send_at=later,
        due_at=later,
        left_at=f"CASE WHEN s NOT IN ('held', 'queued') THEN {age} END",
        delivered_at=f"CASE WHEN s = 'delivered' THEN {age} END",
        expires_at=f"{age} + interval '2 days'",
        provider="'infrai'",
        provider_message_id="'msg_' || n",
        request_id="'req_' || n",
        cost_micros="7475",
        currency="'USD'",
    )


def history(count):
    from ledger.models import Attempt, Event

    same = ["id", "channel", "provider", "provider_message_id", "request_id", "cost_micros", "currency"]
    of_attempt = {"message_id": "id", "number": "1", "outcome": "'accepted'", "started_at": "created_at"}
    insert(Attempt, "ledger_message", **{name: name for name in same}, **of_attempt)
    of_event = {"kind": "'receipt'", "at": "created_at", "message_id": "id", "run_id": "run_id"}
    insert(Event, "ledger_message", agent_id="agent_id", **of_event)
    approval = of_event | {"kind": "'approved'", "actor": "'approver-' || agent_id"}
    insert(
        Event,
        "ledger_message WHERE right(request_id, 2) IN ('01', '21', '41', '61', '81')",
        agent_id="agent_id",
        **approval,
    )


def people(count):
    """An opt-out, a reply and a device for every twenty messages."""
    from ledger.models import Agent, Device, OptOut, Reply

    series, number = f"generate_series(1, {count // 20}) n", "'+1646' || 2000000 + n"
    insert(OptOut, series, digest="md5(n::text)", number=number, source="'reply'")
    insert(Reply, series, provider="'twilio'", provider_message_id="'SM' || n", number=number, text="'STOP'")
    names = {"user_id": "'user-' || n", "device_id": "'phone-' || n", "token": "md5(n::text)"}
    insert(Device, series, agent_id=str(Agent.objects.first().id), platform="'fcm'", **names)


def counts(count):
    from django.db import connection
    from django.db.models import F

    from ledger import ids
    from ledger.models import Message, Run, Tally
    from ledger.reports import totals

    for run, agent in Message.objects.filter(state="held").values_list("run", "agent"):
        Run.objects.filter(id=run).update(held=F("held") + 1)
        Tally.objects.filter(agent=agent).update(held=F("held") + 1)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
        today = ids.day_of(ids.new_id())
        Tally.objects.update(stale_days={str(today - back): 0 for back in range(62)})
        while Tally.objects.exclude(stale_days={}).exists():
            totals.refresh()
        cursor.execute("ANALYZE ledger_dailytotal")
