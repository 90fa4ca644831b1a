"""What else reaches a person at about the same time as a message, from any agent."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from ledger.core import words
from ledger.core.store import Store
from ledger.models import Message
from ledger.states import NOT_SENT, ON_ITS_WAY, Channel, Halt, State

RECIPIENT_WINDOW = timedelta(hours=1)
LOOK_ALIKE_WINDOW = timedelta(minutes=10)

_COLUMNS = (
    *("id", "agent_id", "run_id", "step_id", "channel", "recipient", "sandbox", "urgent", "state", "halt"),
    *("created_at", "changed_at", "admitted_at", "send_at", "due_at", "left_at"),
    *("fingerprint", "title", "text", "redacted_at", "sensitive", "last_repeat_at"),
)
_DID_NOT_ARRIVE = NOT_SENT | {State.HELD, State.DEAD, State.UNDELIVERED}


class Span(NamedTuple):
    """When a message leaves. It is a range for one that waits, as for quiet hours to end."""

    earliest: datetime
    latest: datetime

    def nearest(self, moment: datetime) -> datetime:
        return min(max(moment, self.earliest), self.latest)


def read(store: Store, recipients: Collection[str], now: datetime) -> list[Message]:
    """Read the admitted messages to these recipients that left within the hour, or are still to leave."""
    since = store.moment(now - RECIPIENT_WINDOW)
    return store.select_where(Message, _COLUMNS, _where(store.among("text")), [store.pack(recipients), since, since])


def _where(among: str) -> str:
    # Nothing leaves after its expiry, so that bounds the search however long ago a message was admitted. The idle
    # operator keeps the planner off the state's index, which matches far more rows.
    return f"""recipient {among} AND expires_at > %s
        AND (coalesce(left_at, admitted_at) > %s OR state || '' IN ('{State.QUEUED}', '{State.SENDING}'))"""


def busiest_hour(message: Message, span: Span, others: list[Message], now: datetime) -> int:
    """Count the agent's other messages to this person, in the busiest 60 minutes that this one could fall in."""
    spans = [_span(other, now) for other in others if other.agent_id == message.agent_id and _counts(other)]
    return max(_most_around(moment, spans) for moment in span) if spans else 0


def _most_around(moment: datetime, spans: list[Span]) -> int:
    times = sorted(span.nearest(moment) for span in spans)
    starts = [moment, *(time for time in times if moment - RECIPIENT_WINDOW < time < moment)]
    return max(bisect_left(times, start + RECIPIENT_WINDOW) - bisect_left(times, start) for start in starts)


def _counts(message: Message) -> bool:
    """A message that failed still counts. One that is held, was replaced or is a cancelled booking does not."""
    if message.left_at or message.state in ON_ITS_WAY:
        return True
    withdrawn = message.state == State.HELD or message.send_at or message.halt == Halt.REPLACED
    return message.admitted_at is not None and not withdrawn


def look_alikes(message: Message, span: Span, others: list[Message], now: datetime) -> Iterator[Message]:
    """Find the messages in the same words that leave within ten minutes of this one."""
    for other in others:
        if other.state in _DID_NOT_ARRIVE or not _reach_the_same_device(message, other):
            continue
        if _is_a_further_page(message, other) or not words.are_alike(message, other):
            continue
        theirs = _span(other, now)
        if max(span.earliest, theirs.earliest) - min(span.latest, theirs.latest) < LOOK_ALIKE_WINDOW:
            yield other


def _reach_the_same_device(message: Message, other: Message) -> bool:
    """A handset is one for all live agents. A push's user id, and the sandbox, are each agent's own.

    So is a secret, which another agent could otherwise guess at until it was held.
    """
    if other.agent_id == message.agent_id:
        return True
    return message.channel == Channel.SMS and not message.sandbox and not other.sandbox and not other.sensitive


def _is_a_further_page(message: Message, other: Message) -> bool:
    """An urgent text that the host repeats as a new step of its run is meant to be repeated."""
    return message.urgent and other.run_id == message.run_id and other.step_id != message.step_id


def last_ahead(message: Message, others: list[Message]) -> Message | None:
    """Find the latest of the agent's texts to this handset that must reach the provider before this one."""
    place = place_in_line(message)
    ahead = [
        other
        for other in others
        if other.agent_id == message.agent_id
        and _had_its_answer(other, message)
        and (other.urgent or not message.urgent)
        and place_in_line(other) < place
    ]
    return max(ahead, key=place_in_line, default=None)


def place_in_line(message: Message) -> tuple[datetime, int]:
    return message.admitted_at or message.created_at, message.id.int


def _had_its_answer(earlier: Message, later: Message) -> bool:
    """Say whether the earlier is on its way, and its caller had been told so when the later was asked for.

    A first call that is still in flight has not been answered, unless a repeat of it was.
    """
    if earlier.state != State.SENDING:
        return earlier.state == State.QUEUED
    return earlier.changed_at > earlier.created_at or (earlier.last_repeat_at or later.created_at) < later.created_at


def _span(message: Message, now: datetime) -> Span:
    if message.state in ON_ITS_WAY:
        earliest = max(now, message.send_at or now)
        return Span(earliest, max(earliest, message.due_at or now))
    moment = message.left_at or message.admitted_at or message.created_at
    return Span(moment, moment)
