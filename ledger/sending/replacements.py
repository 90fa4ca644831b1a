"""Admits a host's message in place of one that has not gone out."""

from ledger.core import words
from ledger.core.book import Book
from ledger.errors import Invalid
from ledger.models import Event, Message
from ledger.sending import drafts, new_messages, repeats, sequence, successors
from ledger.sending.claims import Claim
from ledger.sending.decision import Decision
from ledger.sending.facts import Consent, Facts
from ledger.sending.sequence import Ruling
from ledger.states import NOT_SENT, WAITING, Halt, Hold, State, Succession

# A replacement spends no budget, so this is what stops a host that replaces for ever.
MOST_REPLACEMENTS = 50


def replace(claim: Claim, holder: Message | None, facts: Facts) -> Decision:
    """Stop the message that the request names, and admit the request in its place and its slot."""
    book, original = claim.book, _to_replace(claim)
    if original.successor_id:
        chain = successors.chain(book, original)
        successor, decision = chain[1], repeats.answer(claim, chain[-1])
        decision.not_replaced = successor.succession != Succession.REPLACEMENT or not _asks_for(claim, successor)
        return decision
    # A key that belongs to another message has had its text, and a replacement must not give it a second.
    is_anothers = holder is not None and original not in successors.chain(book, holder)
    if is_anothers or not (original.state in WAITING or original.state in NOT_SENT):
        decision = repeats.answer(claim, holder if holder and is_anothers else original)
        decision.not_replaced = True
        return decision
    message, fault = claim.draft()
    was_never_let_go = original.admitted_at is None and original.state in (State.CANCELLED, State.EXPIRED)
    if original.state in (State.HELD, State.DENIED) or was_never_let_go:
        message.holds = [Hold.REPLACES_UNAPPROVED]
    message.sensitive |= original.sensitive
    if Consent.ERASED in facts.consent(message):
        return new_messages.unstored(claim, Ruling(Halt.OPTED_OUT, []))
    successors.make_way(book, original)
    successors.link(book, original, message, Succession.REPLACEMENT)
    book.note(Event.Kind.REPLACED, original, by=Event.BY_AGENT)
    ruling = sequence.judge(book, message, facts)
    sequence.carry_out(book, message, facts, ruling, detail=fault if ruling.refusal == Halt.BROKEN_TEMPLATE else "")
    return Decision(message, claim.run, book.paused)


def _to_replace(claim: Claim) -> Message:
    assert claim.request.replaces
    for original in claim.book.messages([claim.request.replaces]):
        if (original.run_id, original.channel) != (claim.run.id, claim.request.channel):
            raise Invalid("replaces", "replaces must name a message of the same run and channel.")
        if not original.successor_id and _length_of_past(claim.book, original) >= MOST_REPLACEMENTS:
            raise Invalid("replaces", f"This message has been replaced {MOST_REPLACEMENTS} times, which is the most.")
        return original
    raise Invalid("replaces", "This agent has no message with the id in replaces.")


def _length_of_past(book: Book, message: Message) -> int:
    length = 0
    while message.predecessor_id:
        [message], length = book.messages([message.predecessor_id]), length + 1
    return length


def _asks_for(claim: Claim, message: Message) -> bool:
    """Say whether the request is the one that made this replacement."""
    request = claim.request
    booked = drafts.booked_time(claim.book, request, message) if request.send_at else None
    same_words = words.has_wording(message, request.wording()) is not False
    return same_words and booked == message.send_at and successors.natural_key(message) == claim.key
