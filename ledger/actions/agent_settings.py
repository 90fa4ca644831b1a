"""An operator's changes to agents' settings, each with its event."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from django.db import transaction

from ledger.actions import agents
from ledger.actions.turns import one_at_a_time
from ledger.core.book import open_book
from ledger.errors import Invalid
from ledger.models import Agent, Event
from ledger.states import Hold, State

# An event's data never holds a number, an address or a secret.
_NOT_RECORDED = {"default_sender", "alert_webhook"}


def change(agent: Agent, values: Mapping[str, Any], *, by: str, note: str = "") -> list[str]:
    """Write the fields that differ, so that a pause made meanwhile stands, and return their names."""
    with one_at_a_time():
        changed = write(agent, values, by=by, note=note)
        if "inbound_numbers" in changed:
            check_inbound_numbers(agent)
    return changed


def write(agent: Agent, values: Mapping[str, Any], *, by: str, note: str = "") -> list[str]:
    """Do `change` without its check across agents. Whoever changes several in one turn makes that check last."""
    stored = Agent.objects.filter(id=agent.id)
    before = stored.values(*values).get()
    changed = {name: value for name, value in values.items() if value != before[name]}
    if "name" in changed:
        agents.check_name_is_free(changed["name"])
    if changed:
        stored.update(**changed)
        said = "; ".join(_describe(name, before[name], value) for name, value in changed.items())
        Event.objects.create(kind=Event.Kind.CHANGED, agent=agent, actor=by, note=note, data={"change": said})
    if changed.keys() & {"quiet_start", "quiet_end"}:
        transaction.on_commit(partial(_wake_quiet_messages, agent))
    return list(changed)


def check_inbound_numbers(agent: Agent) -> None:
    """Raise Invalid if another agent would get the same replies. Test agents get only the sandbox's."""
    alike = Agent.objects.filter(sandbox=agent.sandbox)
    own = alike.values_list("inbound_numbers", flat=True).get(id=agent.id)
    for name, numbers in alike.exclude(id=agent.id).values_list("name", "inbound_numbers"):
        shared = [number for number in own if number in numbers]
        if shared:
            raise Invalid("inbound_numbers", f"{shared[0]} belongs to {name}, and a number can have only one agent.")


def _wake_quiet_messages(agent: Agent) -> None:
    """The worker looks at each again, under the new hours."""
    with open_book(agent.id) as book:
        agent.messages.filter(state=State.QUEUED, code=Hold.QUIET_HOURS).update(due_at=book.now)


def _describe(name: str, before: Any, after: Any) -> str:
    label = name.replace("_", " ")
    if isinstance(after, list) or name in _NOT_RECORDED:
        return f"{label} {'changed' if after else 'cleared'}"
    return f"{label} from {'unset' if before is None else before} to {'unset' if after is None else after}"
