"""Answers every action on messages: who did what to which, and what became of each.

The answer takes the place of the form that was sent. A redirect could put another decision's button under the finger.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from ledger.admin import frame, pages
from ledger.admin.outlook import Forecast, Outlook
from ledger.core.changes import Change
from ledger.models import Event, Message
from ledger.states import Channel, State
from ledger.templatetags.console import actor_name
from ledger.values.plurals import counted

Kind = Event.Kind
LISTED = 20
NAMED_AGENTS = 5
# Sent by console.js. Its value is the id of the element that takes the answer.
IN_PLACE = "X-In-Place"

_DEEDS = {
    Kind.APPROVED: "approved",
    Kind.DENIED: "denied",
    Kind.EDITED: "edited and approved",
    Kind.CANCELLED: "cancelled",
    Kind.REPLAYED: "replayed",
    Kind.RESENT: "resent",
    Kind.MARKED_SENT: "marked as sent",
    Kind.MARKED_NOT_SENT: "marked as not sent",
    Kind.UNMARKED: "put back for review",
    Kind.REVIEWED: "marked as reviewed",
}


class Question(NamedTuple):
    """What a person decides of a message: the states in which it is open, and the deeds that answer it."""

    open_in: Collection[str]
    answers: Collection[Kind]


APPROVAL = Question({State.HELD}, {Kind.APPROVED, Kind.DENIED, Kind.EDITED, Kind.CANCELLED})
FINDING = Question({State.UNKNOWN}, {Kind.MARKED_SENT, Kind.MARKED_NOT_SENT, Kind.RESENT})
REPLAY = Question({State.DEAD}, {Kind.REPLAYED, Kind.RESENT, Kind.CANCELLED})
_QUESTIONS = {
    **dict.fromkeys([Kind.APPROVED, Kind.DENIED, Kind.EDITED], APPROVAL),
    **dict.fromkeys([Kind.MARKED_SENT, Kind.MARKED_NOT_SENT], FINDING),
    Kind.REPLAYED: REPLAY,
}


class Result(NamedTuple):
    # The message that the person acted on, and the one that now stands for it.
    shown_id: UUID
    message: Message
    done: bool
    headline: str
    outlook: Outlook
    # Follows a count.
    brief: str

    @property
    def tone(self) -> str:
        return self.outlook.tone if self.done or self.outlook.tone == "bad" else "warn"


def answer(
    request: HttpRequest,
    changes: Sequence[Change],
    deed: Kind,
    *,
    back: str,
    lead: str = "",
    shown_id: UUID | None = None,
) -> HttpResponse:
    """Tell the person what `deed` did. `shown_id` is the message that they acted on, if the change is its successor."""
    forecast = Forecast([change.message for change in changes])
    earlier = _earlier_answers([change.message for change in changes if not change.done], deed)
    by = pages.actor(request)
    outcomes = [
        _outcome(change, deed, by, earlier.get(change.message.id), forecast.of(change.message), shown_id)
        for change in changes
    ]
    # Whatever went otherwise than the person hoped is listed first.
    outcomes.sort(key=lambda outcome: (outcome.done, outcome.tone != "bad", outcome.tone != "warn"))
    done = [outcome.message for outcome in outcomes if outcome.done]
    # "3 now denied" would only repeat the headline.
    briefs = [outcome.brief for outcome in outcomes if outcome.brief != f"now {_DEEDS[deed]}"]
    context: dict[str, Any] = {
        "lead": lead,
        "headline": _headline(by, deed, done, forecast),
        "counts": Counter(briefs).most_common(LISTED),
    }
    if IN_PLACE in request.headers:
        context |= {"outcomes": outcomes, "place": request.headers[IN_PLACE], "badge": frame.held_badge()}
        return TemplateResponse(request, "console/parts/outcomes.html", context)
    context |= {"outcomes": outcomes[:LISTED], "unlisted": len(outcomes[LISTED:]), "back": back}
    return pages.render(request, "console/outcomes.html", "Done" if done or lead else "Not done", **context)


def refuse_in_place(request: HttpRequest, errors: Iterable[str]) -> HttpResponse:
    """Say beside a card why its form was refused, and leave the form to be mended."""
    context = {"place": request.headers[IN_PLACE], "errors": errors}
    return TemplateResponse(request, "console/parts/refusal.html", context)


def of_agents(names: Iterable[str]) -> str:
    """Say whose some messages are, given the agent's name for each."""
    counts = Counter(names).most_common()
    if len(counts) == 1:
        return f"of {counts[0][0]}"
    named = ", ".join(f"{name} ({count:,})" for name, count in counts[:NAMED_AGENTS])
    others = len(counts[NAMED_AGENTS:])
    return f"of {named} and {counted(others, 'other agent')}" if others else f"of {named}"


def _headline(by: str, deed: Kind, done: list[Message], forecast: Forecast) -> str:
    if not done:
        return f"No message was {_DEEDS[deed]}."
    whose = of_agents(forecast.agent_of(message).name for message in done)
    return f"{counted(len(done), 'message')} {whose} {_DEEDS[deed]} by {by}."


def _outcome(
    change: Change, deed: Kind, by: str, earlier: Event | None, outlook: Outlook, shown_id: UUID | None
) -> Result:
    message = change.message
    subject = f"The {'text' if message.channel == Channel.SMS else 'push'} to {message.recipient or 'an erased person'}"
    if change.done:
        headline, brief = f"{subject} was {_DEEDS[deed]} by {by}.", outlook.brief
    elif earlier:
        who = "you" if earlier.actor == by else actor_name(earlier.actor)
        brief = f"already {_DEEDS[Kind(earlier.kind)]} by {who}"
        headline = f"{subject} was {brief}."
    else:
        # A hold is both what was in the way and what the outlook says.
        obstacle = "" if change.obstacle in outlook.sentence else change.obstacle
        headline = f"{subject} was not {_DEEDS[deed]}. {obstacle}".strip()
        brief = f"not {_DEEDS[deed]}: {change.obstacle}"
    return Result(shown_id or message.id, message, change.done, headline, outlook, brief)


def _earlier_answers(messages: list[Message], deed: Kind) -> dict[UUID | None, Event]:
    """Find who had already answered the question, for each message on which it is no longer open."""
    question = _QUESTIONS.get(deed, Question((), {deed}))
    closed = [message.id for message in messages if message.state not in question.open_in]
    events = Event.objects.filter(message__in=closed, kind__in=question.answers).order_by("id")
    return {event.message_id: event for event in events}
