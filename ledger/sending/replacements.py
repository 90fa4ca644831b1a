"""Admits a host's message in place of one that has not gone out."""

from itertools import takewhile

from ledger.core import progress, words
from ledger.errors import Invalid
from ledger.models import Event, Message
from ledger.sending import drafts, new_messages, repeats, successors
from ledger.sending.claims import Claim
from ledger.sending.decision import Decision
from ledger.sending.facts import Facts
from ledger.states import NOT_SENT, WAITING, Halt, Hold, State, Succession

# A replacement spends no budget, and every repeat reads the whole chain, so the chain needs an end.
MOST_REPLACEMENTS = 50


def replace(claim: Claim, holder: Message | None, facts: Facts) -> Decision:
    """Stop the message that the request names, and admit the request in its place and its slot.

    The first is stopped whatever the guards say of the second, since the host no longer wants it.
    """
    book, chain = claim.book, successors.chain(claim.book, _named(claim))
    claim.request.sensitive |= chain[0].sensitive
    waiting = _still_waiting(claim, chain)
    made = [message for message in chain[1:] if message.succession == Succession.REPLACEMENT]
    if made and not waiting:
        return _answer_again(claim, chain, made)
    original = waiting or successors.standing(_same_conversation(claim, chain))
    wordings = successors.wordings(book, original, chain)
    # The messages of another key, if the request moves to one that has been claimed.
    others = successors.chain(book, holder) if holder and successors.natural_key(original) != claim.key else []
    in_the_way = _has_left(wordings if waiting else chain) or _keeps_the_key(others, chain)
    if in_the_way:
        return _too_late(claim, in_the_way)
    if max(len(successors.past(book, chain[-1])), len(others) - 1) >= MOST_REPLACEMENTS:
        raise Invalid("replaces", f"This message has been replaced {MOST_REPLACEMENTS} times, which is the most.")
    message = claim.draft().message
    message.sensitive |= claim.request.sensitive
    if _needs_a_person(original) or (others and others[-1] is not chain[-1] and _needs_a_person(others[-1])):
        message.holds = [Hold.REPLACES_UNAPPROVED]
    was_waiting = original.state in WAITING
    successors.make_way(book, original)
    for correction in wordings:
        if correction.state in WAITING:
            progress.halt_and_note(book, correction, Halt.REPLACED)
    decision = new_messages.admit(claim, facts, after=chain[-1], why=Succession.REPLACEMENT)
    if was_waiting or decision.stored:
        book.note(Event.Kind.REPLACED, original, by=Event.BY_AGENT)
    return decision


def _still_waiting(claim: Claim, chain: list[Message]) -> Message | None:
    """Find the named message if it still waits, or else the edit or correction that waits for it.

    A replacement stops what it replaces, so one further down the chain was made for some other message.
    """
    unreplaced = _before(Succession.REPLACEMENT, chain)
    return next((m for m in successors.wordings(claim.book, chain[0], unreplaced) if m.state in WAITING), None)


def _same_conversation(claim: Claim, chain: list[Message]) -> list[Message]:
    """Cut the chain before a new wording if smsguard opened the run, since that may be another conversation's text."""
    return _before(Succession.NEW_WORDING, chain) if claim.run.closes_at else chain


def _before(succession: Succession, chain: list[Message]) -> list[Message]:
    """Keep the chain's first message, and those that follow it up to the first successor of that kind."""
    return [chain[0], *takewhile(lambda message: message.succession != succession, chain[1:])]


def _has_left(messages: list[Message]) -> Message | None:
    """Find a message that has gone out or may have."""
    return next((message for message in messages if message.state not in WAITING | NOT_SENT), None)


def _keeps_the_key(others: list[Message], chain: list[Message]) -> Message | None:
    """Find the message that keeps the request from the key of `others`.

    That key must have had no text, and must lead its later callers to the replacement. See `successors.link`.
    """
    if not others or successors.all_unsent(others):
        return None
    standing = successors.standing(successors.under_key(others))
    return None if others[-1] is chain[-1] and standing.state in NOT_SENT else standing


def _answer_again(claim: Claim, chain: list[Message], made: list[Message]) -> Decision:
    """Answer for a message that has been replaced. The call is too late, unless it repeats one of those `made`."""
    own = [message for message in made if _asks_for(claim, message)]
    if not own:
        return _too_late(claim, successors.standing(chain))
    # Later messages of the chain may stand for another text.
    return repeats.answer(claim, successors.standing(chain if successors.all_unsent(own) else own))


def _too_late(claim: Claim, about: Message) -> Decision:
    decision = repeats.answer(claim, about)
    decision.not_replaced = True
    return decision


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
        return original
    raise Invalid("replaces", "This agent has no message with the id in replaces.")


def _asks_for(claim: Claim, message: Message) -> bool:
    """Say whether the request is the one that made this replacement."""
    request = claim.request
    booked = drafts.booked_time(claim.book, request, message)
    same_words = words.has_wording(message, request.wording()) is not False
    return same_words and booked == message.send_at and successors.natural_key(message) == claim.key
