"""An agent's two daily limits, in segments and in money, and the estimate that a message reserves."""

from collections.abc import Callable, Iterable
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from django.conf import settings

from ledger import ids
from ledger.core import charges, store
from ledger.core.book import Book
from ledger.models import Agent, AgentCountry, Message, Tally
from ledger.states import Channel
from ledger.values import phones

# For each region, as `Tally.countries` keeps them.
type PriceList = dict[str, Any]


class Usage(NamedTuple):
    segments: int
    segment_limit: int
    spent_micros: int
    spend_limit_micros: int | None


def usage(agent: Agent, tally: Tally, day: date) -> Usage:
    """Return what has left on that UTC day or is booked to, beside the agent's limits."""
    used = tally.days.get(day.isoformat(), {})
    return Usage(used.get("segments", 0), agent.limit("daily_limit"), used.get("spent", 0), spend_limit(agent))


def spend_limit(agent: Agent) -> int | None:
    cap = settings.SMSGUARD_DAILY_SPEND if agent.daily_spend is None else agent.daily_spend
    return None if cap is None else _micros(cap)


def estimate(book: Book, message: Message) -> int:
    """Estimate the price from what a segment to that country lately cost, or else from the cautious price."""
    if message.channel != Channel.SMS:
        return 0
    region = phones.region_of(message.recipient)

    def everyones() -> Iterable[PriceList]:
        # Only a cap is worth a query.
        if spend_limit(book.agent) is None:
            return ()
        tallies = Tally.objects.filter(countries__has_key=region, agent__sandbox=book.agent.sandbox)
        return tallies.values_list("countries", flat=True)

    price = segment_price(region, book.now.date(), book.tally.countries, everyones)
    micros = price.micros if price and not price.other_currency else _micros(settings.SMSGUARD_CAUTIOUS_PRICE)
    return message.segments * micros


def segment_price(
    region: str, day: date, own: PriceList, everyones: Callable[[], Iterable[PriceList]]
) -> charges.Price | None:
    """Return the agent's own recent price, or else the highest of any agent's. One in another currency comes last."""
    price = charges.recent_price(own, region, day)
    if price and not price.other_currency:
        return price
    known = filter(None, (charges.recent_price(prices, region, day) for prices in everyones()))
    return max(known, key=lambda other: (not other.other_currency, other.micros), default=price)


def charge(book: Book, message: Message, day: date) -> None:
    charges.charge(book, message, day, estimate(book, message))
    region = phones.region_of(message.recipient) if message.channel == Channel.SMS else None
    if region and region not in book.tally.countries:
        book.tally.countries[region] = []
        first = store.table(AgentCountry).new(id=ids.new_id(), agent_id=book.agent.id, region=region, first_at=book.now)
        book.save(first)


def _micros(amount: Decimal) -> int:
    return int(amount * 1_000_000)
