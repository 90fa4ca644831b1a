"""Answers a call whose key is already claimed: from the ledger, or with a new wording for a person to judge."""

from datetime import timedelta

from django.conf import settings

from ledger.core import progress, words
from ledger.core.book import Book
from ledger.models import Event, Message
from ledger.sending import drafts, new_messages, successors
from ledger.sending.claims import Claim
from ledger.sending.decision import Decision
from ledger.sending.facts import Facts
from ledger.states import ON_ITS_WAY, Halt, Hold, State, Succession

MOST_OTHER_WORDINGS = 5


def answer_or_reword(claim: Claim, first: Message, facts: Facts) -> Decision:
    """Treat the call as a repeat, unless it has other words and either comes late or gives a reason."""
    chain = successors.chain(claim.book, first)
    own = successors.under_key(chain)
    standing = successors.standing(own)
    if claim.request.why_again and successors.may_ask_again(chain[-1]):
        # A correction may go back to words that were used before.
        is_new = not _says_the_same(claim, [standing, own[-1]]) or _is_for_another_time(claim, [standing, own[-1]])
    else:
        is_new = _ended_long_ago(claim.book, own[-1]) and not _says_the_same(claim, own)
    if not is_new:
        return answer(claim, _spoken_for(claim, own))
    message = claim.draft().message
    message.holds, message.why_again = [Hold.NEW_WORDING], claim.request.why_again
    message.sensitive |= own[-1].sensitive
    decision = new_messages.admit(claim, facts, after=chain[-1])
    if decision.stored and message.state == State.HELD:
        # Otherwise an approver could let both go.
        for earlier in successors.wordings(claim.book, message, own):
            if earlier.state == State.HELD:
                progress.halt_and_note(claim.book, earlier, Halt.REPLACED)
    return decision


def _spoken_for(claim: Claim, own: list[Message]) -> Message:
    """Choose the message that a repeat hears of. An operator's resend is only mentioned on its original."""
    if len(own) == 1:
        return own[0]
    heard = own[-1] if words.has_wording(own[-1], claim.request.wording()) else successors.standing(own)
    place = own.index(heard)
    while place and own[place].succession == Succession.RESEND:
        place -= 1
    return own[place]


def _ended_long_ago(book: Book, message: Message) -> bool:
    if message.state in ON_ITS_WAY or message.state == State.HELD:
        return False
    return book.now - (message.left_at or message.changed_at) > timedelta(seconds=settings.SMSGUARD_REPEAT_WINDOW)


def _says_the_same(claim: Claim, earlier: list[Message]) -> bool:
    wording = claim.request.wording()
    if any(words.has_wording(message, wording) for message in earlier):
        return True
    return any(words.are_alike(claim.draft().message, message) for message in earlier)


def _is_for_another_time(claim: Claim, earlier: list[Message]) -> bool:
    request = claim.request
    return all(drafts.booked_time(claim.book, request, message) != message.send_at for message in earlier)


def answer(claim: Claim, message: Message) -> Decision:
    """Count the call as a repeat of the message, and keep its words if they are new."""
    book, request = claim.book, claim.request
    message.repeats += 1
    message.last_repeat_at = book.now
    wording, others = request.wording(), message.other_wordings or []
    differs = words.has_wording(message, wording) is False
    is_secret = message.sensitive or drafts.is_sensitive(book.agent, request)
    if differs and not is_secret and wording not in others and len(others) < MOST_OTHER_WORDINGS:
        message.other_wordings = [*others, wording]
        book.note(Event.Kind.REWORDED, message, by=Event.BY_AGENT, note=request.as_asked())
    narrowed = message.platform not in ("", request.platform) or message.device_id not in ("", request.device_id)
    return Decision(message, book.run(message), book.paused, repeat=True, text_differs=differs, devices_differ=narrowed)
