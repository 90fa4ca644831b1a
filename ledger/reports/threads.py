"""A person's conversation: our messages to them and their replies, in the order of time."""

from collections.abc import Collection, Iterable
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from django.db.models import F, Model, QuerySet, Window
from django.db.models.functions import RowNumber

from ledger.models import Message, Reply


class Turn(NamedTuple):
    """One message or one reply."""

    at: datetime
    message: Message | None = None
    reply: Reply | None = None


def merge(messages: Iterable[Message], replies: Iterable[Reply], most: int) -> list[Turn]:
    """Return the latest turns, oldest first. A message takes its place by when it left, if it has."""
    turns = [Turn(message.left_at or message.created_at, message=message) for message in messages]
    turns += [Turn(reply.received_at, reply=reply) for reply in replies]
    return sorted(turns, key=attrgetter("at"))[-most:]


def latest_replies(numbers: Collection[str], most: int) -> list[Reply]:
    """Return the latest few replies from each number, both live and in the sandbox."""
    return latest(Reply.objects.filter(number__in=numbers), most, by="received_at", each=["number", "sandbox"])


def latest[Row: Model](rows: QuerySet[Row], most: int, *, by: str, each: list[str]) -> list[Row]:
    """Return the latest few rows of each group, latest first."""
    place = Window(RowNumber(), partition_by=each, order_by=F(by).desc())
    # Only the keys are ranked, since whole rows are slow to sort.
    keys = rows.alias(place=place).filter(place__lte=most).values("pk")
    return list(rows.model._default_manager.filter(pk__in=keys).order_by(f"-{by}"))
