"""Draws a filled-in report's conclusion, keeps it, and alerts when it is news."""

from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, Q

from ledger.alerts.announce import announce, dismiss
from ledger.models import Alert, Discrepancy, Reconciliation
from ledger.reconcile.words import SOMETHING_ELSE
from ledger.values.plurals import counted

Status = Reconciliation.Status


class Gap(NamedTuple):
    sentence: str
    explained: bool
    announced: bool


def conclude(report: Reconciliation, label: str, in_totals: Gap | None) -> None:
    with transaction.atomic():
        gaps = [*([in_totals] if in_totals else []), *_named_gaps(report, label)]
        report.status = Status.CLEAN
        if gaps:
            report.status = Status.EXPLAINED if all(gap.explained for gap in gaps) else Status.GAP
            report.summary = " ".join(gap.sentence for gap in gaps)
        report.alerted = any(not (gap.explained or gap.announced) for gap in gaps)
        key = _since_last(report, Q(alerted=True))
        report.save()
        dismiss(Alert.objects.filter(kind="reconcile_failed", key__startswith=f"{report.provider}:"))
        if report.alerted:
            report.discrepancies.filter(alerted=False).update(alerted=True)
            announce("bill_gap", key, f"The {label} bill and the ledger differ", report.summary, _path(report))


def fail(provider: str, label: str, cause: str) -> Reconciliation:
    report = Reconciliation(provider=provider, status=Status.FAILED, summary=cause)
    with transaction.atomic():
        key = _since_last(report, ~Q(status=Status.FAILED))
        report.save()
        announce("reconcile_failed", key, f"The {label} bill could not be checked", cause, _path(report))
    return report


def close_alerts_up_to(report: Reconciliation) -> None:
    """Close the alerts of this gap as it grew, and none that a later report raised."""
    alerted = Reconciliation.objects.filter(provider=report.provider, alerted=True, id__lte=report.id)
    dismiss(Alert.objects.filter(kind="bill_gap", path__in=[_path(earlier) for earlier in alerted.only("id")]))


def _named_gaps(report: Reconciliation, label: str) -> list[Gap]:
    gaps = []
    counts = report.discrepancies.values("kind").annotate(
        total=Count("*"),
        open=Count("id", filter=Q(explanation=None)),
        new=Count("id", filter=Q(explanation=None, alerted=False)),
    )
    for row in counts.order_by("kind"):
        sends = counted(row["total"], "send")
        if row["kind"] == Discrepancy.Kind.EXTRA:
            report.extra = (report.extra or 0) + row["total"]
            sentence = f"The bill has {sends} that the ledger does not; {SOMETHING_ELSE}."
        else:
            report.missing = (report.missing or 0) + row["total"]
            sentence = f"The ledger has {sends} that {label} does not know."
        if 0 < row["open"] < row["total"]:
            sentence += f" Not yet explained: {row['open']:,}."
        gaps.append(Gap(sentence, explained=not row["open"], announced=not row["new"]))
    return gaps


def _since_last(report: Reconciliation, kind: Q) -> str:
    """Return an alert's key. Runs that follow the same report share it, so two at once raise one alert."""
    last = Reconciliation.objects.filter(kind, provider=report.provider).order_by("id").last()
    return f"{report.provider}:after-{last.id if last else 0}"


def _path(report: Reconciliation) -> str:
    return f"/admin/ledger/reconciliation/{report.id}/change/"
