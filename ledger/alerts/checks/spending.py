"""Early warnings of an agent that costs more than it should."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime, time

from babel import Locale
from django.conf import settings

from ledger.alerts.trouble import A_DAY, MESSAGES, Trouble, page_of
from ledger.models import AgentCountry, Tally
from ledger.sending import limits
from ledger.values.money import as_decimal
from ledger.values.plurals import counted

WARNING_PERCENT = 80


def near_limits(now: datetime) -> Iterator[Trouble]:
    """Find each daily limit that is nearly used up, today or on a day for which texts are booked."""
    for tally in Tally.objects.select_related("agent").defer("countries", "stale_days"):
        for day in map(date.fromisoformat, tally.days):
            if day >= now.date():
                yield from _near_limits_of(tally, day, now.date())


def _near_limits_of(tally: Tally, day: date, today: date) -> Iterator[Trouble]:
    usage = limits.usage(tally.agent, tally, day)
    measures = [
        ("daily limit", usage.segments, usage.segment_limit, _segments),
        ("daily cap in money", usage.spent_micros, usage.spend_limit_micros, _money),
    ]
    for name, used, limit, worded in measures:
        if limit and used * 100 >= limit * WARNING_PERCENT:
            state = "is used" if day == today else f"is booked for {day}"
            title = f"{used * 100 // limit}% of the {name} {state}"
            detail = f"That is {worded(used)} of {worded(limit)} on {day} (UTC). Messages past the limit are held."
            # The time never moves, so each limit is told once for a day.
            midnight = datetime.combine(day, time(), UTC)
            yield Trouble(title, detail, page_of(tally.agent), midnight, tally.agent, subject=f"{name} {day}")


def _segments(count: int) -> str:
    return counted(count, "segment")


def _money(micros: int) -> str:
    return f"{as_decimal(micros)} {settings.SMSGUARD_CURRENCY}"


def new_countries(now: datetime) -> Iterator[Trouble]:
    """Find the countries that agents began to text in the last day. A new agent's very first one is no news."""
    by_agent = defaultdict(list)
    recent = AgentCountry.objects.filter(first_at__gt=now - A_DAY).select_related("agent__tally")
    for country in recent.order_by("first_at", "id"):
        by_agent[country.agent].append(country)
    for agent, countries in by_agent.items():
        is_new_agent = len(agent.tally.countries) <= len(countries)
        for country in countries[1:] if is_new_agent else countries:
            name = Locale("en").territories.get(country.region, country.region)
            title = f"First text to a new country: {name}, {country.region}"
            detail = "If nobody expected that, pause the agent, and list the countries that it may text."
            path = f"{MESSAGES}?agent={agent.id}"
            yield Trouble(title, detail, path, country.first_at, agent, subject=country.region)
