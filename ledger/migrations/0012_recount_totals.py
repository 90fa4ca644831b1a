from collections import defaultdict
from datetime import date

from django.apps.registry import Apps
from django.db import migrations


def mark_totals_stale(apps: Apps, schema_editor: object) -> None:
    """Have the worker count each day again, since its totals lack what the guard saved."""
    days: dict[int, dict[str, int]] = defaultdict(dict)
    for agent_id, day in apps.get_model("ledger", "DailyTotal").objects.values_list("agent_id", "day").distinct():
        days[agent_id][str((day - date(1970, 1, 1)).days)] = 0
    for tally in apps.get_model("ledger", "Tally").objects.filter(agent_id__in=list(days)):
        tally.stale_days |= days[tally.agent_id]
        tally.save(update_fields=["stale_days"])


class Migration(migrations.Migration):
    dependencies = [("ledger", "0011_what_the_guard_saved")]

    operations = [migrations.RunPython(mark_totals_stale, migrations.RunPython.noop)]
