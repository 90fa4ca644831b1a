"""An agent's webhook: the panel on the agent's page, and the forms that set, replay and remove it."""

from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern

from ledger.actions.users import Role
from ledger.admin import pages
from ledger.feed import webhooks
from ledger.models import Agent, Webhook
from ledger.templatetags import console
from ledger.values.plurals import counted


class AddressForm(forms.Form):
    url = forms.CharField(
        label="Address",
        help_text="Such as https://example.com/smsguard. Redirects are not followed.",
        widget=forms.URLInput({"autocomplete": "off"}),
    )
    note = pages.note_field()


def routes() -> list[URLPattern]:
    """Return the routes that go under the agents' list."""
    route = partial(pages.route, role=Role.OPERATOR)
    return [
        route("<int:pk>/webhook/", set_address, "set_webhook"),
        route("<int:pk>/webhook/replay/", replay, "replay_webhook"),
        route("<int:pk>/webhook/remove/", remove, "remove_webhook"),
    ]


def panel(agent: Agent) -> dict[str, Any]:
    """Return the context of console/parts/webhook.html."""
    webhook = Webhook.objects.filter(agent=agent).first()
    if webhook is None:
        return {}
    return {
        "webhook": webhook,
        "webhook_address": webhooks.shown_address(webhook),
        "webhook_backlog": webhooks.backlog(webhook),
    }


def set_address(request: HttpRequest, pk: int) -> HttpResponse:
    agent = get_object_or_404(Agent, pk=pk)
    back, current = console.page_of(agent), Webhook.objects.filter(agent=agent)

    def act(data: dict[str, Any]) -> HttpResponse:
        secret = webhooks.set_address(agent, data["url"], by=pages.actor(request), note=data["note"])
        return pages.render(request, "console/webhook_secret.html", f"Webhook of {agent}", secret=secret, back=back)

    return pages.ask(
        request,
        AddressForm(pages.posted(request)),
        act,
        title=f"Set the webhook of {agent}",
        button="Set, and show the secret",
        back=back,
        lead="Each event of this agent is posted there from now on, with the phone numbers and replies that it holds.",
        warning=current.exists() and "This replaces the present address and its secret.",
        # Reloading the page that shows the secret would otherwise replace it unnoticed.
        stored=lambda: {"the webhook": [_describe(webhook) for webhook in current.all()]},
    )


def replay(request: HttpRequest, pk: int) -> HttpResponse:
    agent = get_object_or_404(Agent, pk=pk)
    back = console.page_of(agent)

    def act(data: dict[str, Any]) -> HttpResponse:
        count = webhooks.replay(agent, by=pages.actor(request), note=data["note"])
        messages.success(request, f"{counted(count, 'event')} will be posted again now.")
        return redirect(back)

    lead = "Every event that the webhook has not taken is posted again now, and retried for three more days."
    form = pages.NoteForm(pages.posted(request))
    return pages.ask(request, form, act, title=f"Replay the webhook of {agent}", button="Replay", back=back, lead=lead)


def remove(request: HttpRequest, pk: int) -> HttpResponse:
    agent = get_object_or_404(Agent, pk=pk)
    back = console.page_of(agent)

    def act(data: dict[str, Any]) -> HttpResponse:
        webhooks.remove(agent, by=pages.actor(request), note=data["note"])
        messages.success(request, "The webhook is removed.")
        return redirect(back)

    lead = "Nothing more is posted, including events that it has not taken. The agent can still read them in its feed."
    form, title = pages.NoteForm(pages.posted(request)), f"Remove the webhook of {agent}"
    return pages.ask(request, form, act, title=title, button="Remove", back=back, lead=lead, danger=True)


def _describe(webhook: Webhook) -> str:
    return f"{webhooks.shown_address(webhook)}, set at {webhook.set_at.isoformat(' ', 'milliseconds')}"
