"""What a message uses: a slot of its run, and of a UTC day its segments, money, and room to be stored.

A message is charged to the day on which it is to leave. Money is in millionths of SMSGUARD_CURRENCY.
"""

from datetime import date, timedelta
from typing import Any, NamedTuple

from django.conf import settings

from ledger.core.book import Book
from ledger.models import Message
from ledger.states import NOT_SENT, ON_ITS_WAY, Channel, Halt, State
from ledger.values import phones

MOST_LAG = timedelta(minutes=5)
PRICES_LAST = timedelta(days=30)


class Price(NamedTuple):
    """What a segment to one country cost, as `Tally.countries` keeps it."""

    micros: int
    seen_on: str
    # Empty for SMSGUARD_CURRENCY. Any other is not converted, so it can be shown but not counted.
    other_currency: str = ""


def recent_price(countries: dict[str, Any], region: str, day: date) -> Price | None:
    price = Price(*countries[region]) if countries.get(region) else None
    return price if price and price.seen_on >= (day - PRICES_LAST).isoformat() else None


def today(book: Book) -> date:
    """Return the UTC day. Once one machine has begun a day, another whose clock lags a little does not turn it back."""
    begun = book.tally.day
    return begun if begun and begun == (book.now + MOST_LAG).date() else book.now.date()


def counts(book: Book, day: date) -> dict[str, int]:
    """Return the day's counts, which the caller may change."""
    tally, current = book.tally, today(book)
    if tally.day != current:
        # Measured from the earlier of the two, so that a clock which jumps ahead and comes back loses nothing.
        oldest = (min(tally.day or current, current) - timedelta(days=1)).isoformat()
        tally.day, tally.days = current, {name: used for name, used in tally.days.items() if name >= oldest}
    return tally.days.setdefault(day.isoformat(), {"segments": 0, "spent": 0, "held": 0, "refused": 0})  # type: ignore[no-any-return]


def segments_to_charge(message: Message, day: date) -> int:
    """A replay has been counted already, unless that was for another day."""
    return 0 if message.charged_on == day else message.segments


def charge(book: Book, message: Message, day: date, estimate: int) -> None:
    """Count the message's segments against that day, and reserve its estimated price."""
    used = counts(book, day)
    used["segments"] += segments_to_charge(message, day)
    used["spent"] += estimate
    message.charged_on, message.estimate_micros, message.charged_micros = day, estimate, estimate


def take_slot(book: Book, message: Message) -> None:
    """Count the message against its run, if it does not count yet."""
    if message.admitted_at is None:
        run = book.run(message)
        run.used += 1
        # Only a person's say gets a message here without a free slot, and that adds one.
        run.limit = max(run.limit, run.used)
        message.admitted_at = message.left_at or book.now


def free_slot(book: Book, message: Message) -> None:
    """Give its run back the slot of a message that ended unsent, if it still has one."""
    if message.admitted_at:
        book.run(message).used -= 1
        message.admitted_at = None


def correct(book: Book, message: Message) -> None:
    """Bring the charge into line with what has become of the message."""
    if message.halt == Halt.REPLACED and message.state in NOT_SENT:
        free_slot(book, message)
    elif message.left_at:
        # A provider can still prove that a message went out, after a person found that it had not.
        take_slot(book, message)
    day = message.charged_on
    if day is None:
        return
    stayed = message.left_at is None and message.state not in ON_ITS_WAY
    # A price in another currency is not converted, so the estimate stands.
    price = message.cost_micros if message.currency == settings.SMSGUARD_CURRENCY else None
    owed = 0 if stayed else message.estimate_micros if price is None else price
    used = book.tally.days.get(day.isoformat(), {"segments": 0, "spent": 0})
    used["spent"] += (owed or 0) - (message.charged_micros or 0)
    message.charged_micros = owed
    if stayed and (message.send_at or message.halt == Halt.REPLACED or message.state == State.HELD):
        used["segments"] -= message.segments
        message.charged_on = None
    if message.cost_micros and message.channel == Channel.SMS and message.recipient:
        _note_price(book, message, per_segment=-(-message.cost_micros // message.segments))


def _note_price(book: Book, message: Message, per_segment: int) -> None:
    """Keep the country's latest price. One that cannot be counted does not displace one that can."""
    countries, region, day = book.tally.countries, phones.region_of(message.recipient), book.now.date()
    if message.currency == settings.SMSGUARD_CURRENCY:
        countries[region] = [per_segment, day.isoformat()]
        return
    known = recent_price(countries, region, day)
    if message.currency and (known is None or known.other_currency):
        countries[region] = [per_segment, day.isoformat(), message.currency]
