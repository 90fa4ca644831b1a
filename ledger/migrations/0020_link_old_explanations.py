from django.apps.registry import Apps
from django.db import migrations


def link_explanations(apps: Apps, schema_editor: object) -> None:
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


class Migration(migrations.Migration):
    dependencies = [("ledger", "0019_discrepancy_explanation")]

    operations = [migrations.RunPython(link_explanations, migrations.RunPython.noop)]
