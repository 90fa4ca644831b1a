import json
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from ledger.models import Discrepancy, Reconciliation
from ledger.reconcile import fit, reading
from ledger.reconcile.run import reconcile_all
from ledger.reconcile.words import money
from ledger.values.money import as_decimal
from smsguard.cli import COULD_NOT_RUN
from smsguard.management.base import LedgerCommand

EXIT_CODES = {Reconciliation.Status.GAP.value: 1, Reconciliation.Status.FAILED.value: COULD_NOT_RUN}
MOST_PRINTED = 50


class Command(LedgerCommand):
    help = "Compares the ledger with each provider's bill. Exits 0 for no gap, 1 for a gap, 2 if it could not compare."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", dest="as_json", help="Print the reports as JSON.")

    def handle(self, *args: Any, as_json: bool, **options: Any) -> None:
        reports = reconcile_all()
        for piece in _as_json(reports) if as_json else _as_text(reports):
            self.stdout.write(piece)
        if code := max(EXIT_CODES.get(report.status, 0) for report in reports):
            sys.exit(code)


def _as_text(reports: list[Reconciliation]) -> Iterator[str]:
    for report in reports:
        yield f"{report.provider}: {report.get_status_display()}. {report.summary}"
        for event in report.explanations:
            yield f"  Explained by {event.actor} on {event.at:%Y-%m-%d}: {event.note!r}"
        yield from (f"  {note}" for note in [*report.notes, report.evidence] if note)
        for row in report.discrepancies.order_by(reading.UNEXPLAINED_FIRST, "sent_at")[:MOST_PRINTED]:
            detail = f"message {row.message_id}" if row.message_id else money(row.cost_micros, row.currency)
            line = f"{row.kind:8}{row}  {row.sent_at:%Y-%m-%d %H:%M:%S}  {row.masked_recipient}  {detail}"
            yield f"  {ascii(line)[1:-1]}{'  (explained)' * bool(row.explanation_id)}"
        more = report.discrepancies.count() - MOST_PRINTED
        if more > 0:
            yield f"  and {more:,} more; --json and the console name them all."


def _as_json(reports: list[Reconciliation]) -> Iterator[str]:
    """Write the reports piece by piece, because a report can name a million ids."""
    yield '{"reports": ['
    for index, report in enumerate(reports):
        yield "," * bool(index) + json.dumps(_report(report)).removesuffix("}") + ', "discrepancies": ['
        for position, row in enumerate(report.discrepancies.order_by("sent_at").iterator()):
            yield "," * bool(position) + json.dumps(_discrepancy(row))
        yield "]}"
    yield "]}"


def _report(report: Reconciliation) -> dict[str, Any]:
    words = ("id", "provider", "status", "summary", "notes", "evidence", "currency")
    figures = ("billed", "expected_low", "expected_high", "extra", "missing", "could_hide")
    return {name: getattr(report, name) for name in words + figures} | {
        "cost": _decimal(report.cost_micros),
        "created_at": report.created_at.isoformat(),
        "since": report.since and report.since.isoformat(),
        "readings": [
            {name: getattr(one, name) for name in ("window", "counting", "calls_low", "calls_high", "fits")}
            | {"cost_low": _decimal(one.cost_low), "cost_high": _decimal(one.cost_high)}
            for one in fit.restored(report.readings)
        ],
        "explanations": [{"by": e.actor, "at": e.at.isoformat(), "note": e.note} for e in report.explanations],
    }


def _discrepancy(row: Discrepancy) -> dict[str, Any]:
    return {
        "kind": row.kind,
        "message_id": row.provider_message_id,
        "id": row.message_id and str(row.message_id),
        "sent_at": row.sent_at.isoformat(),
        "to": row.masked_recipient,
        "cost": _decimal(row.cost_micros),
        "currency": row.currency,
        "explained": bool(row.explanation_id),
    }


def _decimal(micros: int | None) -> str | None:
    return None if micros is None else as_decimal(micros)
