"""Receipts that a provider posts to us."""

from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from ledger.core.book import Book
from ledger.core.content import storable
from ledger.core.group_commit import commit
from ledger.core.pool import release_connection
from ledger.models import Attempt
from ledger.providers.reads import Receipt
from ledger.receipts import provider_ids
from ledger.receipts.apply import apply_receipt, attempt_in


class Subject(NamedTuple):
    provider: str
    agent_id: int
    message_id: UUID
    attempt_id: UUID


def receive(provider: str, receipt: Receipt) -> None:
    """Apply a posted receipt. One about a message that is not in the ledger is dropped, for reconciliation to find."""
    subject = next((found for found in _subjects(receipt) if found.provider == provider), None)
    release_connection()
    if subject:
        commit(subject.agent_id, _apply_all, [(subject, receipt)])


def _subjects(receipt: Receipt) -> list[Subject]:
    if receipt.attempt_id:
        return _described(Attempt.objects.filter(id=receipt.attempt_id))
    provider_id = storable(receipt.message_id, 255)
    whole = _described(provider_ids.attempts([provider_id]))
    return whole or _described(Attempt.objects.filter(parts__provider_message_id=provider_id))


def _described(attempts: QuerySet[Attempt]) -> list[Subject]:
    return [Subject(*row) for row in attempts.values_list("provider", "message__agent_id", "message_id", "id")]


def _apply_all(news: list[tuple[Book, tuple[Subject, Receipt]]]) -> list[None]:
    found = news[0][0].transaction.messages([subject.message_id for _, (subject, _) in news])
    messages = {message.id: message for message in found}
    for book, (subject, receipt) in news:
        message = messages[subject.message_id]
        attempt = attempt_in(book, message, subject.attempt_id)
        if attempt.webhook_at is None:
            attempt.webhook_at = book.now
            book.save(attempt)
        apply_receipt(book, message, attempt, receipt)
    return [None] * len(news)
