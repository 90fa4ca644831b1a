"""Long texts at a provider that gives each part its own id, receipt and price."""

from dataclasses import replace

from ledger import ids
from ledger.core.book import Book
from ledger.models import Attempt, Message, Part
from ledger.providers import registry
from ledger.providers.base import PARTIAL
from ledger.providers.reads import Delivery, ReadsReceipts, Receipt


def has_id_per_part(attempt: Attempt) -> bool:
    provider = registry.get(attempt.provider)
    return isinstance(provider, ReadsReceipts) and provider.id_per_part


def expected(message: Message, attempt: Attempt) -> int:
    """Count the parts that make the whole text: as the provider's answer says, or failing that by our own count."""
    if attempt.segments is None:
        return message.segments
    return attempt.segments + (attempt.error_code == PARTIAL)


def for_whole_text(book: Book, message: Message, attempt: Attempt, receipt: Receipt) -> Receipt:
    """Record one part's receipt, and return what is now known of the text."""
    if receipt.segments and receipt.segments >= expected(message, attempt):
        # It covers every part, under an id that need not be the first part's.
        return replace(receipt, message_id=attempt.provider_message_id or receipt.message_id)
    if expected(message, attempt) <= 1 and attempt.provider_message_id in ("", receipt.message_id):
        return receipt
    parts = _record(book, attempt, receipt)
    complete = len(parts) >= expected(message, attempt)
    prices = [part.cost_micros for part in parts if part.cost_micros is not None]
    whole = replace(
        receipt,
        message_id=attempt.provider_message_id or receipt.message_id,
        cost_micros=sum(prices) if complete and len(prices) == len(parts) else None,
    )
    delivered = complete and all(part.delivery == Delivery.DELIVERED for part in parts)
    if receipt.delivery == Delivery.DELIVERED and not delivered:
        return replace(whole, delivery=Delivery.PENDING, provider_state="")
    return whole


def _record(book: Book, attempt: Attempt, receipt: Receipt) -> list[Part]:
    # The book does not load parts, and the answer or another receipt may have added some in this very one.
    book.write()
    parts = {part.provider_message_id: part for part in book.store.select(Part, "attempt_id", [attempt.id])}
    if attempt.provider_message_id and not parts:
        # It passed for a text of one part until now.
        first = parts[attempt.provider_message_id] = _new(attempt, attempt.provider_message_id)
        first.delivery = attempt.delivery
    part = parts.setdefault(receipt.message_id, _new(attempt, receipt.message_id))
    if moves_on(part.delivery, receipt.delivery):
        part.delivery = receipt.delivery.value
    if part.cost_micros is None:
        part.cost_micros = receipt.cost_micros
    book.save(*parts.values())
    book.write()
    return list(parts.values())


def _new(attempt: Attempt, provider_message_id: str) -> Part:
    return Part(id=ids.new_id(), attempt_id=attempt.id, provider_message_id=provider_message_id)


def moves_on(known: str, reported: Delivery) -> bool:
    """Say whether a report changes what is known. The first final word stands, unless a delivery disproves it."""
    return reported not in (Delivery.PENDING, known) and (not known or reported == Delivery.DELIVERED)
