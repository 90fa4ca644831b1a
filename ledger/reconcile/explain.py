"""An operator's word that a gap is understood."""

from django.db import transaction

from ledger.core.changes import check_note
from ledger.errors import Invalid, NotPossible
from ledger.jobs import periodic
from ledger.models import Event, Reconciliation
from ledger.reconcile import job, reading, verdict

Status = Reconciliation.Status


def explain(report: Reconciliation, *, by: str, note: str) -> None:
    """It covers what this report found, and no more, until that has left the bill."""
    check_note(note)
    if not note.strip():
        raise Invalid("note", "Say what caused the gap.")
    with transaction.atomic():
        data = {"report": report.id, "provider": report.provider}
        event = Event.objects.create(kind=Event.Kind.GAP_EXPLAINED, actor=by, note=note.strip(), data=data)
        unexplained = Reconciliation.objects.filter(id=report.id, status=Status.GAP)
        if not unexplained.update(status=Status.EXPLAINED, explanation=event):
            raise NotPossible("This report has no gap left to explain.")
        report.discrepancies.update(explained=True)
        verdict.close_alerts_up_to(report)
        if reading.newest(report.provider) != report:
            # An alert leads to the report that raised it, and the newest one would go on showing the gap.
            periodic.run_soon(job.NAME)
    report.refresh_from_db()
