"""Admits a host's message in place of one that has not gone out."""

from ledger.core import words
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
    book, chain = claim.book, successors.chain(claim.book, _named(claim))
    claim.request.sensitive |= chain[0].sensitive
    earlier = [message for message in chain[1:] if message.succession == Succession.REPLACEMENT]
    # An approver's edit stands in for the message that the host knows.
    original = chain[0] if chain[0].state in WAITING else successors.standing(chain)
    in_the_way = successors.standing(chain) if earlier else _in_the_way(claim, chain, original, holder)
    if in_the_way:
        decision = repeats.answer(claim, in_the_way)
        decision.not_replaced = not any(_asks_for(claim, message) for message in earlier)
        return decision
    message, fault = claim.draft()
    message.holds = [Hold.REPLACES_UNAPPROVED] if _needs_a_person(original) else None
    message.sensitive |= claim.request.sensitive
    if Consent.ERASED in facts.consent(message):
        return new_messages.unstored(claim, Ruling(Halt.OPTED_OUT, []))
    successors.make_way(book, original)
    successors.link(book, chain[-1], message, Succession.REPLACEMENT)
    book.note(Event.Kind.REPLACED, original, by=Event.BY_AGENT)
    ruling = sequence.judge(book, message, facts)
    sequence.carry_out(book, message, facts, ruling, detail=fault if ruling.refusal == Halt.BROKEN_TEMPLATE else "")
    return Decision(message, claim.run, book.paused)


def _in_the_way(claim: Claim, chain: list[Message], original: Message, holder: Message | None) -> Message | None:
    """Find a message that has gone out or may have, or another that has the key which the request would move to."""
    for message in chain:
        if message.state not in WAITING | NOT_SENT:
            return message
    if holder is None or successors.natural_key(original) == claim.key:
        return None
    holders = successors.chain(claim.book, holder)
    standing = successors.standing(successors.under_key(holders))
    return None if original in holders and standing.state in NOT_SENT else standing


def _needs_a_person(original: Message) -> bool:
    """Say whether the original waits for a person, or may have ended while it did."""
    if original.admitted_at:
        return original.state in (State.HELD, State.DENIED)
    return original.predecessor_id is not None or original.state not in (State.REJECTED, State.DEAD)


def _named(claim: Claim) -> Message:
    assert claim.request.replaces
    for original in claim.book.messages([claim.request.replaces]):
        if (original.run_id, original.channel) != (claim.run.id, claim.request.channel):
            raise Invalid("replaces", "replaces must name a message of the same run and channel.")
        if not original.successor_id and len(successors.past(claim.book, original)) >= MOST_REPLACEMENTS:
            raise Invalid("replaces", f"This message has been replaced {MOST_REPLACEMENTS} times, which is the most.")
        return original
    raise Invalid("replaces", "This agent has no message with the id in replaces.")


def _asks_for(claim: Claim, message: Message) -> bool:
    """Say whether the request is the one that made this replacement."""
    request = claim.request
    booked = drafts.booked_time(claim.book, request, message)
    same_words = words.has_wording(message, request.wording()) is not False
    return same_words and booked == message.send_at and successors.natural_key(message) == claim.key
