"""Writes the ledger's agents and templates in the form that `apply` reads."""

from datetime import time
from typing import Any

import tomli_w

from ledger.admin.agent_form import settings_of
from ledger.admin.templates import TemplateForm
from ledger.models import Agent, Template

# TOML has no null, so this stands for a limit that follows the installation's setting.
DEFAULT = "default"
SECRET = "alert_webhook"
_HEADER = "# For `smsguard config apply`. API keys and webhooks are secrets, so they are left out.\n"


def document() -> str:
    agents = {agent.name: agent_table(agent) for agent in Agent.objects.order_by("name")}
    for table in agents.values():
        del table[SECRET]
    templates = {template.name: template_table(template) for template in Template.objects.order_by("name")}
    return f"{_HEADER}\n{tomli_w.dumps({'agents': agents, 'templates': templates})}"


def agent_table(agent: Agent) -> dict[str, Any]:
    values = {"sandbox": agent.sandbox, **settings_of(agent)}
    del values["name"]
    for name in ("quiet_start", "quiet_end"):
        values[name] = _clock_time(values[name])
    return {name: DEFAULT if value is None else value for name, value in values.items()}


def template_table(template: Template) -> dict[str, Any]:
    return {name: getattr(template, name) for name in TemplateForm.Meta.fields if name != "name"}


def _clock_time(moment: time | None) -> str:
    return "" if moment is None else moment.isoformat("seconds" if moment.second else "minutes")
