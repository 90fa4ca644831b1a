from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.apps.registry import Apps
from django.db import migrations

THEIR_OWN = ("reply", "provider")


def write_history(apps: Apps, schema_editor: object) -> None:
    """Give each opt-out of 0.1.0 its record, after those of the opt-outs that were lifted before it."""
    record = apps.get_model("ledger", "ConsentRecord")
    rows = (record(**fields) for source in (_lifted, _standing) for fields in source(apps))
    while batch := list(islice(rows, 2000)):
        record.objects.bulk_create(batch)


def _lifted(apps: Apps) -> Iterator[dict[str, Any]]:
    """The audit log knew whose opt-out an entry was about only where it was about one."""
    events = apps.get_model("ledger", "Event").objects.filter(
        kind__in=["opted_out", "opted_in"], data__has_key="digest"
    )
    last_lift = dict(events.filter(kind="opted_in").order_by("id").values_list("data__digest", "id"))
    for event in events.order_by("id").iterator():
        if event.id <= last_lift.get(event.data["digest"], 0):
            source = event.data.get("source", "reply" if event.actor == "(provider)" else "console")
            kind = "opted_out" if event.kind == "opted_out" else "lifted"
            yield {"digest": event.data["digest"], "kind": kind, "at": event.at, **_who(source, event)}


def _standing(apps: Apps) -> Iterator[dict[str, Any]]:
    for opt_out in apps.get_model("ledger", "OptOut").objects.order_by("id").iterator():
        yield {
            "digest": opt_out.digest,
            "sandbox": opt_out.sandbox,
            "kind": "opted_out",
            "at": opt_out.created_at,
            "stands": True,
            "blocked_by_provider": opt_out.source == "provider",
            **_who(opt_out.source, opt_out),
        }


def _who(source: str, row: Any) -> dict[str, str]:
    """0.1.0 kept the provider's name as the note."""
    said = {"provider": row.note[:20]} if source in THEIR_OWN else {"note": row.note}
    return {"source": source, "actor": row.actor, **said}


class Migration(migrations.Migration):
    dependencies = [("ledger", "0017_reply_parts_once")]

    operations = [migrations.RunPython(write_history, migrations.RunPython.noop)]
