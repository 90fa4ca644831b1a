"""The queue of replies that may be requests to stop, with a card for each person."""

from collections import defaultdict
from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from ledger.actions import clear_opt_out
from ledger.actions.users import Role, has_role
from ledger.admin import outcomes, pages
from ledger.errors import LedgerError
from ledger.models import Message, PossibleOptOut, Reply
from ledger.recipients import possible_opt_outs
from ledger.states import State
from ledger.values import phones
from ledger.values.plurals import counted

QUEUE = "admin:possible_opt_outs"
SHOWN = 100


class Card(NamedTuple):
    rows: list[PossibleOptOut]
    # What the person has written since the first of those replies, which may explain it or take it back.
    later: list[Reply]
    held: int


class Verdict(forms.Form):
    shown = forms.RegexField(r"^\d{1,18}(,\d{1,18})*$")
    verdict = forms.ChoiceField(choices=[("confirm", "Confirm"), ("clear", "Clear")])
    note = pages.note_field()


def queue(request: HttpRequest) -> HttpResponse:
    oldest = list(PossibleOptOut.objects.select_related("reply__message__agent").order_by("sandbox", "id")[: SHOWN + 1])
    cards = _cards(oldest[:SHOWN])
    return pages.render(request, "console/opt_out_queue.html", "Possible opt-outs", cards=cards, more=oldest[SHOWN:])


def decide(request: HttpRequest) -> HttpResponse:
    """Act on one card. In a browser the result takes the place of its buttons, so that no other card moves."""
    form = Verdict(pages.posted(request))
    if not form.is_bound:
        return redirect(QUEUE)
    clears = request.POST.get("verdict") == "clear"
    if clears and not has_role(request.user, Role.APPROVER):
        return pages.forbidden(request, Role.APPROVER)
    result, done = "Nothing was changed. Reload the page, and keep the note under 1,000 characters.", False
    if form.is_valid():
        shown = [int(key) for key in form.cleaned_data["shown"].split(",")]
        try:
            result, done = (
                (_clear if clears else _confirm)(shown, pages.actor(request), form.cleaned_data["note"]),
                True,
            )
        except LedgerError as error:
            result = str(error)
    place = request.headers.get(outcomes.IN_PLACE)
    if place:
        return render(request, "console/opt_out_decided.html", {"place": place, "result": result, "done": done})
    (messages.success if done else messages.warning)(request, result)
    return redirect(QUEUE)


def _confirm(shown: list[int], by: str, note: str) -> str:
    reply = possible_opt_outs.confirm(shown, by=by, note=note)
    return f"{reply.number} has opted out. Whatever waited for them is stopped."


def _clear(shown: list[int], by: str, note: str) -> str:
    reply, changes = clear_opt_out.clear(shown, by=by, note=note)
    released = sum(change.message.state == State.QUEUED for change in changes)
    said = f"Cleared the reply from {reply.number}." + (f" Released {counted(released, 'text')}." if released else "")
    if possible_opt_outs.of_number(reply.number).filter(sandbox=reply.sandbox).exists():
        return f"{said} A newer reply of theirs still holds their texts; reload to see it."
    others = len(changes) - released
    return f"{said} {counted(others, 'other text')} could not go; their page shows why." if others else said


def _cards(rows: list[PossibleOptOut]) -> list[Card]:
    by_person: dict[tuple[str, bool], list[PossibleOptOut]] = defaultdict(list)
    for row in rows:
        by_person[phones.canonical(row.reply.number), row.sandbox].append(row)
    spellings = [spelling for number, _ in by_person for spelling in phones.spellings(number)]
    held: dict[tuple[str, bool], int] = defaultdict(int)
    waiting = Message.objects.filter(recipient__in=spellings, state=State.HELD).values_list("recipient", "sandbox")
    for number, sandbox, count in waiting.annotate(Count("id")):
        held[phones.canonical(number), sandbox] += count
    later: dict[tuple[str, bool], list[Reply]] = defaultdict(list)
    for reply in Reply.objects.filter(number__in=spellings, possible_opt_out=None).order_by("id"):
        person = phones.canonical(reply.number), reply.sandbox
        if person in by_person and reply.id > by_person[person][0].reply_id:
            later[person].append(reply)
    return [Card(own, later[person][-5:], held[person]) for person, own in by_person.items()]
