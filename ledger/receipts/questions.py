"""One poll: ask the provider an attempt's open question, away from the database, then record what it said."""

from dataclasses import dataclass, field

from ledger.core import progress
from ledger.core.book import Book
from ledger.models import Attempt, Message
from ledger.providers import reads
from ledger.providers.base import Outbound, Outcome, Provider
from ledger.receipts import orphans, parts, schedule
from ledger.receipts.apply import apply_receipt, attempt_in, note_finding, suppress
from ledger.receipts.schedule import Question
from ledger.states import Halt


@dataclass(slots=True)
class PollResult:
    """What the provider said of one attempt."""

    # As it was when the provider was asked, with its message and parts.
    attempt: Attempt
    receipts: list[reads.Receipt] = field(default_factory=list)
    candidates: list[reads.Listed] = field(default_factory=list)
    missing: bool = False
    suppressed: bool = False
    # There is no use in asking again.
    conclusive: bool = False
    failed: bool = False


def ask(provider: Provider, attempt: Attempt) -> PollResult:
    """Ask the provider what is still open about this attempt. Raises ProviderError."""
    question, message = schedule.open_question(attempt), attempt.message
    if question == Question.SUPPRESSION and isinstance(provider, reads.ChecksSuppression) and message.recipient:
        return PollResult(attempt, suppressed=provider.is_suppressed(message.recipient), conclusive=True)
    if isinstance(provider, reads.FindsOrphans) and (question == Question.ORPHAN or _lacks_part_ids(attempt)):
        return PollResult(attempt, candidates=provider.candidates(_as_sent(message, attempt), attempt.started_at))
    if question == Question.RECEIPT and isinstance(provider, reads.ReadsReceipts):
        return _read_receipts(provider, attempt)
    return PollResult(attempt, conclusive=True)


def _lacks_part_ids(attempt: Attempt) -> bool:
    """Say whether a long text's answer was lost, since only that answer names every part."""
    unanswered = attempt.outcome == Outcome.ACCEPTED and attempt.segments is None and not attempt.delivery
    return unanswered and parts.has_id_per_part(attempt) and attempt.message.segments > 1


def _as_sent(message: Message, attempt: Attempt) -> Outbound:
    return Outbound(
        message.id,
        attempt.id,
        message.recipient,
        message.text,
        message.expires_at,
        attempt.sender,
        sensitive=message.sensitive,
    )


def _read_receipts(provider: reads.ReadsReceipts, attempt: Attempt) -> PollResult:
    wanted = [p.provider_message_id for p in attempt.parts.all() if not p.delivery] if provider.id_per_part else []
    result = PollResult(attempt)
    for provider_id in wanted or [attempt.provider_message_id]:
        receipt = provider.receipt(provider_id)
        if receipt is None:
            result.missing = provider.absence_is_final
            break
        result.receipts.append(receipt)
        if receipt.delivery != reads.Delivery.DELIVERED:
            # The other parts cannot make the text delivered, so they need not be paid for now.
            break
    return result


def record(results: list[tuple[Book, PollResult]]) -> list[None]:
    found = results[0][0].transaction.messages([result.attempt.message_id for _, result in results])
    messages = {message.id: message for message in found}
    for book, result in results:
        message = messages[result.attempt.message_id]
        attempt = attempt_in(book, message, result.attempt.id)
        # Otherwise a late answer or a webhook came while we were asking, and has planned the next poll.
        if attempt.outcome == result.attempt.outcome:
            _record(book, message, attempt, result)
    return [None] * len(results)


def _record(book: Book, message: Message, attempt: Attempt, result: PollResult) -> None:
    if result.failed:
        attempt.poll_at = schedule.after_failure(attempt, book.now)
        book.save(attempt)
        return
    for receipt in result.receipts or orphans.receipts_of(message, attempt, result.candidates):
        apply_receipt(book, message, attempt, receipt)
    if result.missing:
        attempt.missing_at = book.now
        note_finding(book, message, attempt, "missing")
    if result.suppressed:
        suppress(book, message, attempt)
        attempt.error_code, attempt.error_detail = Halt.OPTED_OUT.value, str(Halt.OPTED_OUT.label)
        progress.conclude(book, message)
        note_finding(book, message, attempt, "suppressed")
    plan = schedule.next_poll if attempt.delivery == result.attempt.delivery else schedule.after_news
    attempt.poll_at = None if result.conclusive else plan(attempt, book.now)
    attempt.polls += 1
    book.save(attempt)
