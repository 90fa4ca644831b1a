"""Reads a provider's attempts as groups of calls that a bill of totals must treat alike."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.models import Case, Count, F, Max, Min, Q, QuerySet, Value, When

from ledger import deadlines
from ledger.models import Attempt
from ledger.reconcile.prices import Price, PriceGuide
from ledger.reconcile.windows import Window

Outcome = Attempt.Outcome

# Whatever a person has decided about these, only the provider knows.
NO_ANSWER = (Outcome.UNKNOWN, Outcome.PENDING)
UNANSWERED = Q(outcome__in=NO_ANSWER)
# What such a call means for the bill depends on the others under its key.
_IN_DOUBT = UNANSWERED | Q(pinned=True) | Q(idempotent_replay=True)
_FROM_MESSAGE = {"recipient": F("message__recipient"), "length": F("message__segments")}


class CallKind(StrEnum):
    """What a call is to the bill. Each value is worded to follow a count in a report."""

    SENT = "sent"
    CANCELLED = "cancelled after acceptance"
    UNKNOWN = "with an unknown outcome"
    IN_FLIGHT = "in flight"
    # The provider's own vendor may have taken it first.
    VENDOR_DOWN = "last refused with VENDOR_DOWN"
    REPLAY = "replayed"
    POSSIBLE_REPLAY = "perhaps replayed"


class CallGroup(NamedTuple):
    kind: CallKind
    # The provider saw each of its calls between these two.
    earliest: datetime
    latest: datetime
    price: Price
    size: int = 1


def reached(provider: str) -> QuerySet[Attempt]:
    """Return the attempts that the provider can have seen. Sandbox traffic is under a provider of its own."""
    return Attempt.objects.filter(provider=provider, unreached=False).exclude(outcome=Outcome.SKIPPED)


def read(provider: str, windows: list[Window], billed_by: datetime, answered_at: datetime) -> Iterator[CallGroup]:
    """Yield the calls that may be on the bill, other than as failures."""
    since = min(window.earliest for window in windows) - deadlines.lease()
    attempts = reached(provider).filter(started_at__range=(since, answered_at))
    guide = PriceGuide(attempts)
    # In this order, a call that is answered between the two queries is counted twice and not lost.
    doubted = reached(provider).filter(message_id__in=attempts.filter(_IN_DOUBT).values("message_id"))
    doubted = doubted.annotate(**_FROM_MESSAGE)
    for _, calls in groupby(doubted.order_by("message_id", "number").iterator(), attrgetter("message_id")):
        yield from _under_one_key(list(calls), guide)
    plain = attempts.filter(outcome=Outcome.ACCEPTED, idempotent_replay=False, missing_at=None)
    yield from _counted(plain, windows, billed_by, guide)


def _counted(
    sends: QuerySet[Attempt], windows: list[Window], billed_by: datetime, guide: PriceGuide
) -> Iterator[CallGroup]:
    """Have the database count the plain sends, which are nearly all, in groups that no window's edge divides."""
    lease = deadlines.lease()
    edges = {edge for window in windows for edge in (window.earliest - lease, window.latest)}
    # A flag for each edge: given a zone's number instead, PostgreSQL expects a group for each row and sorts them.
    zone = {f"past_{index}": Q(started_at__gte=edge) for index, edge in enumerate(edges)}
    young = Q(finished_at__gt=billed_by) | Q(finished_at=None, started_at__gt=billed_by - lease)
    flags = {"cancelled": Q(delivery=Attempt.Delivery.CANCELLED), "young": Case(When(young, then=True), default=False)}
    totals = {"size": Count("*"), "first": Min("started_at"), "last": Max("started_at")}
    # Only a send without a price needs its message. One statement reads both, so a price that comes meanwhile is safe.
    priced = sends.exclude(cost_micros=None).annotate(recipient=Value(""), length=Value(0))
    unpriced = sends.filter(cost_micros=None).annotate(**_FROM_MESSAGE)
    columns = ("cost_micros", "recipient", "length")
    first, second = (rows.values(*columns, **flags, **zone).annotate(**totals) for rows in (priced, unpriced))
    for group in first.union(second, all=True):
        latest = group["last"] + lease
        latest = max(latest, billed_by + lease) if group["young"] else min(latest, billed_by)
        price = guide.price(group["cost_micros"], group["recipient"], group["length"])
        yield CallGroup(
            CallKind.CANCELLED if group["cancelled"] else CallKind.SENT, group["first"], latest, price, group["size"]
        )


def _under_one_key(calls: list[Any], guide: PriceGuide) -> Iterator[CallGroup]:
    """Yield one message's calls, without those that `_counted` has."""

    def group(kind: CallKind, call: Any) -> CallGroup:
        ended_at = call.finished_at or call.started_at + deadlines.lease()
        return CallGroup(kind, call.started_at, ended_at, guide.price(call.cost_micros, call.recipient, call.length))

    accepted = [call for call in calls if call.outcome == Outcome.ACCEPTED]
    replays = [call for call in accepted if call.idempotent_replay]
    doubtful = [call for call in calls if call.outcome in NO_ANSWER or call.pinned]
    yield from (group(CallKind.REPLAY, call) for call in replays)
    if replays and replays == accepted:
        # One of the doubtful calls made the send, which is billed from then. Any other may have been a replay too.
        cancelled = replays[0].delivery == Attempt.Delivery.CANCELLED
        send = group(CallKind.CANCELLED if cancelled else CallKind.SENT, replays[0])
        makers = doubtful or replays[:1]
        if not replays[0].missing_at:
            latest = min(makers[-1].started_at + deadlines.lease(), send.latest)
            yield send._replace(earliest=makers[0].started_at, latest=latest)
        yield from (group(CallKind.POSSIBLE_REPLAY, call) for call in doubtful[1:])
        return
    for call in doubtful:
        if not call.pinned:
            yield group(CallKind.UNKNOWN if call.outcome == Outcome.UNKNOWN else CallKind.IN_FLIGHT, call)
    # A key is good for one send. A second under it would be a duplicate, which must show as a gap.
    pinned = [call for call in doubtful if call.pinned]
    if pinned and not accepted:
        yield group(CallKind.VENDOR_DOWN, pinned[-1])
