"""An operator's word that a gap is understood."""

from collections.abc import Iterator
from itertools import takewhile

from django.db import transaction

from ledger.core.changes import check_note
from ledger.errors import Invalid, NotPossible
from ledger.models import Event, Reconciliation
from ledger.reconcile import verdict

Status = Reconciliation.Status


def explain(report: Reconciliation, *, by: str, note: str) -> None:
    """Explain what this report found, and no more, in every report that shows it, until it has left the bill."""
    check_note(note)
    if not note.strip():
        raise Invalid("note", "Say what caused the gap.")
    with transaction.atomic():
        data = {"report": report.id, "provider": report.provider}
        event = Event.objects.create(kind=Event.Kind.GAP_EXPLAINED, actor=by, note=note.strip(), data=data)
        if not _mark_explained(report, event):
            raise NotPossible("This report has no gap left to explain.")
        report.discrepancies.filter(explanation=None).update(explanation=event)
        for other in _with_the_same_gap(report):
            if not other.discrepancies.filter(explanation=None).exists():
                _mark_explained(other, event)
        verdict.close_alerts_up_to(report)
    report.refresh_from_db()


def _mark_explained(report: Reconciliation, event: Event) -> bool:
    unexplained = Reconciliation.objects.filter(id=report.id, status=Status.GAP)
    return bool(unexplained.update(status=Status.EXPLAINED, explanation=event))


def _with_the_same_gap(report: Reconciliation) -> Iterator[Reconciliation]:
    """Yield the earlier reports in which the gap was growing, and the later ones until it grew again."""
    others = Reconciliation.objects.filter(provider=report.provider).exclude(status=Status.FAILED).defer("readings")
    yield from takewhile(lambda other: other.status == Status.GAP, others.filter(id__lt=report.id).order_by("-id"))
    yield from takewhile(lambda other: not other.alerted, others.filter(id__gt=report.id).order_by("id"))
