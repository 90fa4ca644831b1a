"""Which polls to make, when more are due than a turn has time for."""

from uuid import UUID

from django.db.models import Case, QuerySet, When

from ledger.models import Attempt
from ledger.states import State

# The choice is among so many of the latest to fall due, so that its cost does not grow with the backlog.
MOST_CONSIDERED = 100_000
# While texts leave faster than they can be polled, this many hold enough first polls, and cost far less to sort.
FIRST_CONSIDERED = 4000

_UNKNOWN, _FIRST, _LATER = range(3)
_TIER = Case(
    When(outcome=Attempt.Outcome.UNKNOWN, then=_UNKNOWN), When(polls=0, delivery="", then=_FIRST), default=_LATER
)


def most_pressing(due: QuerySet[Attempt], most: int) -> list[UUID]:
    """Choose unknowns, then first polls, then the latest to fall due, so that a backlog gets what is left."""
    # Found through their messages, which are few, however long ago they fell due.
    unknowns = due.filter(outcome=Attempt.Outcome.UNKNOWN, message__state=State.UNKNOWN)
    tiers = _best(due, most, among=FIRST_CONSIDERED)
    if _LATER in tiers.values() and len(tiers) == most:
        tiers = _best(due, most, among=MOST_CONSIDERED)
    return list(dict.fromkeys([*unknowns.values_list("id", flat=True)[:most], *tiers]))[:most]


def _best(due: QuerySet[Attempt], most: int, *, among: int) -> dict[UUID, int]:
    """Return the most pressing of the latest to fall due, in order, each with its tier."""
    earliest = due.order_by("-poll_at").values_list("poll_at", flat=True)[among - 1 :].first()
    latest = due.filter(poll_at__gte=earliest) if earliest else due
    return dict(latest.annotate(tier=_TIER).order_by("tier", "-poll_at").values_list("id", "tier")[:most])
