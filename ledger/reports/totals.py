"""Recounts each day on which any of an agent's messages has changed. Books mark those days on its Tally."""

import secrets
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

from django.db.models import Count, F, Q, Sum

from ledger import ids
from ledger.core.book import open_book
from ledger.jobs import cluster_state
from ledger.models import DailyTotal, Message, Tally
from ledger.states import State

MOST_PURPOSES = 50
SECONDS_PER_RUN = 20
STALE = 0
_KINDS = ("sandbox", "channel", "purpose", "state", "currency")
_APPROVED = Q(admitted_at__isnull=False) & ~Q(decided_by="")
# Only a hold lets a message that was never admitted end in these states. One that was edited counts as its successor.
_STOPPED_WHILE_HELD = Q(state__in=[State.DENIED, State.EXPIRED, State.CANCELLED], admitted_at=None, successor=None)
_SUMS = {
    "messages": Count("*"),
    "segments": Sum("segments"),
    "repeats": Sum("repeats"),
    "priced": Count("cost_micros"),
    "cost_micros": Sum("cost_micros", default=0),
    "repeats_micros": Sum(F("repeats") * F("cost_micros"), default=0),
    "held": Count("id", filter=Q(state=State.HELD) | _APPROVED | _STOPPED_WHILE_HELD),
    "stopped_segments": Sum("segments", filter=_STOPPED_WHILE_HELD, default=0),
}


def refresh() -> None:
    deadline = time.monotonic() + SECONDS_PER_RUN
    marked = [(day, agent) for agent, days in Tally.objects.values_list("agent_id", "stale_days") for day in days]
    # Shuffled, so that a day that is always busy cannot keep the others waiting for ever.
    secrets.SystemRandom().shuffle(marked)
    for day, agent_id in marked:
        if time.monotonic() > deadline or cluster_state.stopping.value:
            return
        token = _claim(agent_id, day)
        _store(agent_id, day, token, _count(agent_id, _midnight(day)))


def _midnight(day: str) -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(days=int(day))


def _claim(agent_id: int, day: str) -> int:
    """Mark a day as being counted, and return the mark.

    It stays until the count is stored, so a crash loses nothing. A later change overwrites it.
    """
    token = 1 + secrets.randbits(48)
    with open_book(agent_id) as book:
        book.tally.stale_days[day] = token
        book.save(book.tally)
    return token


def _count(agent_id: int, midnight: datetime) -> list[DailyTotal]:
    """Count one agent's day. This runs outside a book, because sends wait on its lock."""
    first, beyond = ids.first_at(midnight), ids.first_at(midnight + timedelta(days=1))
    messages = Message.objects.filter(agent_id=agent_id, id__gte=first, id__lt=beyond)
    groups = list(messages.values(*_KINDS).annotate(**{f"all_{name}": total for name, total in _SUMS.items()}))
    sizes: Counter[str] = Counter()
    for group in groups:
        sizes[group["purpose"]] += group["all_messages"]
    named = {purpose for purpose, _ in sizes.most_common(MOST_PURPOSES)}
    merged: dict[tuple[object, ...], Counter[str]] = defaultdict(Counter)
    for group in groups:
        group["purpose"] = group["purpose"] if group["purpose"] in named else ""
        merged[tuple(group[kind] for kind in _KINDS)].update({name: group[f"all_{name}"] for name in _SUMS})
    return [
        DailyTotal(day=midnight.date(), agent_id=agent_id, **dict(zip(_KINDS, kinds, strict=True)), **sums)
        for kinds, sums in merged.items()
    ]


def _store(agent_id: int, day: str, token: int, totals: list[DailyTotal]) -> None:
    with open_book(agent_id) as book:
        mark = book.tally.stale_days.get(day)
        if mark not in (token, STALE):
            # Another run has claimed the day since, and has the newer count.
            return
        DailyTotal.objects.filter(agent_id=agent_id, day=_midnight(day).date()).delete()
        DailyTotal.objects.bulk_create(totals)
        if mark == token:
            del book.tally.stale_days[day]
            book.save(book.tally)
