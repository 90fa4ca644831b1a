"""What time alone does to messages: leases lapse, and waiting messages expire."""

from django.utils import timezone

from ledger.core import progress
from ledger.core.book import Book, for_each
from ledger.models import Attempt, Message
from ledger.sending import settle
from ledger.states import Halt, State

# Sending goes on between sweeps, however much there is to sweep.
MOST_PER_SWEEP = 1000


def lapse_leases() -> None:
    lapsed = Attempt.objects.filter(lease_until__lte=timezone.now()).order_by("lease_until")
    for_each(lapsed.values_list("message_id", flat=True)[:MOST_PER_SWEEP], settle.lapse)


def expire() -> None:
    stale = Message.objects.filter(state__in=[State.HELD, State.QUEUED], expires_at__lte=timezone.now())
    for_each(stale.order_by("expires_at").values_list("id", flat=True)[:MOST_PER_SWEEP], _expire)


def _expire(book: Book, message: Message) -> None:
    if message.state in (State.HELD, State.QUEUED) and message.expires_at <= book.now:
        progress.halt_and_note(book, message, Halt.EXPIRED)
