"""Admission: decides whether each request is a repeat, a new message, or a message in place of another."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from django.conf import settings

from ledger.core import charges, progress, words
from ledger.core.book import Book
from ledger.errors import Invalid, LedgerError
from ledger.models import Event, Message, Run
from ledger.sending import claims, drafts, sequence, successors
from ledger.sending.claims import Claim
from ledger.sending.dispatch import Call, dispatch
from ledger.sending.drafts import Request
from ledger.sending.facts import Consent, Facts
from ledger.sending.sequence import MOST_PER_AGENT, MOST_PER_RUN, Ruling
from ledger.states import HALT_STATES, NOT_SENT, ON_ITS_WAY, WAITING, Halt, Hold, State, Succession

MOST_OTHER_WORDINGS = 5
# A replacement spends no budget, so this is what stops a host that replaces for ever.
MOST_REPLACEMENTS = 50


@dataclass(slots=True)
class Decision:
    message: Message
    run: Run
    paused: bool = False
    repeat: bool = False
    text_differs: bool = False
    # A repeat of a push that asks for a device or platform which the first did not cover.
    devices_differ: bool = False
    # The call had `replaces`, and came too late: nothing new was made.
    not_replaced: bool = False
    # False for a call whose message was never written: one past the bounds, or to an erased person who opted out.
    stored: bool = True
    calls: list[Call] = field(default_factory=list)
    # The run's budget as this call left it. Later calls in the same transaction go on to change `run`.
    budget_used: int = field(init=False)
    budget_limit: int = field(init=False)

    def __post_init__(self) -> None:
        self.budget_used, self.budget_limit = self.run.used, self.run.limit


def admit(asked: list[tuple[Book, Request]]) -> list[Decision | LedgerError]:
    """Decide each request, in order."""
    transaction, found = asked[0][0].transaction, claims.find(asked)
    sound = [claim for claim in found if isinstance(claim, Claim)]
    claimed = {m.dedupe_key: m for m in transaction.rows.select(Message, "dedupe_key", {c.key for c in sound})}
    expected = []
    for claim in sound:
        # Its error comes up again below, unless an earlier request has made it a repeat by then.
        with suppress(LedgerError):
            expected += [] if claim.key in claimed else [claim.draft().message]
    facts = Facts(transaction, expected)
    return [_decide(claim, claimed, facts) if isinstance(claim, Claim) else claim for claim in found]


def _decide(claim: Claim, claimed: dict[str, Message], facts: Facts) -> Decision | LedgerError:
    try:
        if claim.request.replaces:
            decision = _replace(claim, claimed.get(claim.key), facts)
        elif claim.key in claimed:
            # Before any limit, so that a repeat always hears what really became of its text.
            decision = _repeat_or_reword(claim, claimed[claim.key], facts)
        else:
            decision = _admit_new(claim, facts)
    except LedgerError as error:
        return error
    if decision.stored and not decision.repeat:
        claimed[decision.message.dedupe_key] = decision.message
        if claim.request.wait:
            decision.calls = dispatch(claim.book, decision.message, facts)
    return decision


def _admit_new(claim: Claim, facts: Facts, *, after: Message | None = None) -> Decision:
    """Pass a new message through the guards, and store it if the bounds allow. `after` makes it a new wording."""
    book, run, (message, fault) = claim.book, claim.run, claim.draft()
    today = charges.counts(book, charges.today(book))
    # Holds that expire or are cancelled give their room back, so the day has a bound as well.
    may_hold = sequence.has_room_to_hold(book, run) and today["held"] < MOST_PER_AGENT + book.agent.limit("daily_limit")
    may_refuse = run.refused < MOST_PER_RUN and today["refused"] < MOST_PER_AGENT
    ruling = sequence.judge(book, message, facts, most_holds=None if may_hold else 1)
    if Consent.ERASED in facts.consent(message):
        return _unstored(claim, ruling)
    if (ruling.refusal and not may_refuse) or (ruling.holds and not may_hold):
        book.tally.overflow, book.tally.last_overflow_at = book.tally.overflow + 1, book.now
        run.overflow += 1
        return _unstored(claim, ruling)
    run.refused += bool(ruling.refusal)
    today["refused"] += bool(ruling.refusal)
    today["held"] += bool(ruling.holds)
    if after:
        successors.link(book, after, message, Succession.NEW_WORDING)
    book.save(run, message)
    sequence.carry_out(book, message, facts, ruling, detail=fault if ruling.refusal == Halt.BROKEN_TEMPLATE else "")
    return Decision(message, run, book.paused)


def _unstored(claim: Claim, ruling: Ruling) -> Decision:
    message, fault = claim.draft()
    reason = ruling.refusal or ruling.holds[0]
    message.state = HALT_STATES[ruling.refusal] if ruling.refusal else State.HELD
    message.code, message.detail = reason.value, fault if reason == Halt.BROKEN_TEMPLATE else str(reason.label)
    return Decision(message, claim.run, claim.book.paused, stored=False)


def _repeat_or_reword(claim: Claim, first: Message, facts: Facts) -> Decision:
    chain = successors.chain(claim.book, first)
    own = successors.under_key(chain)
    is_late = _ended_long_ago(claim.book, own[-1])
    has_reason = bool(claim.request.why_again) and successors.may_ask_again(chain[-1])
    if not (is_late or has_reason) or _says_the_same(claim, own):
        return _repeat(claim, successors.spoken_for(own))
    message = claim.draft().message
    message.holds, message.why_again = [Hold.NEW_WORDING], claim.request.why_again
    message.sensitive |= own[-1].sensitive
    decision = _admit_new(claim, facts, after=chain[-1])
    if decision.stored and (own[-1].state, own[-1].succession) == (State.HELD, Succession.NEW_WORDING):
        # Otherwise an approver could let both go.
        progress.halt_and_note(claim.book, own[-1], Halt.REPLACED)
    return decision


def _ended_long_ago(book: Book, message: Message) -> bool:
    if message.state in ON_ITS_WAY or message.state == State.HELD:
        return False
    return book.now - (message.left_at or message.changed_at) > timedelta(seconds=settings.SMSGUARD_REPEAT_WINDOW)


def _says_the_same(claim: Claim, earlier: list[Message]) -> bool:
    wording = claim.request.wording()
    if any(words.has_wording(message, wording) for message in earlier):
        return True
    return any(words.are_alike(claim.draft().message, message) for message in earlier)


def _repeat(claim: Claim, message: Message) -> Decision:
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


def _replace(claim: Claim, holder: Message | None, facts: Facts) -> Decision:
    """Stop the message that the request names, and admit the request in its place and its slot."""
    book, original = claim.book, _to_replace(claim)
    if original.successor_id:
        _, successor, *later = successors.chain(book, original)
        decision = _repeat(claim, [successor, *later][-1])
        decision.not_replaced = successor.succession != Succession.REPLACEMENT or not _asks_for(claim, successor)
        return decision
    # A key that belongs to another message has had its text, and a replacement must not give it a second.
    is_anothers = holder is not None and original not in successors.chain(book, holder)
    if is_anothers or not (original.state in WAITING or original.state in NOT_SENT):
        decision = _repeat(claim, holder if holder and is_anothers else original)
        decision.not_replaced = True
        return decision
    message, fault = claim.draft()
    was_never_let_go = original.admitted_at is None and original.state in (State.CANCELLED, State.EXPIRED)
    if original.state in (State.HELD, State.DENIED) or was_never_let_go:
        message.holds = [Hold.REPLACES_UNAPPROVED]
    message.sensitive |= original.sensitive
    if Consent.ERASED in facts.consent(message):
        return _unstored(claim, Ruling(Halt.OPTED_OUT, []))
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
