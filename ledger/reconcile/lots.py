"""Reads a provider's attempts as lots of calls that a bill must treat alike."""

from collections.abc import Iterator
from datetime import datetime
from enum import Enum, auto
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.models import Case, Count, Max, Min, Q, QuerySet, When

from ledger import deadlines
from ledger.models import Attempt
from ledger.reconcile.windows import Window

Outcome = Attempt.Outcome

# Whatever a person has decided about these, only the provider knows.
NO_ANSWER = (Outcome.UNKNOWN, Outcome.PENDING)
UNANSWERED = Q(outcome__in=NO_ANSWER)
# What such a call means for the bill depends on the others under its key.
_ENTANGLED = UNANSWERED | Q(pinned=True) | Q(idempotent_replay=True)


class Kind(Enum):
    SENT = auto()
    CANCELLED = auto()
    # The provider denies knowing the id that it gave.
    DISOWNED = auto()
    UNKNOWN = auto()
    IN_FLIGHT = auto()
    # Refused because the provider's own vendor was down, which may have taken it first.
    VENDOR_DOWN = auto()
    REPLAY = auto()
    POSSIBLE_REPLAY = auto()
    REFUSED = auto()


class Lot(NamedTuple):
    kind: Kind
    # The provider saw each of its calls between these two.
    earliest: datetime
    latest: datetime
    price: int | None = None
    size: int = 1


def reached(provider: str) -> QuerySet[Attempt]:
    """The attempts that the provider can have seen. Sandbox traffic is under a provider of its own."""
    return Attempt.objects.filter(provider=provider, unreached=False).exclude(outcome=Outcome.SKIPPED)


def read(provider: str, windows: list[Window], billed_by: datetime, answered_at: datetime) -> Iterator[Lot]:
    since = min(window.earliest for window in windows) - deadlines.lease()
    attempts = reached(provider).filter(started_at__range=(since, answered_at))
    # In this order, a call that is answered between the two queries is counted twice and not lost.
    yield from _entangled(provider, attempts.filter(_ENTANGLED))
    yield from _plain(attempts.exclude(_ENTANGLED), windows, billed_by)


def _plain(attempts: QuerySet[Attempt], windows: list[Window], billed_by: datetime) -> Iterator[Lot]:
    """Nearly every attempt is one of these, so the database counts them, in zones that no edge crosses."""
    lease = deadlines.lease()
    edges = {edge for window in windows for edge in (window.earliest - lease, window.latest)}
    # A flag for each edge: given a zone's number instead, PostgreSQL expects a group for each row and sorts them.
    zone = {f"past_{index}": Q(started_at__gte=edge) for index, edge in enumerate(edges)}
    young = Q(finished_at__gt=billed_by) | Q(finished_at=None, started_at__gt=billed_by - lease)
    groups = attempts.values(
        "outcome",
        "cost_micros",
        cancelled=Q(delivery=Attempt.Delivery.CANCELLED),
        disowned=Q(missing_at__isnull=False),
        young=Case(When(young, then=True), default=False),
        **zone,
    ).annotate(size=Count("*"), first=Min("started_at"), last=Max("started_at"))
    for group in groups:
        kind = _kind(group["outcome"], cancelled=group["cancelled"], disowned=group["disowned"])
        latest = group["last"] + lease
        latest = max(latest, billed_by + lease) if group["young"] else min(latest, billed_by)
        yield Lot(kind, group["first"], latest, group["cost_micros"], group["size"])


def _kind(outcome: str, *, cancelled: bool, disowned: bool) -> Kind:
    if outcome != Outcome.ACCEPTED:
        return Kind.REFUSED
    if disowned:
        return Kind.DISOWNED
    return Kind.CANCELLED if cancelled else Kind.SENT


def _entangled(provider: str, attempts: QuerySet[Attempt]) -> Iterator[Lot]:
    columns = ("started_at", "finished_at", "pinned", "idempotent_replay", "cost_micros", "delivery", "missing_at")
    rows = (
        reached(provider)
        .filter(message_id__in=attempts.values("message_id"))
        .order_by("message_id", "number")
        .values_list("message_id", "outcome", *columns, named=True)
    )
    for _, calls in groupby(rows.iterator(), attrgetter("message_id")):
        yield from _under_one_key(list(calls))


def _under_one_key(calls: list[Any]) -> Iterator[Lot]:
    """Leaves out the calls that `_plain` counts."""
    accepted = [call for call in calls if call.outcome == Outcome.ACCEPTED]
    doubtful = [c for c in calls if c.outcome in NO_ANSWER or (c.pinned and c.outcome != Outcome.ACCEPTED)]
    replays = [call for call in accepted if call.idempotent_replay]
    yield from (_alone(Kind.REPLAY, call) for call in replays)
    if replays and replays == accepted:
        yield _replayed_send(replays[0], doubtful)
        # One of these made the send, and any other may have been replayed as well.
        yield from (_alone(Kind.POSSIBLE_REPLAY, call) for call in doubtful[1:])
        return
    last_refusal = None if accepted else next((call for call in reversed(doubtful) if call.pinned), None)
    for call in doubtful:
        if not call.pinned:
            yield _alone(Kind.UNKNOWN if call.outcome == Outcome.UNKNOWN else Kind.IN_FLIGHT, call)
        else:
            # A key is good for one send. A second under it would be a duplicate, which must show as a gap.
            yield _alone(Kind.VENDOR_DOWN if call is last_refusal else Kind.REFUSED, call)


def _replayed_send(replay: Any, doubtful: list[Any]) -> Lot:
    """A replayed answer proves a send that an earlier call made, and is billed from that call's time."""
    kind = _kind(replay.outcome, cancelled=replay.delivery == Attempt.Delivery.CANCELLED, disowned=replay.missing_at)
    makers = doubtful or [replay]
    latest = min(makers[-1].started_at + deadlines.lease(), _end(replay))
    return Lot(kind, makers[0].started_at, latest, replay.cost_micros)


def _alone(kind: Kind, call: Any) -> Lot:
    return Lot(kind, call.started_at, _end(call))


def _end(call: Any) -> datetime:
    ended_at: datetime = call.finished_at or call.started_at + deadlines.lease()
    return ended_at
