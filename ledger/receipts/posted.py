"""Receipts that a provider posts to us."""

from typing import NamedTuple
from uuid import UUID

from django.db import connection
from django.db.models import QuerySet

from ledger.book import Book
from ledger.content import storable
from ledger.group_commit import commit
from ledger.models import Attempt, Part
from ledger.providers.reads import Receipt
from ledger.receipts import provider_ids
from ledger.receipts.apply import apply_receipt, attempt_in


class Subject(NamedTuple):
    provider: str
    agent_id: int
    message_id: UUID
    attempt_id: UUID


def receive(provider: str, receipt: Receipt) -> None:
    """One about a message that is not in the ledger is dropped: reconciliation reports those."""
    subject = next((found for found in _subjects(receipt) if found.provider == provider), None)
    # The wait for the commit must not hold a pooled connection.
    connection.close_if_unusable_or_obsolete()
    if subject:
        commit(subject.agent_id, _apply_all, [(subject, receipt)])


def _subjects(receipt: Receipt) -> list[Subject]:
    if receipt.attempt_id:
        return _of(Attempt.objects.filter(id=receipt.attempt_id))
    provider_id = storable(receipt.message_id, 255)
    owners = Part.objects.filter(provider_message_id=provider_id).values("attempt_id")
    return _of(provider_ids.attempts([provider_id])) or _of(Attempt.objects.filter(id__in=owners))


def _of(attempts: QuerySet[Attempt]) -> list[Subject]:
    return [Subject(*row) for row in attempts.values_list("provider", "message__agent_id", "message_id", "id")]


def _apply_all(book: Book, news: list[tuple[Subject, Receipt]]) -> list[None]:
    messages = {message.id: message for message in book.messages([subject.message_id for subject, _ in news])}
    for subject, receipt in news:
        message = messages[subject.message_id]
        apply_receipt(book, message, attempt_in(book, message, subject.attempt_id), receipt)
    return [None] * len(news)
