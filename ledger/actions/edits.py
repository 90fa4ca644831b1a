"""An operator's changes to agents and templates, each with its event."""

from collections.abc import Mapping
from typing import Any

from django.db import IntegrityError, transaction

from ledger.core.book import open_book
from ledger.errors import Invalid
from ledger.models import Agent, Event, Template
from ledger.states import Hold, State


def change_agent(agent: Agent, values: Mapping[str, Any], *, by: str, note: str = "") -> list[str]:
    """Writes only the fields that differ, so a pause made meanwhile stands. Returns their names."""
    stored = Agent.objects.filter(id=agent.id)
    try:
        with transaction.atomic():
            before = stored.values(*values).get()
            changed = {name: value for name, value in values.items() if value != before[name]}
            if changed:
                stored.update(**changed)
                said = "; ".join(_describe(name, before[name], value) for name, value in changed.items())
                Event.objects.create(kind=Event.Kind.CHANGED, agent=agent, actor=by, note=note, data={"change": said})
    except IntegrityError:
        raise Invalid("name", f"There is already an agent named {values['name']!r}.") from None
    if changed.keys() & {"quiet_start", "quiet_end"}:
        with open_book(agent.id) as book:
            # The worker looks at each again, under the new hours.
            agent.messages.filter(state=State.QUEUED, code=Hold.QUIET_HOURS).update(due_at=book.now)
    return list(changed)


def _describe(name: str, before: Any, after: Any) -> str:
    label = name.replace("_", " ")
    if isinstance(after, list) or name == "default_sender":
        # These can hold numbers, which an event's data never does.
        return f"{label} {'changed' if after else 'cleared'}"
    return f"{label} from {'unset' if before is None else before} to {'unset' if after is None else after}"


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
