from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from ledger.alerts.job import raise_and_deliver
from ledger.alerts.reading import open_alerts
from ledger.models import AgentCountry
from tests.ledger.admin.console import Person

BRITISH, FRENCH = "+447400123456", "+33612345678"


@pytest.fixture
def shop(add_agent, infrai, clock):
    clock.set(datetime(2030, 3, 1, 12, tzinfo=UTC))
    return add_agent("shop", run_budget=100)


def told_after_each(webhook, caller, sends, **fields):
    told = []
    for _ in range(sends):
        caller.send_another(**fields)
        raise_and_deliver()
        told.append(len(webhook.received))
    return told


def test_the_daily_limit_alerts_at_80_percent_once_a_day(shop, webhook, clock):
    shop.change(daily_limit=5)
    assert told_after_each(webhook, shop, 4) == [0, 0, 0, 1]
    clock.advance(hours=2)
    assert told_after_each(webhook, shop, 1) == [1]

    clock.advance(days=1)

    assert told_after_each(webhook, shop, 4) == [1, 1, 1, 2]
    assert webhook.headlines == ["80% of the daily limit is used (shop)"] * 2


def test_the_cap_in_money_alerts_at_80_percent(shop, infrai, webhook):
    infrai.price = Decimal("0.20")
    shop.change(daily_spend=Decimal(1))

    assert told_after_each(webhook, shop, 4) == [0, 0, 0, 1]
    assert "0.800000 USD of 1.000000 USD" in open_alerts()[0].detail


def test_texts_booked_for_later_are_no_backlog_and_count_toward_their_own_day(shop, webhook, clock):
    shop.change(daily_limit=5)
    told_after_each(webhook, shop, 4, send_at=(clock.now() + timedelta(days=3)).isoformat())
    clock.advance(days=2)
    raise_and_deliver()

    assert webhook.headlines == ["80% of the daily limit is booked for 2030-03-04 (shop)"]


def test_each_new_country_alerts_once_but_not_an_agents_very_first(shop, webhook, clock):
    for to in ("+14155550142", BRITISH, FRENCH, BRITISH):
        shop.send_another(to=to)
        raise_and_deliver()
    assert "shop" in Person("support").read(open_alerts()[0].path)
    clock.advance(days=2)
    shop.send_another(to=BRITISH)
    raise_and_deliver()

    countries = ("United Kingdom, GB", "France, FR")
    assert webhook.headlines == [f"First text to a new country: {country} (shop)" for country in countries]
    assert (open_alerts(), BRITISH[3:] in str(webhook.received)) == ([], False)


def test_an_upgraded_agents_next_country_alerts(shop, webhook):
    shop.send_another()
    AgentCountry.objects.all().delete()

    assert told_after_each(webhook, shop, 1, to=FRENCH) == [1]
