"""Decides whether a message in the provider's list was made by a call whose answer was lost."""

from datetime import timedelta

from ledger import deadlines
from ledger.models import Attempt, Message
from ledger.providers.base import Outcome
from ledger.providers.reads import CLOCK_SKEW, Listed, Receipt
from ledger.receipts import provider_ids

# A provider's clock may be further out than this. Its orphans then stay unknown, which is safe.
SAME_MOMENT = timedelta(seconds=5)


def receipts_of(message: Message, attempt: Attempt, candidates: list[Listed]) -> list[Receipt]:
    """Return the receipts of those candidates that this attempt made, or none while that is in doubt."""
    referenced = [listed.receipt for listed in candidates if listed.receipt.attempt_id == attempt.id]
    if referenced:
        return referenced
    # Rivals first: one that gets its id between the two queries is then seen by the second.
    if not candidates or _has_rival(message, attempt):
        return []
    unexplained = _not_in_ledger(attempt.provider, candidates)
    # With two, something else is sending this text, and either could be its.
    if len(unexplained) == 1 and _made_during(attempt, unexplained[0]):
        return [unexplained[0].receipt]
    return []


def _has_rival(message: Message, attempt: Attempt) -> bool:
    """Say whether another call without an id, of any agent, could have made the same message."""
    reach = deadlines.lease() + CLOCK_SKEW
    nearby = Attempt.objects.filter(
        provider=attempt.provider,
        started_at__range=(attempt.started_at - reach, attempt.started_at + reach),
        outcome__in=(Outcome.PENDING, Outcome.UNKNOWN),
        message__recipient=message.recipient,
    )
    texts = nearby.exclude(id=attempt.id).values_list("message__text", flat=True)
    # A text that has been discarded, here or by the provider, could have been any.
    return any(message.sensitive or text.strip() in ("", message.text.strip()) for text in texts)


def _not_in_ledger(provider: str, candidates: list[Listed]) -> list[Listed]:
    by_id = {listed.receipt.message_id: listed for listed in candidates}
    known = provider_ids.known(provider, set(by_id))
    return [listed for key, listed in by_id.items() if key not in known]


def _made_during(attempt: Attempt, listed: Listed) -> bool:
    return -SAME_MOMENT <= listed.created_at - attempt.started_at <= deadlines.lease() + SAME_MOMENT
