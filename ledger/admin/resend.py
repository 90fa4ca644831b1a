"""Ordering a second message, corrected if need be."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from ledger.actions import review
from ledger.admin import outcomes, pages
from ledger.admin.fields import TextField
from ledger.core import progress
from ledger.core.changes import Change
from ledger.errors import KeyTaken
from ledger.models import Event, Message
from ledger.states import Channel, State
from ledger.templatetags.console import page_of

_RISKS = {
    State.UNKNOWN: "The first may have gone out, so the recipient may get a second text.",
    State.ACCEPTED: "The first went out, so the recipient will probably get a second text.",
    State.DELIVERED: "The first was delivered, so the recipient will get a second text.",
    State.UNDELIVERED: "The provider could still deliver the first, so the recipient may get a second text.",
}


class Resend(forms.Form):
    to = forms.CharField(max_length=review.LONGEST_ADDRESS)
    sender = forms.CharField(
        max_length=review.LONGEST_ADDRESS, required=False, help_text="Leave it empty for the default sender."
    )
    text = TextField()
    note = pages.note_field("Why", required=True)
    accept_duplicate = forms.BooleanField(label="I accept that the recipient may get it twice")
    # The id of `rival`, once the operator has seen it and still wants to send.
    despite = forms.UUIDField(required=False, widget=forms.HiddenInput)

    # The message that the corrected recipient already has under the same run, step and purpose.
    rival: Message | None = None

    def __init__(self, data: Any, original: Message) -> None:
        initial = {
            "to": original.recipient,
            "sender": original.sender,
            "text": "" if original.sensitive else original.text,
        }
        super().__init__(data, initial=initial)
        self.risk = _risk(original)
        self.fields["to"].label = "Phone number" if original.channel == Channel.SMS else "User id"
        if original.channel == Channel.PUSH:
            del self.fields["sender"]
        if not self.risk:
            del self.fields["accept_duplicate"]
        if original.sensitive and original.text:
            self.fields["text"].required = False
            self.fields[
                "text"
            ].help_text = "The text is sensitive, so it is not shown. Leave this empty to send it as it was."

    def corrections(self) -> dict[str, str]:
        """Return the fields that the operator changed. One that was left out of the request stays as it was."""
        changed = [name for name in self.changed_data if name in self.data]
        return {name: self.cleaned_data[name] for name in ("to", "sender", "text") if name in changed}


def _risk(original: Message) -> str:
    if original.state in _RISKS:
        return _RISKS[State(original.state)]
    if original.code == progress.MARKED_NOT_SENT:
        return "Only a person has said that the first did not go out, so the recipient may get a second text."
    if original.attempts.filter(pinned=True).exists():
        # Such a refusal is safe to repeat only under the same idempotency key, and a resend has a new one.
        return "The provider's carrier may have taken the first as it failed, so the recipient may get a second text."
    return ""


def resend(request: HttpRequest, pk: UUID) -> HttpResponse:
    original = get_object_or_404(Message, pk=pk)
    form = Resend(pages.posted(request), original)

    def act(data: dict[str, Any]) -> HttpResponse:
        by = pages.actor(request)
        try:
            copy = review.resend(original, by=by, note=data["note"], despite=data["despite"], **form.corrections())
        except KeyTaken as error:
            form.rival = Message.objects.get(id=error.message_id)
            raise
        return outcomes.answer(request, [Change(copy)], Event.Kind.RESENT, back=page_of(original))

    return pages.ask(
        request,
        form,
        act,
        template="console/resend.html",
        title="Resend",
        button="Resend",
        back=page_of(original),
        lead="This orders a new message, linked to the first, and adds a send to the run's budget for it.",
        booked_for=original.send_at,
        warning=form.risk,
        danger=form.risk != "",
    )
