"""Times the console's pages and actions over HTTP, on a large ledger.

uv run python -m tests.benchmarks.console [MESSAGES]

A page is the median of five. An action is timed once, with the form before it and the page after it.
"""

import re
import secrets
from datetime import timedelta
from functools import partial
from itertools import islice

from tests.benchmarks import rig
from tests.benchmarks.console_rig import main, report

LIST = "/admin/ledger/message/"
IMPORT = "/admin/ledger/optout/import/"


def _message_lists(old):
    terms = ["(415) 555-0142", old.recipient[2:], "020 7946 0000", old.run.name, old.id, "msg_11", "req_11", "nothing"]
    old_day, week = old.created_at.date(), f"since={old.created_at.date() + timedelta(days=53)}"
    return [
        *(f"q={term}" for term in terms),
        *(f"state__exact={state}" for state in ("delivered", "dead", "expired", "undelivered&review=waiting")),
        *("review=waiting", week, "p=100", f"run={old.run_id}", f"agent={old.agent_id}&state__exact=unknown"),
        *("channel=sms", "channel=push", f"channel=push&{week}", "state__exact=rejected&code=none"),
        *("purpose=rare", "purpose=purpose-1", "scheduled=later", "traffic=test", "traffic=live", f"until={old_day}"),
    ]


def _audit_filters(old):
    terms = ["415 555 0142", old.run.name, old.agent.name, "nothing"]
    kinds = ["kind__exact=receipt", "kind__exact=approved", "kind__exact=denied", "actor=benchmark"]
    return [*kinds, f"until={old.created_at.date()}", *(f"q={term}" for term in terms)]


def _paths():
    from ledger.admin.frame import NAVIGATION
    from ledger.models import Attempt, Device, Event, Message, OptOut, Reply
    from ledger.templatetags.console import page_of

    old, held = Message.objects.order_by("id")[10], Message.objects.filter(state="held").last()
    rows = [
        old,
        held,
        old.run,
        old.agent,
        *(model.objects.first() for model in (Attempt, Device, Event, OptOut, Reply)),
    ]
    return [
        *(entry.link for entries in NAVIGATION.values() for entry in entries),
        *(f"{LIST}?{query}" for query in _message_lists(old)),
        *map(page_of, rows),
        f"{LIST}mark_reviewed/?state__exact=undelivered&review=waiting&code=cause_1",
        f"{LIST}cancel/?state__exact=accepted",
        f"{LIST}{old.id}/resend/",
        f"/admin/inbox/?agent={held.agent_id}",
        f"/admin/ledger/run/{held.run_id}/grant/",
        f"/admin/ledger/agent/{old.agent_id}/edit/",
        *(f"/admin/ledger/run/?{query}" for query in (f"q={old.run.name}", f"agent={old.agent_id}")),
        *(f"/admin/ledger/{name}/?q=646 200 0007" for name in ("optout", "reply")),
        *(f"/admin/ledger/device/?{query}" for query in ("q=user-7", "status__exact=suspended")),
        "/admin/ledger/optout/?source__exact=import",
        "/admin/ledger/attempt/?provider=sandbox",
        *(f"/admin/ledger/event/?{query}" for query in _audit_filters(old)),
        "/admin/?traffic=test",
        "/admin/ledger/webhookrefusal/",
        "/admin/recipient/?channel=sms&to=%2B14155550142",
        "/admin/recipient/?channel=push&to=user-7",
        "/admin/spend/?days=90",
    ]


def pages(operator):
    for path in _paths():
        report(path, partial(operator.read, path), times=5)


def _ask(operator, count, *, run_budget):
    """A new agent asks for that many texts, in runs of 20."""
    from ledger.actions import agents

    agent, key = agents.add(secrets.token_hex(4), run_budget=run_budget, by="benchmark")
    bodies = (body | {"run_id": f"run-{index // 20}"} for index, body in enumerate(islice(rig.fresh(), count)))
    while batch := list(islice(bodies, 100)):
        login = {"Authorization": f"Bearer {key}"}
        operator.post("/v1/sms/batch", json={"messages": batch}, headers=login).raise_for_status()
    return agent


def _approve_all(operator, agent):
    """Approve an agent's held messages as the inbox allows it: a page at a time."""
    path, approved = f"/admin/inbox/?agent={agent.id}", 0
    page = operator.read(path)
    while shown := set(re.findall(r'name="shown" value="(.*?)"', page)):
        answer = operator.submit("/admin/inbox/decide/", page, shown=list(shown), verdict="approve")
        approved += answer.count("was approved by")
        page = operator.read(path)
    return f"{approved:,} approved"


def _said(agent, count, done):
    return f"{count:,} messages of {agent.name} {done}" if count > 1 else f"was {done} by"


def decisions(operator):
    for count in (1, 1000):
        held = _ask(operator, count, run_budget=0)
        report(f"Approve {count:,}", partial(_approve_all, operator, held), expect=f"{count:,} approved")
        held.messages.update(state="dead", due_at=None)
        for action, done in (("mark_reviewed", "marked as reviewed"), ("replay", "replayed"), ("cancel", "cancelled")):
            act = partial(operator.submit, f"{LIST}{action}/?agent={held.id}")
            report(f"{action.replace('_', ' ').capitalize()} {count:,}", act, expect=_said(held, count, done))
        held = _ask(operator, count, run_budget=0)
        deny = partial(operator.submit, f"{LIST}deny/?agent={held.id}")
        report(f"Deny {count:,}", deny, expect=_said(held, count, "denied"))
    for count in (1, 20):
        run = _ask(operator, count, run_budget=0).runs.get()
        grant = partial(operator.submit, f"/admin/ledger/run/{run.id}/grant/", extra=count)
        report(f"Grant {count}", grant, expect=_said(run.agent, count, "approved"))


def imports(operator):
    from ledger.recipients.opt_out_file import MAX_ROWS
    from tests.ledger.admin.console import import_fields

    for count, area, region in ((10, 312, "US"), (MAX_ROWS, 212, "US"), (MAX_ROWS, 212, "")):
        rows = (f"Person {n};({area}) {200 + n // 10_000}-{n % 10_000:04};2026-03-04\r\n" for n in range(count))
        file = {"file": ("list.csv", "".join(["Name;Phone;Since\r\n", *rows]).encode())}
        upload = partial(operator.submit, IMPORT, files=file, region=region)
        if region:
            page = report(f"Preview {count:,} opt-outs", upload, expect=f"Import {count:,} numbers")
            confirm = partial(operator.submit, f"{IMPORT}confirm/", page, **import_fields(page), region=region)
            report(f"Import {count:,} opt-outs", confirm, expect=f"Imported {count:,} new")
        else:
            page = report(f"Preview {count:,} unreadable opt-outs", upload, expect=f"{count:,} entries could not")
            print(f"{len(page) / 1e6:>9,.1f} MB  the page that lists them")


def _download(operator, query, memory):
    rows = -1
    with operator.stream("GET", f"{LIST}export/csv/?{query}") as response:
        for chunk in response.raise_for_status().iter_bytes():
            before, rows = rows, rows + chunk.count(b"\n")
            if rows // 50_000 > before // 50_000:
                memory.append(operator.server.memory_mb())
    return f"[{rows} rows]"


def exports(operator):
    from ledger.models import Message

    memory = [operator.server.memory_mb()]
    for query, count in (
        (f"agent={_ask(operator, 100, run_budget=20).id}", 100),
        ("q=4155550142", Message.objects.filter(recipient="+14155550142").count()),
        ("", Message.objects.count()),
    ):
        report(f"Export {count:,} rows", partial(_download, operator, query, memory), expect=f"[{count} rows]")
    workbook = partial(operator.get, f"{LIST}export/?q=4155550142")
    report("Export one recipient's rows as a workbook", lambda: workbook().headers, expect=".xlsx")
    print(f"{max(memory) - memory[0]:>9,.0f} MB  the server's greatest growth while exporting")


if __name__ == "__main__":
    main(pages, decisions, imports, exports)
