"""Admits a message that is not a repeat, within the bounds on what a runaway agent may store."""

from ledger.core import charges
from ledger.models import Message
from ledger.sending import schedule, sequence, successors
from ledger.sending.claims import Claim
from ledger.sending.decision import Decision
from ledger.sending.facts import Consent, Facts
from ledger.sending.sequence import MOST_PER_AGENT, MOST_PER_RUN, Ruling
from ledger.states import HALT_STATES, Halt, Hold, State, Succession

# Today and each day ahead. A host may fill them all in one day.
BOOKABLE_DAYS = 1 + schedule.FURTHEST_AHEAD.days


def admit(
    claim: Claim, facts: Facts, *, after: Message | None = None, why: Succession = Succession.NEW_WORDING
) -> Decision:
    """Pass a new message through the guards, and store it if the bounds allow. `after` makes it a successor."""
    book, run, (message, fault) = claim.book, claim.run, claim.draft()
    today, daily_limit = charges.counts(book, charges.today(book)), book.agent.limit("daily_limit")
    # A booking that is cancelled and a message that is replaced give their segments back, so these are counted too.
    is_booking = bool(message.send_at or claim.request.replaces)
    if is_booking and today.get("booked", 0) >= MOST_PER_AGENT + BOOKABLE_DAYS * daily_limit:
        message.holds = [*(message.holds or ()), Hold.DAILY_LIMIT]
    # Holds that expire or are cancelled give their room back, so the day has a bound as well.
    may_hold = sequence.has_room_to_hold(book, run) and today["held"] < MOST_PER_AGENT + daily_limit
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
    if is_booking and not ruling.obstacle:
        today["booked"] = today.get("booked", 0) + 1
    if after:
        successors.link(book, after, message, why)
    book.save(run, message)
    sequence.carry_out(book, message, facts, ruling, detail=fault if ruling.refusal == Halt.BROKEN_TEMPLATE else "")
    return Decision(message, run, book.paused)


def _unstored(claim: Claim, ruling: Ruling) -> Decision:
    """Tell the caller the ruling, for a message that is not written."""
    message, fault = claim.draft()
    reason = ruling.refusal or ruling.holds[0]
    message.state = HALT_STATES[ruling.refusal] if ruling.refusal else State.HELD
    message.code, message.detail = reason.value, fault if reason == Halt.BROKEN_TEMPLATE else str(reason.label)
    return Decision(message, claim.run, claim.book.paused, stored=False)
