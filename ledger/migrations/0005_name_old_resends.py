from django.apps.registry import Apps
from django.db import migrations


def name_resends(apps: Apps, schema_editor: object) -> None:
    """In 0.1.0 an operator's resend was the only kind of successor."""
    successors = apps.get_model("ledger", "Message").objects.filter(predecessor__isnull=False, succession="")
    successors.update(succession="resend")


class Migration(migrations.Migration):
    dependencies = [("ledger", "0004_webhooks")]

    operations = [migrations.RunPython(name_resends, migrations.RunPython.noop)]
