"""Applies a provider's receipt, whether it was polled or posted, and however often or late it comes."""

from dataclasses import replace
from operator import attrgetter
from uuid import UUID

from ledger.core import progress
from ledger.core.book import Book
from ledger.core.content import if_a_code, storable
from ledger.models import Attempt, Event, Message
from ledger.providers import reasons
from ledger.providers.base import PARTIAL, Outcome
from ledger.providers.reads import Delivery, Receipt
from ledger.receipts import parts, schedule
from ledger.recipients import conversations, opt_outs
from ledger.sending.settle import LARGEST_COST, MOST_SEGMENTS
from ledger.states import Halt
from ledger.values import phones

# The providers' words for a text that is on its way, in the order that it passes them.
ON_ITS_WAY = ("scheduled", "accepted", "queued", "buffered", "sending", "sent")
FINDINGS = {
    "missing": "The provider says that it has no message with the id that it gave this one.",
    "suppressed": "The provider's suppression list has this recipient, who is now opted out here too.",
    "second_id": "The provider reported a second message for this one call, so it may have gone out twice.",
}

_MAY_HAVE_BEEN_TAKEN = (Outcome.ACCEPTED, Outcome.PENDING, Outcome.UNKNOWN)
_standing = attrgetter("outcome", "delivery", "provider_state", "error_code")
_figures = attrgetter("cost_micros", "segments", "missing_at")


def apply_receipt(book: Book, message: Message, attempt: Attempt, receipt: Receipt) -> None:
    """Apply a receipt that the caller knows to come from the attempt's provider, and to be about this attempt."""
    receipt = _fit_to_keep(receipt, message)
    if attempt.outcome not in _MAY_HAVE_BEEN_TAKEN and receipt.delivery in (Delivery.UNDELIVERED, Delivery.CANCELLED):
        # It agrees with the refusal, and must not end a message that is being tried again.
        if receipt.opted_out:
            suppress(book, message, attempt)
        return
    if parts.has_id_per_part(attempt):
        receipt = parts.for_whole_text(book, message, attempt, receipt)
    if attempt.provider_message_id not in ("", receipt.message_id):
        note_finding(book, message, attempt, "second_id")
        return
    standing, figures = _standing(attempt), _figures(attempt)
    _accept(attempt, receipt)
    _advance(book, message, attempt, receipt)
    _price(attempt, receipt)
    if (standing, figures) != (_standing(attempt), _figures(attempt)):
        attempt.poll_at = schedule.after_news(attempt, book.now)
        book.save(attempt)
        progress.conclude(book, message)
    if standing != _standing(attempt):
        _note(book, message, attempt, receipt)


def attempt_in(book: Book, message: Message, attempt_id: UUID) -> Attempt:
    return next(attempt for attempt in book.attempts(message) if attempt.id == attempt_id)


def suppress(book: Book, message: Message, attempt: Attempt) -> None:
    """Record the opt-out that the attempt's provider has reported, and tell the agents if it is new."""
    number = message.recipient
    if number and opt_outs.add_from_provider(number, attempt.provider, sandbox=message.sandbox, sender=attempt.sender):
        conversations.announce_opt_out_in(book, message)


def note_finding(book: Book, message: Message, attempt: Attempt, finding: str) -> None:
    book.write()
    earlier = Event.objects.filter(message_id=message.id).values_list("data", flat=True)
    data = {"attempt": attempt.number, "finding": finding, "summary": FINDINGS[finding]}
    if data not in earlier:
        book.note(Event.Kind.FINDING, message, by=Event.BY_SMSGUARD, note="", **data)


def _fit_to_keep(receipt: Receipt, message: Message) -> Receipt:
    def word(said: str) -> str:
        kept = phones.scrub(storable(said, 100))
        return if_a_code(kept) if message.redacted_at or message.sensitive else kept

    return replace(
        receipt,
        message_id=storable(receipt.message_id, 255),
        provider_state=word(receipt.provider_state),
        error_code=word(receipt.error_code),
        currency=storable(receipt.currency, 3),
        cost_micros=receipt.cost_micros if (receipt.cost_micros or 0) <= LARGEST_COST else None,
        segments=receipt.segments if (receipt.segments or 0) <= MOST_SEGMENTS else None,
    )


def _accept(attempt: Attempt, receipt: Receipt) -> None:
    attempt.provider_message_id, attempt.missing_at = receipt.message_id, None
    if attempt.outcome != Outcome.ACCEPTED:
        # `finished_at` is left alone: while it is empty, the provider's answer still reaches the attempt and breaker.
        attempt.outcome, attempt.lease_until, attempt.retry_at = Outcome.ACCEPTED, None, None
        attempt.error_code = attempt.error_detail = ""
        attempt.unreached = False


def _advance(book: Book, message: Message, attempt: Attempt, receipt: Receipt) -> None:
    if parts.moves_on(attempt.delivery, receipt.delivery):
        attempt.delivery, attempt.provider_state = receipt.delivery.value, receipt.provider_state
        if attempt.error_code != PARTIAL:
            attempt.error_code = attempt.error_detail = ""
    elif not attempt.delivery and not _is_behind(receipt.provider_state, attempt.provider_state):
        attempt.provider_state = receipt.provider_state
    if attempt.delivery == receipt.delivery == Delivery.UNDELIVERED and not attempt.error_code:
        attempt.error_code = receipt.error_code
    # Only once, so that a receipt which comes again does not undo the person's START.
    if receipt.opted_out and attempt.error_code != Halt.OPTED_OUT and attempt.delivery != Delivery.DELIVERED:
        attempt.error_code = Halt.OPTED_OUT.value
        suppress(book, message, attempt)
    if attempt.delivery == Delivery.UNDELIVERED:
        reason = reasons.lookup(attempt.provider, attempt.error_code, undelivered=True) or reasons.NOT_DELIVERED
        attempt.error_detail = reason.sentence


def _is_behind(reported: str, known: str) -> bool:
    if reported in ON_ITS_WAY and known in ON_ITS_WAY:
        return ON_ITS_WAY.index(reported) < ON_ITS_WAY.index(known)
    return not reported


def _price(attempt: Attempt, receipt: Receipt) -> None:
    if attempt.cost_micros is None and receipt.cost_micros is not None:
        attempt.cost_micros, attempt.currency = receipt.cost_micros, receipt.currency
    attempt.segments = attempt.segments or receipt.segments


def _note(book: Book, message: Message, attempt: Attempt, receipt: Receipt) -> None:
    book.note(
        Event.Kind.RECEIPT,
        message,
        by=Event.BY_PROVIDER,
        attempt=attempt.number,
        state=if_a_code(attempt.provider_state),
        delivery=attempt.delivery,
        code=if_a_code(receipt.error_code),
    )
