"""What time alone does to messages: leases lapse, and waiting messages expire."""

from collections.abc import Callable
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from ledger.core import progress
from ledger.core.book import Book, for_each
from ledger.models import Attempt, Message
from ledger.sending import settle
from ledger.states import Halt, State

# The other chores go on between sweeps, however much there is to sweep.
MOST_PER_SWEEP = 1000
# Long enough to get a turn at a busy agent's lock. An agent that stays locked is left for the next sweep.
LOCK_WAIT = 0.1


def lapse_leases() -> None:
    """Make unknowns of the calls whose senders have not been heard from."""
    lapsed = Attempt.objects.filter(lease_until__lte=timezone.now())
    _sweep(Message.objects.filter(id__in=lapsed.values("message_id")), settle.lapse)


def expire() -> None:
    """End the held and queued messages that are past their expiry."""
    stale = Message.objects.filter(state__in=[State.HELD, State.QUEUED], expires_at__lte=timezone.now())
    _sweep(stale.order_by("expires_at"), _expire)


def expire_dead_secrets() -> None:
    """End the sensitive dead letters that are past their expiry, which were keeping their words for a replay."""
    secrets = Message.objects.filter(state=State.DEAD, sensitive=True, redacted_at=None)
    _sweep(secrets.filter(expires_at__lte=timezone.now()), _expire)


def _expire(book: Book, message: Message) -> None:
    is_dead_secret = message.state == State.DEAD and message.sensitive
    if (message.state in (State.HELD, State.QUEUED) or is_dead_secret) and message.expires_at <= book.now:
        progress.halt_and_note(book, message, Halt.EXPIRED)


def _sweep(messages: QuerySet[Message], act: Callable[[Book, Message], None]) -> None:
    """Act on the first of the messages. Those of a locked agent are passed over, so that they block nobody's."""

    def act_and_name(book: Book, message: Message) -> UUID:
        act(book, message)
        return message.id

    while True:
        agents = dict(messages.values_list("id", "agent_id")[:MOST_PER_SWEEP])
        done = for_each(agents, act_and_name, wait=LOCK_WAIT)
        locked = {agents[message_id] for message_id in agents.keys() - done}
        if not locked or len(agents) < MOST_PER_SWEEP:
            return
        messages = messages.exclude(agent_id__in=locked)
