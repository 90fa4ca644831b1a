"""Receipts that a provider posts to us."""

from typing import NamedTuple
from uuid import UUID

from django.db import connection

from ledger.book import Book
from ledger.content import storable
from ledger.group_commit import commit
from ledger.models import Attempt, Part
from ledger.providers.reads import Receipt
from ledger.receipts.apply import apply_receipt, attempt_in


class Subject(NamedTuple):
    provider: str
    agent_id: int
    message_id: UUID
    attempt_id: UUID


_SUBJECTS = Attempt.objects.values_list("provider", "message__agent_id", "message_id", "id")


def receive(provider: str, receipt: Receipt) -> None:
    """One about a message that is not in the ledger is dropped: reconciliation reports those."""
    subject = next((found for found in _subjects(receipt) if found.provider == provider), None)
    # The wait for the commit must not hold a pooled connection.
    connection.close_if_unusable_or_obsolete()
    if subject:
        commit(subject.agent_id, _apply_all, [(subject, receipt)])


def _subjects(receipt: Receipt) -> list[Subject]:
    if receipt.attempt_id:
        return [Subject(*row) for row in _SUBJECTS.filter(id=receipt.attempt_id)]
    provider_id = storable(receipt.message_id, 255)
    # The second condition is the partial index's own, without which SQLite would not use it.
    whole = _SUBJECTS.filter(provider_message_id=provider_id, provider_message_id__gt="")
    owners = Part.objects.filter(provider_message_id=provider_id).values("attempt_id")
    return [Subject(*row) for row in whole or _SUBJECTS.filter(id__in=owners)]


def _apply_all(book: Book, news: list[tuple[Subject, Receipt]]) -> list[None]:
    messages = {message.id: message for message in book.messages([subject.message_id for subject, _ in news])}
    for subject, receipt in news:
        message = messages[subject.message_id]
        apply_receipt(book, message, attempt_in(book, message, subject.attempt_id), receipt)
    return [None] * len(news)
