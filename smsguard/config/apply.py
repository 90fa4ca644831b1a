"""Makes agents and templates match a file's tables, through the console's own forms."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django import forms
from django.db import transaction

from ledger.actions import agent_settings, agents, edits
from ledger.actions.turns import one_at_a_time
from ledger.admin.agent_form import AgentSettings, NewAgent
from ledger.admin.templates import TemplateForm
from ledger.errors import Invalid
from ledger.models import Agent, Event, Template
from smsguard.config import export, reading
from smsguard.config.reading import Table


@dataclass
class Difference:
    """What applying one table did. A new row is compared with the defaults."""

    key: str
    is_new: bool
    before: Table
    after: Table

    def lines(self) -> list[str]:
        changes = [self._change(name) for name, value in self.after.items() if value != self.before[name]]
        heading = f"{'Add' if self.is_new else 'Change'} {self.key}"
        return [heading, *changes] if self.is_new or changes else []

    def _change(self, name: str) -> str:
        if name == export.SECRET:
            return f"  {name}: {'a new secret address' if self.after[name] else 'removed'}"
        was = "" if self.is_new else f"{_written(self.before[name])} -> "
        return f"  {name}: {was}{_written(self.after[name])}"


@dataclass
class _Faults:
    lines: list[str] = field(default_factory=list)

    @contextmanager
    def under(self, *table: str) -> Iterator[None]:
        """Note what is wrong with one table, and go on to the next."""
        try:
            yield
        except Invalid as error:
            self._add(table, error.field, str(error))
        except forms.ValidationError as errors:
            for name, messages in errors.message_dict.items():
                self._add(table, name, " ".join(messages))

    def _add(self, table: tuple[str, ...], name: str, fault: str) -> None:
        where = table if name in ("name", "__all__") else (*table, name)
        self.lines.append(f"{reading.key(*where)}: {fault}")


def apply(sections: dict[str, dict[str, Table]], *, dry_run: bool, note: str) -> list[Difference]:
    """Apply every table or none, and return those that changed something. A key that is left out keeps its value."""
    differences, faults = [], _Faults()
    with one_at_a_time():
        for section, apply_table in (("agents", _apply_agent), ("templates", _apply_template)):
            for name, table in sections[section].items():
                with faults.under(section, name):
                    differences.append(apply_table(name, table, note))
        # Last, so that one file can pass a number from one agent to another.
        for agent in Agent.objects.exclude(inbound_numbers=[]):
            if "inbound_numbers" in sections["agents"].get(agent.name, ()):
                with faults.under("agents", agent.name):
                    agent_settings.check_inbound_numbers(agent)
        if faults.lines:
            raise Invalid("file", "\n  ".join(["Nothing was changed.", *faults.lines]))
        transaction.set_rollback(dry_run)
    return [difference for difference in differences if difference.lines()]


def _apply_agent(name: str, table: Table, note: str) -> Difference:
    stored = Agent.objects.filter(name=name).first()
    before = export.agent_table(stored or Agent())
    reading.check_keys(table, [*before, "open_to_all"])
    fields = NewAgent.base_fields | AgentSettings.base_fields
    data = reading.form_data(before | table, fields)
    agent = stored or agents.create(name, sandbox=data["sandbox"], by=Event.BY_COMMAND)
    if data["sandbox"] != agent.sandbox:
        raise Invalid("sandbox", "An agent cannot change between test and live. Add another under a new name.")
    if data != reading.form_data(before, fields):
        form = AgentSettings(data | {"name": name, "remove_alert_webhook": not data[export.SECRET]}, agent)
        _check(form)
        agent_settings.write(agent, form.model_values(), by=Event.BY_COMMAND, note=note)
        agent.refresh_from_db()
    return Difference(reading.key("agents", name), stored is None, before, export.agent_table(agent))


def _apply_template(name: str, table: Table, note: str) -> Difference:
    stored = Template.objects.select_for_update().filter(name=name).first()
    before = export.template_table(stored or Template())
    reading.check_keys(table, before)
    form = TemplateForm(reading.form_data(before | table, TemplateForm.base_fields) | {"name": name}, stored)
    _check(form)
    after = export.template_table(form.instance)
    if after != before:
        edits.save_template(form.instance, by=Event.BY_COMMAND, note=note)
    return Difference(reading.key("templates", name), stored is None, before, after)


def _check(form: forms.BaseForm) -> None:
    if not form.is_valid():
        raise forms.ValidationError(form.errors.as_data())


def _written(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | list | bool) else str(value)
