"""Receipts that a provider posts to us."""

from collections.abc import Iterable

from django.db import connection

from ledger import store
from ledger.book import Book
from ledger.content import storable
from ledger.group_commit import commit
from ledger.models import Attempt, Message
from ledger.providers.reads import Receipt
from ledger.receipts import provider_ids
from ledger.receipts.apply import apply_receipt, attempt_in


def receive(provider: str, receipt: Receipt) -> None:
    """One about a message that is not in the ledger is dropped: reconciliation reports those."""
    attempt = next((found for found in _subjects(receipt) if found.provider == provider), None)
    if attempt is None:
        return
    [message] = store.connect().select(Message, "id", [attempt.message_id])
    # The wait for the commit must not hold a pooled connection.
    connection.close_if_unusable_or_obsolete()
    commit(message.agent_id, _apply_all, [(attempt, receipt)])


def _subjects(receipt: Receipt) -> Iterable[Attempt]:
    if receipt.attempt_id:
        return store.connect().select(Attempt, "id", [receipt.attempt_id])
    provider_id = storable(receipt.message_id, 255)
    return provider_ids.attempts([provider_id]) or Attempt.objects.filter(parts__provider_message_id=provider_id)


def _apply_all(book: Book, news: list[tuple[Attempt, Receipt]]) -> list[None]:
    messages = {message.id: message for message in book.messages([subject.message_id for subject, _ in news])}
    for subject, receipt in news:
        message = messages[subject.message_id]
        apply_receipt(book, message, attempt_in(book, message, subject.id), receipt)
    return [None] * len(news)
