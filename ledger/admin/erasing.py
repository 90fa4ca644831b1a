"""The page that erases one person."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from ledger.admin import pages
from ledger.models import Agent
from ledger.recipients import privacy
from ledger.states import Channel
from ledger.templatetags.console import recipient_page


class Erasure(forms.Form):
    agents = forms.ModelMultipleChoiceField(
        Agent.objects.none(),
        label="Whose user is this?",
        help_text="Several agents have a user with this id, and they may be different people.",
        widget=forms.CheckboxSelectMultiple,
    )
    note = pages.note_field("Why", required=True, help_text="Kept in the audit log, so leave the person's name out.")
    understood = forms.BooleanField(label="I understand that this cannot be undone")

    def __init__(self, data: Any, agents: list[Agent]) -> None:
        super().__init__(data)
        if len(agents) > 1:
            choices = Agent.objects.filter(id__in=[agent.id for agent in agents]).order_by("name")
            self.fields["agents"].queryset = choices  # type: ignore[attr-defined]
        else:
            del self.fields["agents"]


def erase(request: HttpRequest, channel: str, to: str) -> HttpResponse:
    def act(data: dict[str, Any]) -> HttpResponse:
        done = privacy.erase(to, channel=channel, agents=data.get("agents"), by=pages.actor(request), note=data["note"])
        messages.success(request, str(done))
        return redirect("admin:index")

    return pages.ask(
        request,
        Erasure(pages.posted(request), privacy.agents_with_user(to) if channel == Channel.PUSH else []),
        act,
        title=f"Erase {to}",
        button="Erase this person",
        back=recipient_page(to, channel),
        lead="This cancels whatever waits for them, then removes their number or id, texts, replies and devices. "
        "An opt-out still applies afterwards, repeats still send nothing, and the bill's figures stay.",
        danger=True,
    )
