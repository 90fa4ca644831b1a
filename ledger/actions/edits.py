"""An operator's changes to templates, each with its event."""

from django.db import IntegrityError, transaction

from ledger.errors import Invalid
from ledger.models import Event, Template


def save_template(template: Template, *, by: str, note: str = "") -> None:
    change = "edited" if template.pk else "added"
    try:
        with transaction.atomic():
            template.save()
            _record(template, change, by, note)
    except IntegrityError:
        raise Invalid("name", f"There is already a template named {template.name!r}.") from None


def delete_template(template: Template, *, by: str, note: str = "") -> None:
    with transaction.atomic():
        template.delete()
        _record(template, "deleted", by, note)


def _record(template: Template, change: str, by: str, note: str) -> None:
    data = {"template": template.name, "change": change}
    Event.objects.create(kind=Event.Kind.CHANGED, actor=by, note=note, data=data)
