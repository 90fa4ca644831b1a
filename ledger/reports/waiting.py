"""What waits for a person: held messages with their context, runaways, and the queues to review."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from ledger import ids
from ledger.models import Message, Run, Tally
from ledger.reports.prices import Prices
from ledger.sending import guards
from ledger.sending.admit import MOST_PER_RUN
from ledger.states import Hold, State

# With this many held, an agent would bury everyone else's messages.
CROWD = 100
EARLIER_SHOWN = 3
MOST_GROUPED = 2000


class Held(NamedTuple):
    message: Message
    holds: list[str]
    estimate: tuple[int, str] | None
    # The newest that were let through before it.
    to_recipient: list[Message]
    in_run: list[Message]


class Cause(NamedTuple):
    code: str
    example: str
    messages: int


class Queue(NamedTuple):
    messages: int
    # Whether there are older ones than those counted.
    more: bool
    causes: list[Cause]


def held() -> QuerySet[Message]:
    return Message.objects.filter(state=State.HELD).select_related("agent", "run").order_by("id")


def runaways() -> tuple[list[Tally], list[Run]]:
    """Agents with a crowd of held messages, and other agents' runs that have reached their bound."""
    agents = list(Tally.objects.filter(held__gte=CROWD).select_related("agent").order_by("-held"))
    holding = held().exclude(agent__in=[tally.agent_id for tally in agents]).values("run")
    runs = Run.objects.filter(Q(held__gte=MOST_PER_RUN) | Q(overflow__gt=0), id__in=holding)
    return agents, list(runs.select_related("agent").order_by("-overflow"))


def with_context(messages: Sequence[Message]) -> list[Held]:
    if not messages:
        return []
    subjects: list[dict[str, Any]] = [{"run_id": run_id} for run_id in {message.run_id for message in messages}]
    forms = {message.id: ids.forms(message.channel, message.recipient) for message in messages}
    people = {(to, message.sandbox) for message in messages for to in forms[message.id]}
    subjects += [{"recipient": to, "sandbox": sandbox} for to, sandbox in people]
    earlier, prices = _newest_admitted(subjects), Prices()

    def context(message: Message) -> Held:
        others = [other for other in earlier if other.id != message.id and other.sandbox == message.sandbox]
        same_person = [other for other in others if other.recipient in forms[message.id]][:EARLIER_SHOWN]
        same_run = [other for other in others if other.run_id == message.run_id][:EARLIER_SHOWN]
        return Held(message, _holds_now(message), prices.estimate(message), same_person, same_run)

    return [context(message) for message in messages]


def _holds_now(message: Message) -> list[str]:
    """Its run may have spent the budget since it was held, and an approval lifts only what was shown."""
    holds: list[str] = message.holds or []
    if Hold.BUDGET not in holds and guards.over_budget(message, message.run):
        return [Hold.BUDGET.value, *holds]
    return holds


def _newest_admitted(subjects: list[dict[str, Any]]) -> list[Message]:
    """A few for each subject, in one statement."""
    admitted = Message.objects.filter(admitted_at__isnull=False).order_by("-admitted_at")
    first, *rest = (
        Message.objects.filter(id__in=admitted.filter(**subject).values("id")[:EARLIER_SHOWN]).values("id")
        for subject in subjects
    )
    return list(admitted.filter(id__in=first.union(*rest, all=True)))


def to_review(state: State) -> QuerySet[Message]:
    return Message.objects.filter(state=state, reviewed_at=None)


def queue(state: State) -> Queue:
    newest = list(to_review(state).order_by("-changed_at").values_list("code", "detail")[: MOST_GROUPED + 1])
    counted, examples = newest[:MOST_GROUPED], dict(reversed(newest))
    causes = [Cause(code, examples[code], size) for code, size in Counter(code for code, _ in counted).most_common()]
    return Queue(len(counted), len(newest) > MOST_GROUPED, causes)
