"""Decides whether a listed message that the ledger has no id for came from one of our calls."""

from collections import defaultdict
from uuid import UUID

from django.db.models import Q

from ledger import deadlines
from ledger.models import Attempt
from ledger.providers.reads import CLOCK_SKEW, Delivery, Listed
from ledger.reconcile.call_groups import NO_ANSWER, reached
from ledger.values.look_alike import essence


class Unmatched:
    def __init__(self, provider: str) -> None:
        self._attempts = reached(provider).select_related("message")
        self._matched: set[UUID] = set()
        # The unanswered calls that seem to have gone out. A look-alike could be someone else's.
        self.by_reference: set[UUID] = set()
        self.by_likeness: set[UUID] = set()

    def not_ours(self, rows: list[Listed]) -> list[Listed]:
        """Return the rows that no call of ours accounts for."""
        if not rows:
            return []
        ids = {row.receipt.message_id for row in rows}
        referred = self._attempts.in_bulk({row.receipt.attempt_id for row in rows if row.receipt.attempt_id})
        nearby = defaultdict(list)
        for attempt in self._nearby(rows, ids):
            # Its answer was saved a moment ago.
            ids.discard(attempt.provider_message_id)
            if not attempt.provider_message_id:
                nearby[attempt.message.recipient].append(attempt)
        return [
            row
            for row in rows
            if row.receipt.message_id in ids
            and not self._carries_reference(row, referred)
            # An erased recipient is empty, and could be any.
            and not self._looks_like_one(row, nearby[row.to] + nearby[""])
        ]

    def _nearby(self, rows: list[Listed], ids: set[str]) -> list[Attempt]:
        times = [row.created_at for row in rows]
        period = (min(times) - deadlines.lease() - CLOCK_SKEW, max(times) + CLOCK_SKEW)
        candidates = self._attempts.filter(
            Q(provider_message_id="") | Q(provider_message_id__in=ids),
            started_at__range=period,
            message__recipient__in={"", *(row.to for row in rows)},
        )
        # Newest first, as Twilio lists them, so that neighbours pair off in order.
        return list(candidates.order_by("-started_at"))

    def _carries_reference(self, row: Listed, referred: dict[UUID, Attempt]) -> bool:
        attempt = referred.get(row.receipt.attempt_id) if row.receipt.attempt_id else None
        if attempt and attempt.outcome in NO_ANSWER:
            self.by_reference.add(attempt.id)
        return attempt is not None and _could_have_made(attempt, row)

    def _looks_like_one(self, row: Listed, attempts: list[Attempt]) -> bool:
        for attempt in attempts:
            if attempt.id not in self._matched and _could_have_made(attempt, row) and _alike(attempt, row):
                self._matched.add(attempt.id)
                if attempt.outcome in NO_ANSWER:
                    self.by_likeness.add(attempt.id)
                return True
        return False


def _could_have_made(attempt: Attempt, row: Listed) -> bool:
    """A provider may list a call that it refused, but not as a text that went out."""
    return attempt.outcome in (*NO_ANSWER, Attempt.Outcome.ACCEPTED) or row.receipt.delivery == Delivery.UNDELIVERED


def _alike(attempt: Attempt, row: Listed) -> bool:
    in_time = -CLOCK_SKEW <= row.created_at - attempt.started_at <= deadlines.lease() + CLOCK_SKEW
    if not row.text:
        # We ask Twilio to discard a sensitive text. Vonage lists no texts, but its rows carry our references.
        return in_time and attempt.message.sensitive and not row.receipt.attempt_id
    # Twilio may put a notice before our words.
    return in_time and essence(attempt.message.text) in essence(row.text)
