"""The guard sequence. A new message, an approval, a grant, a replay and every kind of successor all pass it."""

from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from ledger.core import charges, progress
from ledger.core.book import Book
from ledger.models import Message, Run
from ledger.sending import guards, limits, successors, waits
from ledger.sending.facts import Facts
from ledger.states import Halt, Hold, State

# A runaway agent can neither fill the disk nor bury the inbox: past these, a call is only counted.
MOST_PER_RUN = 20
MOST_PER_AGENT = 1000
# Holds that end with their cause. Any other still needs its person, even after it has aged out.
_PASSING = (Hold.BUDGET, Hold.POSSIBLE_OPT_OUT)
# Holds that a person lifts for good. The limits are counted afresh if the message passes the sequence again.
_LASTING_LIFTS = (Hold.LOOK_ALIKE, Hold.QUIET_HOURS, Hold.APPROVAL_REQUIRED)
_IN_ORDER = list(Hold)


class Ruling(NamedTuple):
    """What the guards say of a message. With neither a refusal nor a hold, it may go."""

    refusal: Halt | None
    # The first is the reason that the agent hears.
    holds: list[Hold]
    # The holds that a person lifted for this ruling.
    lifted: Collection[str] = ()

    @property
    def obstacle(self) -> str:
        """Say in a sentence why the message does not go, or nothing if it does."""
        if self.refusal:
            return str(self.refusal.label)
        return f"{self.holds[0].label}." if self.holds else ""


def judge(
    book: Book, message: Message, facts: Facts, *, lifting: Collection[str] = (), most_holds: int | None = None
) -> Ruling:
    """Ask every guard, and change nothing. Nobody can lift a refusal or a possible opt-out."""
    refusal = guards.refusal(book, message, facts)
    if refusal or message.variables is not None:
        return Ruling(refusal or Halt.BROKEN_TEMPLATE, [])
    lifted = {*lifting, *(message.lifted or ())} - {Hold.POSSIBLE_OPT_OUT}
    standing = {hold for hold in message.holds or () if hold not in _PASSING}

    def applies(hold: Hold) -> bool:
        guard = guards.HOLDS.get(hold)
        return hold not in lifted and (hold in standing or (guard is not None and guard(book, message, facts)))

    return Ruling(None, list(islice(filter(applies, _IN_ORDER), most_holds)), lifted)


def carry_out(book: Book, message: Message, facts: Facts, ruling: Ruling, *, detail: str = "") -> None:
    """Refuse, hold or queue the message, as the ruling says. `detail` replaces a refusal's usual words."""
    if ruling.refusal and message.state:
        progress.halt_and_note(book, message, ruling.refusal)
    elif ruling.refusal:
        progress.halt(book, message, ruling.refusal, detail)
    elif ruling.holds:
        progress.hold(book, message, ruling.holds)
    else:
        message.lifted = [hold for hold in _LASTING_LIFTS if hold in ruling.lifted] or None
        _release(book, message, facts)


def has_room_to_hold(book: Book, run: Run) -> bool:
    return run.held < MOST_PER_RUN and book.tally.held < MOST_PER_AGENT


def _release(book: Book, message: Message, facts: Facts) -> None:
    """Spend what the message costs, and queue it."""
    # First, so that a correction takes over the slot of the wording that it stops, and raises no budget.
    successors.stop_predecessors(book, message)
    charges.take_slot(book, message)
    limits.charge(book, message, guards.leaving_day(book, message, facts))
    message.admitted_at = message.due_at = max(book.now, message.send_at or book.now)
    message.holds = None
    book.move(message, State.QUEUED)
    facts.remember(message)
    waits.wait_for_its_time(book, message, facts)
