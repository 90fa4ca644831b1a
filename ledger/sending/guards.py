"""The guards. Each is one question about one message, and ledger.sending.sequence asks them in order."""

from collections.abc import Callable, Sequence
from datetime import date, datetime

from ledger.core import charges
from ledger.core.book import Book
from ledger.models import Agent, Message, Run
from ledger.sending import history, limits
from ledger.sending.facts import Consent, Facts
from ledger.sending.history import Span
from ledger.states import Channel, Halt, Hold
from ledger.values import phones, quiet_hours

type Guard = Callable[[Book, Message, Facts], bool]
NON_GEOGRAPHIC = "001"


def has_expired(book: Book, message: Message, facts: Facts) -> bool:
    return message.expires_at <= book.now


def opted_out(book: Book, message: Message, facts: Facts) -> bool:
    return any(said != Consent.IN_DOUBT for said in facts.consent(message))


def country_not_allowed(book: Book, message: Message, facts: Facts) -> bool:
    if message.channel != Channel.SMS:
        return False
    region, allowed = phones.region_of(message.recipient), book.agent.allowed_countries
    if region == NON_GEOGRAPHIC:
        return not book.agent.allow_non_geographic
    return bool(allowed) and region not in allowed


def recipient_not_allowed(book: Book, message: Message, facts: Facts) -> bool:
    allowed = book.agent.allowed_recipients
    return bool(allowed) and message.recipient not in allowed


def sender_not_allowed(book: Book, message: Message, facts: Facts) -> bool:
    """An answer to a reply leaves from the number that the person wrote to, which the agent did not choose."""
    return not message.in_reply_to and not may_use_sender(book.agent, message.sender)


def may_use_sender(agent: Agent, sender: str) -> bool:
    return not agent.allowed_senders or sender in ("", agent.default_sender, *agent.allowed_senders)


def no_devices(book: Book, message: Message, facts: Facts) -> bool:
    return message.channel == Channel.PUSH and not facts.devices(message)


def may_have_opted_out(book: Book, message: Message, facts: Facts) -> bool:
    return Consent.IN_DOUBT in facts.consent(message)


def has_no_slot(book: Book, message: Message, facts: Facts) -> bool:
    return over_budget(message, book.run(message))


def over_budget(message: Message, run: Run) -> bool:
    return message.admitted_at is None and run.used >= run.limit


def over_daily_limit(book: Book, message: Message, facts: Facts) -> bool:
    day = leaving_day(book, message, facts)
    used = limits.usage(book.agent, book.tally, day)
    return used.segments + charges.segments_to_charge(message, day) > used.segment_limit


def over_spend_limit(book: Book, message: Message, facts: Facts) -> bool:
    cap = limits.spend_limit(book.agent)
    if cap is None or message.channel != Channel.SMS:
        return False
    used = limits.usage(book.agent, book.tally, leaving_day(book, message, facts))
    return used.spent_micros + limits.estimate(book, message) > cap


def over_recipient_limit(book: Book, message: Message, facts: Facts) -> bool:
    busiest = history.busiest_hour(message, leaving(book, message, facts), facts.others(message), book.now)
    return busiest >= book.agent.limit("recipient_limit")


def looks_alike(book: Book, message: Message, facts: Facts) -> bool:
    return bool(look_alikes(book, message, facts))


def look_alikes(book: Book, message: Message, facts: Facts) -> list[Message]:
    others = facts.others(message) if book.agent.hold_look_alikes else []
    return others and list(history.look_alikes(message, leaving(book, message, facts), others, book.now))


def always_quiet(book: Book, message: Message, facts: Facts) -> bool:
    return end_of_quiet_hours(book, message, facts) is None


def needs_approval(book: Book, message: Message, facts: Facts) -> bool:
    return book.agent.require_approval


# Nobody can approve a message past these. They are asked again just before every attempt.
REFUSALS: dict[Halt, Guard] = {
    Halt.EXPIRED: has_expired,
    Halt.OPTED_OUT: opted_out,
    Halt.COUNTRY_NOT_ALLOWED: country_not_allowed,
    Halt.RECIPIENT_NOT_ALLOWED: recipient_not_allowed,
    Halt.SENDER_NOT_ALLOWED: sender_not_allowed,
    Halt.NO_DEVICES: no_devices,
}

# These keep a message for a person. A hold that is missing here is given to a message when it is made.
HOLDS: dict[Hold, Guard] = {
    Hold.POSSIBLE_OPT_OUT: may_have_opted_out,
    Hold.BUDGET: has_no_slot,
    Hold.DAILY_LIMIT: over_daily_limit,
    Hold.SPEND_LIMIT: over_spend_limit,
    Hold.RECIPIENT_LIMIT: over_recipient_limit,
    Hold.LOOK_ALIKE: looks_alike,
    Hold.QUIET_HOURS: always_quiet,
    Hold.APPROVAL_REQUIRED: needs_approval,
}


def refusal(book: Book, message: Message, facts: Facts) -> Halt | None:
    for reason, applies in REFUSALS.items():
        if applies(book, message, facts):
            return reason
    return None


def leaving(book: Book, message: Message, facts: Facts) -> Span:
    """Return the time that the message is wanted, and the time that quiet hours let it go."""
    wanted = max(book.now, message.send_at or book.now)
    return Span(wanted, end_of_quiet_hours(book, message, facts) or wanted)


def leaving_day(book: Book, message: Message, facts: Facts) -> date:
    return max(charges.today(book), leaving(book, message, facts).latest.date())


def end_of_quiet_hours(book: Book, message: Message, facts: Facts) -> datetime | None:
    zones = facts.time_zones(message) if book.agent.quiet_start is not None else ()
    return quiet_until(message, book.agent, zones, book.now)


def quiet_until(message: Message, agent: Agent, zones: Sequence[str], now: datetime) -> datetime | None:
    """Return when the recipient may first be disturbed, from the time that the message is wanted. None means never."""
    start, end, wanted = agent.quiet_start, agent.quiet_end, max(now, message.send_at or now)
    if start is None or end is None or message.urgent or Hold.QUIET_HOURS in (message.lifted or ()):
        return wanted
    return quiet_hours.next_allowed(wanted, zones, start, end)
