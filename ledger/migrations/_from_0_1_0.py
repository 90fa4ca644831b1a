"""What migration 0002 does to the rows that 0.1.0 stored."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from itertools import islice
from typing import Any

from django.apps.registry import Apps
from django.db import models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models.functions import Left

from ledger.values import phones

THEIR_OWN = ("reply", "provider")


def carry_over(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor == "postgresql":
        # A table cannot be altered while checks of its foreign keys are still to come.
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")
    for step in (name_resends, mark_totals_stale, move_counts, note_countries, write_history, link_explanations):
        step(apps)


def name_resends(apps: Apps) -> None:
    """In 0.1.0 an operator's resend was the only kind of successor."""
    successors = apps.get_model("ledger", "Message").objects.filter(predecessor__isnull=False, succession="")
    successors.update(succession="resend")


def mark_totals_stale(apps: Apps) -> None:
    """Have the worker count each day again, since its totals lack what the guard saved."""
    days: dict[int, dict[str, int]] = defaultdict(dict)
    for agent_id, day in apps.get_model("ledger", "DailyTotal").objects.values_list("agent_id", "day").distinct():
        days[agent_id][str((day - date(1970, 1, 1)).days)] = 0
    for tally in apps.get_model("ledger", "Tally").objects.filter(agent_id__in=list(days)):
        tally.stale_days |= days[tally.agent_id]
        tally.save(update_fields=["stale_days"])


def move_counts(apps: Apps) -> None:
    for tally in apps.get_model("ledger", "Tally").objects.exclude(day=None):
        counts = {name: getattr(tally, f"{name}_today") for name in ("segments", "held", "refused")}
        tally.days = {tally.day.isoformat(): counts | {"spent": 0}}
        tally.save(update_fields=["days"])


def note_countries(apps: Apps) -> None:
    """Spare each agent an alert for every country that it has texted before."""
    texts = apps.get_model("ledger", "Message").objects.filter(channel="sms", admitted_at__isnull=False)
    # A number's first four digits tell its country nearly always, and one example of each is few enough to look up.
    examples = (
        texts.exclude(recipient="").values("agent_id", start=Left("recipient", 5)).annotate(one=models.Min("recipient"))
    )
    countries: dict[int, dict[str, list[object]]] = {}
    for agent_id, number in examples.values_list("agent_id", "one"):
        countries.setdefault(agent_id, {})[phones.region_of(number)] = []
    for agent_id, regions in countries.items():
        apps.get_model("ledger", "Tally").objects.filter(agent_id=agent_id).update(countries=regions)


def write_history(apps: Apps) -> None:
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


def link_explanations(apps: Apps) -> None:
    """In 0.1.0 only the report that an operator explained said who did, and why."""
    reports, discrepancies = (apps.get_model("ledger", name).objects for name in ("Reconciliation", "Discrepancy"))
    explained = list(reports.exclude(explanation=None).order_by("-created_at"))
    for report in reversed(explained):
        named = discrepancies.filter(
            provider=report.provider, first_seen_at__lte=report.created_at, last_seen_at__gte=report.created_at
        )
        named.filter(explained=True, explanation=None).update(explanation=report.explanation_id)
    for report in explained:
        later = reports.filter(provider=report.provider, created_at__gt=report.created_at)
        later.filter(status="explained", explanation=None).update(explanation=report.explanation_id)
