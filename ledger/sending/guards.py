"""The guards. Each is one question about one message, and every way of sending asks them all."""

from collections.abc import Callable, Iterator
from datetime import datetime

from ledger.models import Agent, Message, Run
from ledger.sending.facts import Facts
from ledger.states import Channel, Halt, Hold
from ledger.values import phones, quiet_hours


def opted_out(message: Message, facts: Facts) -> bool:
    return message.channel == Channel.SMS and facts.has_opted_out(message)


def country_not_allowed(message: Message, facts: Facts) -> bool:
    allowed = facts.agent.allowed_countries
    return bool(allowed) and message.channel == Channel.SMS and phones.region_of(message.recipient) not in allowed


def recipient_not_allowed(message: Message, facts: Facts) -> bool:
    allowed = facts.agent.allowed_recipients
    return bool(allowed) and message.recipient not in allowed


def sender_not_allowed(message: Message, facts: Facts) -> bool:
    return not may_use_sender(facts.agent, message.sender)


def may_use_sender(agent: Agent, sender: str) -> bool:
    return not agent.allowed_senders or sender in ("", agent.default_sender, *agent.allowed_senders)


def no_devices(message: Message, facts: Facts) -> bool:
    return message.channel == Channel.PUSH and not facts.devices(message)


def over_budget(message: Message, run: Run, facts: Facts | None = None) -> bool:
    return message.admitted_at is None and run.used >= run.limit


def over_daily_limit(message: Message, run: Run, facts: Facts) -> bool:
    return facts.book.tally.segments_today + facts.segments_to_spend(message) > facts.daily_limit


def over_recipient_limit(message: Message, run: Run, facts: Facts) -> bool:
    return facts.sends_this_hour(message) >= facts.recipient_limit


def looks_alike(message: Message, run: Run, facts: Facts) -> bool:
    return facts.agent.hold_look_alikes and facts.has_look_alike(message)


def always_quiet(message: Message, run: Run, facts: Facts) -> bool:
    return end_of_quiet_hours(message, facts) is None


def needs_approval(message: Message, run: Run, facts: Facts) -> bool:
    return facts.agent.require_approval


# Nobody can approve a message past these. They are asked again just before every attempt.
REFUSALS: dict[Halt, Callable[[Message, Facts], bool]] = {
    Halt.OPTED_OUT: opted_out,
    Halt.COUNTRY_NOT_ALLOWED: country_not_allowed,
    Halt.RECIPIENT_NOT_ALLOWED: recipient_not_allowed,
    Halt.SENDER_NOT_ALLOWED: sender_not_allowed,
    Halt.NO_DEVICES: no_devices,
}

# These keep a message for a person. The first that applies is the reason that the agent hears.
HOLDS: dict[Hold, Callable[[Message, Run, Facts], bool]] = {
    Hold.BUDGET: over_budget,
    Hold.DAILY_LIMIT: over_daily_limit,
    Hold.RECIPIENT_LIMIT: over_recipient_limit,
    Hold.LOOK_ALIKE: looks_alike,
    Hold.QUIET_HOURS: always_quiet,
    Hold.APPROVAL_REQUIRED: needs_approval,
}


def refusal(message: Message, facts: Facts) -> Halt | None:
    if message.expires_at <= facts.book.now:
        return Halt.EXPIRED
    return next((halt for halt, applies in REFUSALS.items() if applies(message, facts)), None)


def holds(message: Message, run: Run, facts: Facts) -> Iterator[Hold]:
    return (hold for hold, applies in HOLDS.items() if applies(message, run, facts))


def end_of_quiet_hours(message: Message, facts: Facts) -> datetime | None:
    """When the recipient may next be disturbed: now, later, or never."""
    start, end, now = facts.agent.quiet_start, facts.agent.quiet_end, facts.book.now
    if start is None or end is None or message.urgent or Hold.QUIET_HOURS in (message.lifted or ()):
        return now
    return quiet_hours.next_allowed(now, facts.time_zones(message), start, end)
