"""What a waiter can wait for, and which of those things a stretch of the feed mentions."""

from collections.abc import Collection
from itertools import batched, chain
from uuid import UUID

from django.db.models import BooleanField
from django.db.models.expressions import RawSQL

from ledger.models import FeedEntry, Tally

type Topic = tuple[str, UUID | None]

ANYTHING: Topic = ("anything", None)
# SQLite refuses a condition that is nested 1,000 deep.
_AGENTS_PER_QUERY = 500
_AFTER = "(ledger_feedentry.agent_id = %s AND ledger_feedentry.sequence > %s)"


def message(message_id: UUID) -> Topic:
    return ("message", message_id)


def replies(run_id: UUID | None = None) -> Topic:
    """Name the replies in one run, or all of an agent's."""
    return ("replies", run_id)


def positions(agent_ids: Collection[int]) -> dict[int, int]:
    """Return the sequence number of each agent's latest entry."""
    return dict(Tally.objects.filter(pk__in=agent_ids).values_list("pk", "last_entry"))


def news_after(starts: dict[int, int]) -> dict[tuple[int, Topic], int]:
    """Read each agent's entries after its start. Return the latest sequence number for each agent and topic."""
    news: dict[tuple[int, Topic], int] = {}
    for some in batched(starts.items(), _AGENTS_PER_QUERY, strict=False):
        # Q objects for a hundred agents would take longer to build than the query takes to run.
        unread = RawSQL(" OR ".join([_AFTER] * len(some)), list(chain.from_iterable(some)), BooleanField())
        rows = FeedEntry.objects.filter(unread).values_list(
            "agent_id", "sequence", "message_id", "reply_id", "reply__message__run_id"
        )
        for agent_id, sequence, message_id, reply_id, run_id in rows:
            for topic in (replies(), replies(run_id)) if reply_id else (message(message_id),):
                news[agent_id, topic] = max(sequence, news.get((agent_id, topic), 0))
    return news
