"""Admission: decides whether each request is a repeat, a refusal, a hold or a new send."""

from collections.abc import Collection
from dataclasses import dataclass, field

from ledger.core import progress
from ledger.core.book import Book
from ledger.errors import KeyRevoked, LedgerError
from ledger.models import Event, Message, Run
from ledger.sending import drafts, guards
from ledger.sending.dispatch import Call, dispatch, wait_out_quiet_hours
from ledger.sending.drafts import Draft, Request
from ledger.sending.facts import Facts
from ledger.states import HALT_STATES, Halt, Hold, State

# A runaway agent can neither fill the disk nor bury the inbox: past these, a call is only counted.
MOST_PER_RUN = 20
MOST_PER_AGENT = 1000
MOST_OTHER_WORDINGS = 5
# Holds that a person lifts for good. The limits are counted afresh if the message is replayed.
LASTING_LIFTS = (Hold.QUIET_HOURS, Hold.APPROVAL_REQUIRED)


@dataclass(slots=True)
class Decision:
    message: Message
    run: Run
    paused: bool = False
    repeat: bool = False
    text_differs: bool = False
    # A repeat of a push that asks for a device or platform which the first did not cover.
    devices_differ: bool = False
    # False for a call past the bounds, whose message was never written.
    stored: bool = True
    calls: list[Call] = field(default_factory=list)


def admit(book: Book, requests: list[Request]) -> list[Decision | LedgerError]:
    """The whole guard, in order, for requests from one agent."""
    runs = drafts.find_runs(book, requests)
    keys = [drafts.key_of(book, request, run) for request, run in zip(requests, runs, strict=True)]
    claimed = book.messages_by_key(set(keys))
    new = drafts.draft_all(
        book, [(r, run, key) for r, run, key in zip(requests, runs, keys, strict=True) if key not in claimed]
    )
    facts = Facts(book, [draft.message for draft in new.values() if isinstance(draft, Draft)])

    decisions: list[Decision | LedgerError] = []
    for request, run, key in zip(requests, runs, keys, strict=True):
        if request.key_id not in book.live_key_ids:
            decisions.append(KeyRevoked("This API key has been revoked."))
        elif key in claimed:
            # Before any limit, so that a repeat always hears what really became of its text.
            decisions.append(_repeat(book, request, claimed[key], run))
        elif isinstance(draft := new[id(request)], LedgerError):
            decisions.append(draft)
        else:
            decisions.append(decision := _decide(book, draft, facts))
            if decision.stored:
                claimed[key] = draft.message
            if request.wait:
                decision.calls = dispatch(book, draft.message, facts)
    return decisions


def _repeat(book: Book, request: Request, message: Message, run: Run) -> Decision:
    message.repeats += 1
    message.last_repeat_at = book.now
    book.save(message)
    wording, others = request.wording(), message.other_wordings or []
    differs = wording != message.wording and not message.redacted_at
    if differs and wording not in others and len(others) < MOST_OTHER_WORDINGS:
        message.other_wordings = [*others, wording]
        book.note(Event.Kind.REWORDED, message, by=Event.BY_AGENT, note=request.as_asked())
    narrowed = message.platform not in ("", request.platform) or message.device_id not in ("", request.device_id)
    return Decision(message, run, book.paused, repeat=True, text_differs=differs, devices_differ=narrowed)


def _decide(book: Book, draft: Draft, facts: Facts) -> Decision:
    message, run = draft.message, draft.run
    if reason := guards.refusal(message, facts):
        stored = _refuse(book, draft, reason)
    elif draft.fault:
        stored = _refuse(book, draft, Halt.BROKEN_TEMPLATE, draft.fault)
    elif first_hold := next(guards.holds(message, run, facts), None):
        stored = _hold_new(book, draft, first_hold, facts)
    else:
        book.add(message, run)
        release(book, message, facts)
        stored = True
    return Decision(message, run, book.paused, stored=stored)


def _refuse(book: Book, draft: Draft, reason: Halt, detail: str = "") -> bool:
    if draft.run.refused >= MOST_PER_RUN or book.tally.refused_today >= MOST_PER_AGENT:
        _only_count(book, draft, HALT_STATES[reason], reason.value, detail or str(reason.label))
        return False
    draft.run.refused += 1
    book.tally.refused_today += 1
    book.save(book.tally)
    book.add(draft.message, draft.run)
    progress.halt(book, draft.message, reason, detail)
    return True


def _hold_new(book: Book, draft: Draft, first: Hold, facts: Facts) -> bool:
    # Holds that expire or are cancelled give their room back, so the day has a bound as well.
    if not has_room_to_hold(book, draft.run) or book.tally.held_today >= MOST_PER_AGENT + facts.daily_limit:
        _only_count(book, draft, State.HELD, first.value, str(first.label))
        return False
    book.tally.held_today += 1
    book.add(draft.message, draft.run)
    hold(book, draft.message, list(guards.holds(draft.message, draft.run, facts)))
    return True


def _only_count(book: Book, draft: Draft, state: State, code: str, detail: str) -> None:
    draft.message.state, draft.message.code, draft.message.detail = state, code, detail
    book.tally.overflow += 1
    book.tally.last_overflow_at = book.now
    book.save(book.tally)
    if book.has(draft.run):
        draft.run.overflow += 1
        book.save(draft.run)


def has_room_to_hold(book: Book, run: Run) -> bool:
    return run.held < MOST_PER_RUN and book.tally.held < MOST_PER_AGENT


def hold(book: Book, message: Message, reasons: list[Hold]) -> None:
    if message.holds != reasons:
        book.note(Event.Kind.HELD, message, holds=reasons)
    message.holds, message.due_at = reasons, None
    book.move(message, State.HELD, reasons[0].value, str(reasons[0].label))


def release(book: Book, message: Message, facts: Facts) -> None:
    """Spend what the message costs, and queue it."""
    run = book.run(message)
    if message.admitted_at is None:
        run.used += 1
        # Only a person's say gets a message here without a free slot, and that adds one.
        run.limit = max(run.limit, run.used)
    book.tally.segments_today += facts.segments_to_spend(message)
    book.save(run, book.tally)
    facts.remember(message)
    message.admitted_at = message.due_at = book.now
    message.holds = None
    book.move(message, State.QUEUED)
    wait_out_quiet_hours(book, message, facts)


def remaining_holds(message: Message, run: Run, facts: Facts, lifting: Collection[str]) -> list[Hold]:
    """What still keeps a stored message, once a person has lifted some of its holds."""
    # A hold that has merely aged out still needs its person; the budget is the one that a grant can cure.
    earlier = set(message.holds or ()) - {Hold.BUDGET}
    applying = {*earlier, *guards.holds(message, run, facts)} - {*lifting, *(message.lifted or ())}
    return [reason for reason in guards.HOLDS if reason in applying]
