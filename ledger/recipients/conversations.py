"""Decides which agents hear of a reply or an opt-out, and tells them in the transaction that records it."""

import re
from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet

from ledger import ids
from ledger.core.book import Book, open_book
from ledger.models import Agent, Attempt, FeedEntry, Message, OptOut, OwedOptOut, Reply
from ledger.recipients.in_bulk import among
from ledger.states import Channel
from ledger.values import phones

REPLY_WINDOW = timedelta(days=7)
# A sender this short that has letters is a name, such as "ACME". A longer one is a provider's id for a pool of numbers.
LONGEST_SENDER_NAME = 11
_NUMBER = re.compile(r"\+?[\d\s().-]+")

_TAKEN = Q(outcome__in=[Attempt.Outcome.ACCEPTED, Attempt.Outcome.UNKNOWN, Attempt.Outcome.PENDING])
_NEVER_ARRIVED = Q(verdict=Attempt.Verdict.NOT_SENT) | Q(
    delivery__in=[Attempt.Delivery.UNDELIVERED, Attempt.Delivery.CANCELLED]
)


class _Text(NamedTuple):
    agent_id: int
    message_id: UUID
    provider: str
    sender: str
    outcome: str


def deliver(reply: Reply, agent_id: int | None = None) -> None:
    """Give a stored reply to the agent that it is meant for, if there is one.

    With `agent_id`, no other agent can get it. Call this with no book open, and after `announce_opt_outs`, which
    takes its locks in order.
    """
    agents = Agent.objects.filter(sandbox=reply.sandbox)
    if agent_id is not None:
        agents = agents.filter(id=agent_id)
    owner_id = _owner_of(reply.to, agents)
    text = _answered_text(reply, agents, owner_id)
    reader_id = text.agent_id if text else owner_id
    if reader_id is None:
        return
    with open_book(reader_id) as book:
        book.publish(FeedEntry.REPLY_RECEIVED, reply_id=reply.id)
        reply.agent_id, reply.message_id = reader_id, text.message_id if text else None
        reply.public_id, reply.sequence = ids.new_id(), book.tally.last_entry
        reply.save(update_fields=["agent", "message", "public_id", "sequence"])


def announce_opt_outs(numbers: Collection[str], *, sandbox: bool, source: str = "") -> None:
    """Tell each agent that has texted one of these newly suppressed numbers. Call this with no book open."""
    with transaction.atomic():
        for agent_id, message_ids in sorted(_latest_texts(numbers, sandbox).items()):
            with open_book(agent_id) as book:
                for message_id in message_ids:
                    book.publish(FeedEntry.OPTED_OUT, message_id=message_id, code=source)


def announce_opt_out_in(book: Book, message: Message) -> None:
    """Announce the new opt-out that a provider reported when it refused this message.

    A book that took another agent's lock could deadlock, so the others are owed the news, and `pay_owed` tells them.
    """
    if not message.recipient:
        return
    book.publish(FeedEntry.OPTED_OUT, message_id=message.id, code=OptOut.Source.PROVIDER)
    OwedOptOut.objects.bulk_create(
        OwedOptOut(message_id=message_id)
        for agent_id, [message_id] in _latest_texts([message.recipient], message.sandbox).items()
        if agent_id != message.agent_id
    )


def pay_owed() -> None:
    """Publish the opt-outs that `announce_opt_out_in` left for other agents."""
    for owed_id, message_id, agent_id in OwedOptOut.objects.values_list("id", "message_id", "message__agent_id"):
        with open_book(agent_id) as book:
            deleted, _ = OwedOptOut.objects.filter(id=owed_id).delete()
            if deleted:
                book.publish(FeedEntry.OPTED_OUT, message_id=message_id, code=OptOut.Source.PROVIDER)


def _calls_to(numbers: Collection[str], sandbox: bool) -> QuerySet[Attempt]:
    """Return the calls that handed a text for these handsets to a provider, or may have."""
    spellings = {spelling for number in numbers for spelling in phones.spellings(number)}
    return Attempt.objects.filter(
        _TAKEN, message__recipient__in=among(spellings), channel=Channel.SMS, message__sandbox=sandbox
    )


def _latest_texts(numbers: Collection[str], sandbox: bool) -> dict[int, list[UUID]]:
    """Return, for each agent, its latest text to each of these handsets."""
    calls = _calls_to(numbers, sandbox).order_by("started_at")
    latest: dict[int, dict[str, UUID]] = {}
    for agent_id, recipient, message_id in calls.values_list("message__agent_id", "message__recipient", "message_id"):
        latest.setdefault(agent_id, {})[phones.canonical(recipient)] = message_id
    return {agent_id: list(by_handset.values()) for agent_id, by_handset in latest.items()}


def _answered_text(reply: Reply, agents: QuerySet[Agent], owner_id: int | None) -> _Text | None:
    """Find the latest text to this handset that is not known to have left from another of our numbers."""
    if not reply.number.startswith("+"):
        return None
    calls = (
        _calls_to([reply.number], reply.sandbox)
        .filter(message__agent__in=agents, started_at__gte=reply.received_at - REPLY_WINDOW)
        .exclude(_NEVER_ARRIVED)
        .order_by("-started_at", "-id")
    )
    texts = [_Text(*row) for row in calls.values_list("message__agent_id", "message_id", *_Text._fields[2:])]
    # A call that is still in flight may yet be refused, so it counts only when no other text fits.
    texts.sort(key=lambda text: text.outcome == Attempt.Outcome.PENDING)
    likely = [text for text in texts if _fits(text, reply)]
    # Networks may swap a sender's name for a number, and one number may be served by two providers.
    possible = [text for text in texts if not _digits(text.sender) and owner_id in (None, text.agent_id)]
    return next(iter(likely + possible), None)


def _fits(text: _Text, reply: Reply) -> bool:
    """Say whether the text left, as far as we know, from the number that the reply was sent to."""
    if not _digits(reply.to):
        return True
    if _digits(text.sender):
        return _digits(text.sender) == _digits(reply.to)
    is_a_name = 0 < len(text.sender) <= LONGEST_SENDER_NAME
    return text.provider == reply.provider and not is_a_name


def _owner_of(our_number: str, agents: QuerySet[Agent]) -> int | None:
    """Find the agent to which an operator has given this number of ours."""
    wanted = _digits(our_number)
    for agent_id, numbers in agents.exclude(inbound_numbers=[]).order_by("id").values_list("id", "inbound_numbers"):
        if wanted and wanted in map(_digits, numbers):
            return int(agent_id)
    return None


def _digits(sender: str) -> str:
    """Return the digits of a number or short code, and nothing for any other kind of sender."""
    return re.sub(r"\D", "", sender) if _NUMBER.fullmatch(sender) else ""
