"""An agent's two daily limits, in segments and in money, and the estimate that a message reserves."""

from datetime import date, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.conf import settings

from ledger import ids
from ledger.core import charges, store
from ledger.core.book import Book
from ledger.models import Agent, AgentCountry, Message, Tally
from ledger.states import Channel
from ledger.values import phones

PRICES_LAST = timedelta(days=30)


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
    region, oldest = phones.region_of(message.recipient), (book.now.date() - PRICES_LAST).isoformat()
    prices = _recent([book.tally.countries], region, oldest)
    if not prices and spend_limit(book.agent) is not None:
        everyones = Tally.objects.filter(countries__has_key=region, agent__sandbox=book.agent.sandbox)
        prices = _recent(list(everyones.values_list("countries", flat=True)), region, oldest)
    return message.segments * max(prices, default=_micros(settings.SMSGUARD_CAUTIOUS_PRICE))


def charge(book: Book, message: Message, day: date) -> None:
    charges.charge(book, message, day, estimate(book, message))
    region = phones.region_of(message.recipient) if message.channel == Channel.SMS else None
    if region and region not in book.tally.countries:
        book.tally.countries[region] = []
        first = store.table(AgentCountry).new(id=ids.new_id(), agent_id=book.agent.id, region=region, first_at=book.now)
        book.save(first)


def _recent(price_lists: list[dict[str, Any]], region: str, oldest: str) -> list[int]:
    known = [prices[region] for prices in price_lists if prices.get(region)]
    return [micros for micros, seen_on in known if seen_on >= oldest]


def _micros(amount: Decimal) -> int:
    return int(amount * 1_000_000)
