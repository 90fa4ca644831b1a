"""What waits for a person: held messages with their context, runaways, and the queues to review."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.utils import timezone

from ledger import ids
from ledger.core import store
from ledger.models import Agent, Message, Run, Tally
from ledger.reports import threads
from ledger.reports.prices import Prices
from ledger.sending import guards, history, limits
from ledger.sending.sequence import MOST_PER_RUN
from ledger.states import Hold, State

# With this many held, an agent would bury everyone else's messages.
CROWD = 100
TURNS_SHOWN = 3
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
    if not messages:
        return []
    now = timezone.now()
    subjects: list[dict[str, Any]] = [{"run_id": run_id} for run_id in {message.run_id for message in messages}]
    forms = {message.id: ids.forms(message.channel, message.recipient) for message in messages}
    people = {(to, message.sandbox) for message in messages for to in forms[message.id]}
    subjects += [{"recipient": to, "sandbox": sandbox} for to, sandbox in people]
    earlier, prices = _newest_admitted(subjects), Prices()
    replies = threads.latest_replies({to for to, _ in people}, TURNS_SHOWN)
    tallies = Tally.objects.in_bulk({message.agent_id for message in messages})
    crowded = [message for message in messages if Hold.RECIPIENT_LIMIT in (message.holds or ())]
    recent = (
        history.read(store.connect(), {to for message in crowded for to in forms[message.id]}, now) if crowded else []
    )
    predecessors = Message.objects.in_bulk({message.predecessor_id for message in messages} - {None})

    def context(message: Message) -> Held:
        others = [other for other in earlier if other.id != message.id and other.sandbox == message.sandbox]
        to_them = [other for other in others if other.recipient in forms[message.id]]
        from_them = [r for r in replies if r.number in forms[message.id] and r.sandbox == message.sandbox]
        wanted = max(now, message.send_at or now)
        at_the_same_time = [other for other in recent if other.recipient in forms[message.id] and other != message]
        in_the_hour = history.busiest_hour(message, history.Span(wanted, wanted), at_the_same_time, now)
        usage = limits.usage(message.agent, tallies[message.agent_id], wanted.date())
        return Held(
            message,
            _holds_now(message),
            prices.estimate(message),
            predecessors.get(message.predecessor_id),
            threads.merge(to_them, from_them, TURNS_SHOWN),
            [other for other in others if other.run_id == message.run_id][:TURNS_SHOWN],
            usage if {Hold.DAILY_LIMIT, Hold.SPEND_LIMIT}.intersection(message.holds or ()) else None,
            in_the_hour if message in crowded else None,
        )

    return [context(message) for message in messages]


def _holds_now(message: Message) -> list[str]:
    """Add the budget to its holds if its run has spent that since, because an approval lifts only what was shown."""
    holds: list[str] = message.holds or []
    if Hold.BUDGET not in holds and guards.over_budget(message, message.run):
        return [Hold.BUDGET.value, *holds]
    return holds


def _newest_admitted(subjects: list[dict[str, Any]]) -> list[Message]:
    """Return the newest few admitted messages of each subject, in one statement."""
    admitted = Message.objects.filter(admitted_at__lte=timezone.now()).order_by("-admitted_at")
    first, *rest = (
        Message.objects.filter(id__in=admitted.filter(**subject).values("id")[:TURNS_SHOWN]).values("id")
        for subject in subjects
    )
    return list(admitted.filter(id__in=first.union(*rest, all=True)))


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
