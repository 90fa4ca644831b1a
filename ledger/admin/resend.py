"""Ordering a second message, corrected if need be."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from ledger.actions import review
from ledger.admin import pages
from ledger.admin.fields import TextField
from ledger.models import Message
from ledger.states import Channel, State
from ledger.templatetags.console import page_of

_RISKS = {
    State.UNKNOWN: "The first may have gone out, so the recipient may get a second text.",
    State.ACCEPTED: "The first went out, so the recipient will probably get a second text.",
    State.DELIVERED: "The first was delivered, so the recipient will get a second text.",
    State.UNDELIVERED: "The provider could still deliver the first, so the recipient may get a second text.",
}


class Resend(forms.Form):
    to = forms.CharField(max_length=200)
    text = TextField()
    note = pages.note_field("Why", required=True)
    accept_duplicate = forms.BooleanField(label="I accept that the recipient may get it twice")


def _risk(original: Message) -> str:
    if original.state in _RISKS:
        return _RISKS[State(original.state)]
    if original.code == "marked_not_sent":
        return "Only a person has said that the first did not go out, so the recipient may get a second text."
    if original.attempts.filter(pinned=True).exists():
        # Such a refusal is safe to repeat only under the same idempotency key, and a resend has a new one.
        return "The provider's carrier may have taken the first as it failed, so the recipient may get a second text."
    return ""


def resend(request: HttpRequest, pk: UUID) -> HttpResponse:
    original = get_object_or_404(Message, pk=pk)
    risk = _risk(original)
    form = Resend(pages.posted(request), initial={"to": original.recipient, "text": original.text})
    form.fields["to"].label = "Phone number" if original.channel == Channel.SMS else "User id"
    if not risk:
        del form.fields["accept_duplicate"]

    def act(data: dict[str, Any]) -> HttpResponse:
        corrections = {name: data[name] for name in ("to", "text") if name in form.changed_data}
        copy = review.resend(original, by=pages.actor(request), note=data["note"], **corrections)
        outcome = "A guard holds it for approval." if copy.state == State.HELD else "It is queued."
        messages.success(request, f"This is the new message. {outcome}")
        return redirect(page_of(copy))

    lead = "This orders a new message, linked to the first, and adds a send to the run's budget for it."
    return pages.ask(
        request,
        form,
        act,
        title="Resend",
        button="Resend",
        back=page_of(original),
        lead=lead,
        warning=risk,
        danger=risk != "",
    )
