"""Pausing and resuming one agent, or everything."""

from functools import partial
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from ledger.actions.pause import set_paused
from ledger.admin import pages
from ledger.models import Agent
from ledger.templatetags.console import page_of


def _switch(request: HttpRequest, pk: int | None = None, *, paused: bool) -> HttpResponse:
    agent = None if pk is None else get_object_or_404(Agent, pk=pk)
    back = page_of(agent) if agent else reverse("admin:index")
    subject = agent.name if agent else "all sending"

    def act(data: dict[str, Any]) -> HttpResponse:
        if set_paused(agent, paused=paused, by=pages.actor(request), note=data["note"]):
            messages.success(request, f"{'Paused' if paused else 'Resumed'} {subject}.")
        else:
            messages.info(request, f"Nothing changed: {subject} was {'already' if paused else 'not'} paused.")
        return redirect(back)

    verb = "Pause" if paused else "Resume"
    lead = (
        "Nothing new is handed to a provider until you resume. Messages are still taken in; they wait, and can expire."
        if paused
        else "Messages that have waited, and have not expired, go out straight away."
    )
    form = pages.NoteForm(pages.posted(request))
    return pages.ask(request, form, act, title=f"{verb} {subject}", button=verb, back=back, lead=lead, danger=paused)


pause = partial(_switch, paused=True)
resume = partial(_switch, paused=False)
