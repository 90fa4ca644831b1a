"""What waits for a person: held messages with their context, runaways, and the queues to review."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet, prefetch_related_objects
from django.utils import timezone

from ledger import ids
from ledger.core import store
from ledger.models import Agent, Message, Run, Tally
from ledger.reports import threads
from ledger.reports.prices import Prices
from ledger.sending import guards, history, limits, successors
from ledger.sending.sequence import MOST_PER_RUN
from ledger.states import Hold, State

# With this many held, an agent would bury everyone else's messages.
CROWD = 100
TURNS_SHOWN = 3
# The index on the recipient is in order of expiry, so a thread is chosen among this many that expire last.
LOOK_BACK = 300
MOST_GROUPED = 2000


class Held(NamedTuple):
    message: Message
    holds: list[str]
    estimate: tuple[int, str] | None
    # The message that this one would follow or replace.
    predecessor: Message | None
    # The latest messages that were let through to this person, and their replies.
    thread: list[threads.Turn]
    in_run: list[Message]
    # Each is given only where a limit on it holds the message.
    usage: limits.Usage | None
    texts_in_the_hour: int | None

    @property
    def consent_in_doubt(self) -> bool:
        """Whether it waits on a possible opt-out, which no approval can lift."""
        return Hold.POSSIBLE_OPT_OUT in self.holds


class Cause(NamedTuple):
    code: str
    # Of the newest message with this code.
    provider: str
    example: str
    messages: int


class Queue(NamedTuple):
    messages: int
    # Whether there are older ones than those counted.
    more: bool
    causes: list[Cause]


def held() -> QuerySet[Message]:
    """Return the held messages: urgent ones first, then those that expire soonest."""
    messages = Message.objects.filter(state=State.HELD).select_related("agent", "run")
    return messages.order_by("-urgent", "expires_at", "id")


def behind(messages: QuerySet[Message], last: Message) -> QuerySet[Message]:
    """Keep the messages that come after `last` in the order of `held`."""
    later = Q(expires_at__gt=last.expires_at) | Q(expires_at=last.expires_at, id__gt=last.id)
    return messages.filter(later | Q(urgent=False) if last.urgent else later & Q(urgent=False))


def runaways(**conditions: Any) -> tuple[list[Tally], list[Run]]:
    """Return the agents with a crowd of held messages, and other agents' runs that have reached their bound."""
    crowded = Tally.objects.filter(held__gte=CROWD, agent__in=Agent.objects.filter(**conditions))
    agents = list(crowded.select_related("agent").order_by("-held"))
    holding = held().filter(**conditions).exclude(agent__in=[tally.agent_id for tally in agents]).values("run")
    runs = Run.objects.filter(Q(held__gte=MOST_PER_RUN) | Q(overflow__gt=0), id__in=holding)
    return agents, list(runs.select_related("agent").order_by("-overflow"))


def with_context(messages: Sequence[Message]) -> list[Held]:
    """Gather what each message's card shows, in a number of statements that does not grow with the messages."""
    if not messages:
        return []
    now, prices = timezone.now(), Prices()
    forms = {message.id: ids.forms(message.channel, message.recipient) for message in messages}
    recipients = {to for spellings in forms.values() for to in spellings}
    admitted = Message.objects.filter(admitted_at__lte=now)
    to_recipients = _latest_to(recipients, admitted)
    replies = threads.latest_replies(recipients, TURNS_SHOWN)
    of_runs = admitted.filter(run__in={message.run_id for message in messages})
    in_runs = threads.latest(of_runs, TURNS_SHOWN, by="admitted_at", each=["run"])
    prefetch_related_objects(messages, "predecessor__predecessor")
    tallies = Tally.objects.in_bulk({message.agent_id for message in messages})
    in_the_hour = _texts_in_the_hour([m for m in messages if Hold.RECIPIENT_LIMIT in (m.holds or ())], now)

    def context(message: Message) -> Held:
        theirs, sandbox = forms[message.id], message.sandbox
        to_them = [m for m in to_recipients if m.recipient in theirs and m.sandbox == sandbox and m != message]
        from_them = [reply for reply in replies if reply.number in theirs and reply.sandbox == sandbox]
        over_the_day = {Hold.DAILY_LIMIT, Hold.SPEND_LIMIT}.intersection(message.holds or ())
        day = max(now, message.send_at or now).date()
        return Held(
            message=message,
            holds=_holds_now(message),
            estimate=prices.estimate(message),
            predecessor=successors.earlier_wording(message) or message.predecessor,
            thread=threads.merge(to_them, from_them, TURNS_SHOWN),
            in_run=[other for other in in_runs if other.run_id == message.run_id and other != message],
            usage=limits.usage(message.agent, tallies[message.agent_id], day) if over_the_day else None,
            texts_in_the_hour=in_the_hour.get(message.id),
        )

    return [context(message) for message in messages]


def _texts_in_the_hour(messages: list[Message], now: datetime) -> dict[UUID, int]:
    """Count each message's neighbours as the recipient limit does."""
    forms = {message.id: ids.forms(message.channel, message.recipient) for message in messages}
    recipients = {to for spellings in forms.values() for to in spellings}
    recent = history.read(store.connect(), recipients, now) if recipients else []
    counts = {}
    for message in messages:
        wanted = max(now, message.send_at or now)
        others = [other for other in recent if other.recipient in forms[message.id] and other.id != message.id]
        counts[message.id] = history.busiest_hour(message, history.Span(wanted, wanted), others, now)
    return counts


def _holds_now(message: Message) -> list[str]:
    """Add the budget to its holds if its run has spent that since, because an approval lifts only what was shown."""
    holds: list[str] = message.holds or []
    if Hold.BUDGET not in holds and guards.over_budget(message, message.run):
        return [Hold.BUDGET.value, *holds]
    return holds


def _latest_to(recipients: set[str], admitted: QuerySet[Message]) -> list[Message]:
    """Return the latest few admitted messages to each recipient, without sorting all that a busy one ever had."""
    by_expiry = Message.objects.order_by("-expires_at").values("id")
    first, *rest = (
        Message.objects.filter(id__in=by_expiry.filter(recipient=to)[:LOOK_BACK]).values("id") for to in recipients
    )
    candidates = admitted.filter(id__in=first.union(*rest, all=True))
    return threads.latest(candidates, TURNS_SHOWN, by="admitted_at", each=["recipient", "sandbox"])


def to_review(state: State, **conditions: Any) -> QuerySet[Message]:
    return Message.objects.filter(state=state, reviewed_at=None, **conditions)


def queue(state: State, **conditions: Any) -> Queue:
    rows = to_review(state, **conditions).order_by("-changed_at")
    newest = list(rows.values_list("code", "provider", "detail")[: MOST_GROUPED + 1])
    counted = newest[:MOST_GROUPED]
    examples = {code: (provider, detail) for code, provider, detail in reversed(newest)}
    sizes = Counter(code for code, *_ in counted)
    causes = [Cause(code, *examples[code], size) for code, size in sizes.most_common()]
    return Queue(len(counted), len(newest) > MOST_GROUPED, causes)
