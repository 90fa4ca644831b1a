"""What a person can do to one message, to those ticked, or to a whole filtered list. Each confirms first."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone

from ledger.actions import approve, cancel, review
from ledger.actions.users import Role, has_role
from ledger.admin import filters, outcomes, pages
from ledger.core import progress
from ledger.core.changes import Change
from ledger.models import Agent, Event, Message
from ledger.states import NEEDS_REVIEW, WAITING, State
from ledger.values.plurals import counted

MOST_AT_ONCE = 10_000
SHOWN = 5


class Confirmation(forms.Form):
    note = pages.note_field()
    # Messages that join the list after the person has looked are left alone.
    seen_at = forms.DateTimeField(widget=forms.HiddenInput)


class Denial(Confirmation):
    note = pages.note_field("Reason", help_text="The agent reads it.")


class Finding(Confirmation):
    note = pages.note_field("How do you know?", required=True)


class Undoing(Confirmation):
    note = pages.note_field("Why", required=True)


class Replay(Confirmation):
    renew_expiry = forms.BooleanField(
        label="Renew the expiry",
        required=False,
        help_text="Without this, a message that is past its expiry stays where it is. Check that it is still true.",
    )
    field_order = ["renew_expiry"]


class Action(NamedTuple):
    name: str
    label: str
    deed: Event.Kind
    states: Collection[str]
    do: Callable[..., list[Change]]
    lead: str
    form: type[Confirmation] = Confirmation
    role: Role = Role.OPERATOR
    # The field that says when a message joined the list.
    joined: str = "changed_at"
    # What a message must have, beside one of the states.
    only: Mapping[str, Any] = {}


def _deny(message_ids: list[UUID], *, by: str, note: str) -> list[Change]:
    return approve.deny(message_ids, by=by, reason=note)


DENY = Action(
    name="deny",
    label="Deny",
    deed=Event.Kind.DENIED,
    states={State.HELD},
    do=_deny,
    lead="A denied message never goes out, however often the agent asks for it again.",
    form=Denial,
    role=Role.APPROVER,
)
MARK_REVIEWED = Action(
    name="mark_reviewed",
    label="Mark reviewed",
    deed=Event.Kind.REVIEWED,
    states=NEEDS_REVIEW,
    do=review.mark_reviewed,
    lead="A reviewed message leaves its queue and keeps its state. Nothing is sent.",
    only={"reviewed_at": None},
)
ACTIONS = [
    DENY,
    Action(
        name="replay",
        label="Replay",
        deed=Event.Kind.REPLAYED,
        states={State.DEAD},
        do=review.replay,
        lead="A dead letter never went out, so a replay is its first text. Every guard is checked again.",
        form=Replay,
    ),
    Action(
        name="mark_sent",
        label="Mark sent",
        deed=Event.Kind.MARKED_SENT,
        states={State.UNKNOWN},
        do=partial(review.settle_unknown, sent=True),
        lead="The agent will be told that it went out. Nothing is sent.",
        form=Finding,
    ),
    Action(
        name="mark_not_sent",
        label="Mark not sent",
        deed=Event.Kind.MARKED_NOT_SENT,
        states={State.UNKNOWN},
        do=partial(review.settle_unknown, sent=False),
        lead="The agent will be told that it did not go out. Nothing is sent, but you can resend it afterwards.",
        form=Finding,
    ),
    Action(
        name="unmark",
        label="Undo Mark sent",
        deed=Event.Kind.UNMARKED,
        states={State.ACCEPTED},
        do=review.unmark,
        lead="The message becomes unknown again, and returns to the review queue. Nothing is sent.",
        form=Undoing,
        only={"code": progress.MARKED_SENT},
    ),
    MARK_REVIEWED,
    Action(
        name="cancel",
        label="Cancel",
        deed=Event.Kind.CANCELLED,
        states=WAITING - {State.HELD} | {State.SENDING, State.ACCEPTED},
        do=cancel.cancel,
        lead="A waiting message is stopped. One that a provider has is cancelled only if the provider confirms it.",
        # Each retry changes a queued message, which would let it slip past a cancellation.
        joined="created_at",
    ),
]


def for_state(request: HttpRequest, state: str, code: str = "") -> list[Action]:
    """Return what this person may do to messages with this state and code."""
    return [
        action
        for action in ACTIONS
        if state in action.states and action.only.get("code", code) == code and has_role(request.user, action.role)
    ]


def for_message(request: HttpRequest, message: Message) -> list[Action]:
    """Return the actions for a message's page. A held message's card has its own Deny."""
    needless = (DENY, MARK_REVIEWED) if message.reviewed_at else (DENY,)
    return [action for action in for_state(request, message.state, message.code) if action not in needless]


def confirm(request: HttpRequest, action: Action, chosen: QuerySet[Message]) -> HttpResponse:
    """Show which messages an action would take, and take those and no others once the person confirms."""
    form = action.form(pages.posted(request), initial={"seen_at": timezone.now().isoformat()})
    # A message that was picked by hand is passed on in any state, so that the ledger says what is in the way.
    by_hand = "id" in request.GET
    if not by_hand:
        chosen = filters.in_states(request, chosen, action.states).filter(**action.only)
    shown = list(chosen[:SHOWN])
    back = _origin(request, action, shown)

    def act(data: dict[str, Any]) -> HttpResponse:
        seen_at = data.pop("seen_at")
        seen = chosen if by_hand else chosen.filter(**{f"{action.joined}__lte": seen_at})
        changes = action.do(list(seen.values_list("id", flat=True)[:MOST_AT_ONCE]), by=pages.actor(request), **data)
        return outcomes.answer(request, changes, action.deed, back=back)

    owners = list(chosen.order_by().values_list("agent_id", flat=True)[: MOST_AT_ONCE + 1])
    size = min(len(owners), MOST_AT_ONCE)
    names = dict(Agent.objects.filter(id__in=set(owners)).values_list("id", "name"))
    return pages.ask(
        request,
        form,
        act,
        template="console/bulk.html",
        title=f"{action.label}: {counted(size, 'message')}",
        button=action.label if size == 1 else f"{action.label} {size:,} messages",
        back=back,
        lead=action.lead,
        warning=f"One go takes the newest {MOST_AT_ONCE:,}. Come back for the rest." if len(owners) > size else "",
        subject=f"{counted(size, 'message')} {outcomes.of_agents(names[owner] for owner in owners[:size])}",
        run=shown[0].run if shown and "run" in request.GET else None,
        shown=shown,
        unshown=size - len(shown),
    )


def _origin(request: HttpRequest, action: Action, shown: list[Message]) -> str:
    if len(shown) == 1 and list(request.GET) == ["id"]:
        return reverse("admin:ledger_message_change", args=[shown[0].id])
    if action is DENY:
        return reverse("admin:inbox")
    if "code" in request.GET and "id" not in request.GET:
        return reverse("admin:queues")
    query = request.GET.copy()
    query.pop("id", None)
    return f"{reverse('admin:ledger_message_changelist')}?{query.urlencode()}"
