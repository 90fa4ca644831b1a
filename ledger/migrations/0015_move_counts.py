from django.apps.registry import Apps
from django.db import migrations, models
from django.db.models.functions import Left

from ledger.values import phones


def move_counts(apps: Apps, schema_editor: object) -> None:
    for tally in apps.get_model("ledger", "Tally").objects.exclude(day=None):
        counts = {name: getattr(tally, f"{name}_today") for name in ("segments", "held", "refused")}
        tally.days = {tally.day.isoformat(): counts | {"spent": 0}}
        tally.save(update_fields=["days"])


def note_countries(apps: Apps, schema_editor: object) -> None:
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


class Migration(migrations.Migration):
    dependencies = [("ledger", "0014_charges_and_order")]

    operations = [migrations.RunPython(move_counts), migrations.RunPython(note_countries)]
