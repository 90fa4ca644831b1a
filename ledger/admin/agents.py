"""Agents, their limits and their keys."""

from functools import partial
from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils import timezone

from ledger.actions import agent_settings, agents
from ledger.actions.turns import one_at_a_time
from ledger.actions.users import Role
from ledger.admin import feed, pages, pausing, shown_once
from ledger.admin.agent_form import AgentSettings, NewAgent, settings_of
from ledger.admin.base import ReadOnlyAdmin
from ledger.models import Agent, ApiKey
from ledger.models.agents import LIMIT_SETTINGS
from ledger.sending.limits import Usage, usage
from ledger.templatetags import console


@admin.register(Agent)
class AgentAdmin(ReadOnlyAdmin):
    intro = "An agent is one caller of the API, with its own keys and limits."
    empty_text = "There is no agent yet."
    add_label = "Add an agent"
    detail_template = "console/agent.html"
    list_display = ("name", "status", "per_run", "segments_today", "held")
    list_select_related = ("tally",)
    ordering = ("name",)

    def routes(self) -> list[URLPattern]:
        route = partial(pages.route, role=Role.OPERATOR)
        return [
            route("add/", add, "ledger_agent_add"),
            route("<int:pk>/edit/", edit, "edit_agent"),
            route("<int:pk>/pause/", pausing.pause, "pause_agent"),
            route("<int:pk>/resume/", pausing.resume, "resume_agent"),
            route("<int:pk>/key/", issue_key, "issue_key"),
            route("key/<int:pk>/revoke/", revoke_key, "revoke_key"),
            *feed.routes(),
        ]

    def detail_context(self, request: HttpRequest, row: Agent) -> dict[str, Any]:
        return {
            "limits": {name: row.limit(name) for name in LIMIT_SETTINGS},
            "usage": _usage(row),
            "currency": settings.SMSGUARD_CURRENCY,
            "tally": row.tally,
            "today": self.segments_today(row),
            "keys": row.keys.order_by("-id"),
            "ticket": shown_once.ticket(row.keys.count()),
            **feed.panel(row),
        }

    def status(self, agent: Agent) -> str:
        if agent.paused_at:
            return console.badge("Paused", "warn")
        return console.badge("Test") if agent.sandbox else console.badge("Live", "good")

    @admin.display(description="Messages per run")
    def per_run(self, agent: Agent) -> str:
        return f"{agent.limit('run_budget'):,}"

    def segments_today(self, agent: Agent) -> str:
        used = _usage(agent)
        return f"{used.segments:,} of {used.segment_limit:,}"

    def held(self, agent: Agent) -> str:
        return f"{agent.tally.held:,}"


def _usage(agent: Agent) -> Usage:
    return usage(agent, agent.tally, timezone.now().date())


def add(request: HttpRequest) -> HttpResponse:
    def act(data: dict[str, Any]) -> HttpResponse:
        return _show_key(request, *agents.add(**data, by=pages.actor(request)))

    back = reverse("admin:ledger_agent_changelist")
    return pages.ask(request, NewAgent(pages.posted(request)), act, title="Add an agent", button="Add", back=back)


def edit(request: HttpRequest, pk: int) -> HttpResponse:
    agent = get_object_or_404(Agent, pk=pk)
    back, form = console.page_of(agent), AgentSettings(pages.posted(request), agent)

    def act(data: dict[str, Any]) -> HttpResponse:
        changed = agent_settings.change(agent, form.model_values(), by=pages.actor(request), note=data["note"])
        messages.success(request, "Saved. It applies from the next call." if changed else "Nothing had changed.")
        return redirect(back)

    def stored() -> dict[str, Any]:
        with one_at_a_time():
            values = settings_of(Agent.objects.get(pk=pk))
        # A change is quoted back, and this is a secret. A form that leaves it empty does not overwrite it.
        values["alert_webhook"] = "set" if values["alert_webhook"] else ""
        return {name.replace("_", " "): value for name, value in values.items()}

    template, title = "console/agent_form.html", f"Edit {agent}"
    return pages.ask(request, form, act, template=template, title=title, button="Save", back=back, stored=stored)


def issue_key(request: HttpRequest, pk: int) -> HttpResponse:
    agent = get_object_or_404(Agent, pk=pk)
    back = console.page_of(agent)
    if request.method != "POST":
        return redirect(back)

    def act() -> HttpResponse:
        return _show_key(request, agent, agents.issue_key(agent, by=pages.actor(request)))

    return shown_once.issue(request, agent.keys.count, act, what="key", back=back)


def revoke_key(request: HttpRequest, pk: int) -> HttpResponse:
    key = get_object_or_404(ApiKey, pk=pk)
    back = console.page_of(key.agent)

    def act(data: dict[str, Any]) -> HttpResponse:
        agents.revoke_key(key, by=pages.actor(request), note=data["note"])
        messages.success(request, f"Revoked {key}")
        return redirect(back)

    lead = "Calls with this key are refused from now on. Messages that it has already asked for are not affected."
    form = pages.NoteForm(pages.posted(request))
    return pages.ask(request, form, act, title=f"Revoke {key}", button="Revoke", back=back, lead=lead, danger=True)


def _show_key(request: HttpRequest, agent: Agent, key: str) -> HttpResponse:
    return pages.show_once(request, f"API key for {agent}", key, back=console.page_of(agent))
