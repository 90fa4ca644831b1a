"""A card's estimate is the one that the spend cap reserves."""

from decimal import Decimal

import pytest

from ledger.actions import approve
from ledger.models import Attempt, Tally
from ledger.reports.prices import Prices
from tests.ledger.admin.console import INBOX, Person, plain
from tests.support.caller import stored

PRICE = 7475
ABROAD = "+447400123456"


@pytest.fixture
def capped(add_agent, infrai):
    return add_agent(daily_spend=Decimal(5), require_approval=True)


def reserved(message):
    [change] = approve.approve({message.id: message.holds}, by="ann")
    return change.message.estimate_micros


def test_they_agree_however_many_texts_have_gone_to_other_countries_since(caller, capped):
    caller.change(run_budget=100)
    caller.send_another(to=ABROAD)
    for _ in range(50):
        caller.send_another()
    held = stored(capped.send(to=ABROAD, text="a" * 200))

    assert Prices().estimate(held) == (2 * PRICE, "USD") == (reserved(held), "USD")


def test_the_card_shows_the_agents_own_price_and_a_newcomers_the_highest(caller, capped, add_agent, clock):
    newcomer = add_agent(daily_spend=Decimal(5), require_approval=True)
    for payer, micros in ((caller, 30_000), (capped, 20_000)):
        Tally.objects.filter(agent=payer.agent).update(countries={"US": [micros, clock.now().date().isoformat()]})
    held = [stored(agent.send_another()) for agent in (capped, newcomer)]
    cards = [plain(card) for card in Person("approver").read(INBOX).split("<article")[1:]]

    for message, shown, micros in zip(held, ("0.02 USD", "0.03 USD"), (20_000, 30_000), strict=True):
        [card] = [card for card in cards if message.text in card]
        assert (f"about {shown}" in card, reserved(message)) == (True, micros)


def test_they_agree_on_a_price_from_a_provider_that_is_not_the_first(caller, capped):
    caller.send_another()
    Attempt.objects.update(provider="twilio")
    held = stored(capped.send())

    assert Prices().estimate(held) == (PRICE, "USD") == (reserved(held), "USD")


def test_neither_goes_by_an_old_price_or_another_countrys(caller, capped, clock):
    caller.send_another()
    clock.advance(days=31)
    caller.send_another(to=ABROAD)
    held = stored(capped.send())

    assert (Prices().estimate(held), reserved(held)) == (None, 500_000)


def test_a_price_in_another_currency_is_shown_but_not_reserved(caller, capped, settings):
    settings.SMSGUARD_CURRENCY = "EUR"
    caller.send_another()
    held = stored(capped.send())

    assert (Prices().estimate(held), reserved(held)) == ((PRICE, "USD"), 500_000)


def test_a_price_in_another_currency_does_not_displace_one_that_the_cap_can_use(caller, clock, settings):
    settings.SMSGUARD_CURRENCY = "EUR"
    caller.send_another()
    tally = caller.agent.tally
    tally.countries = {"US": [9000, clock.now().date().isoformat()]}
    tally.save(update_fields=["countries"])
    caller.send_another()
    waiting = stored(caller.send_another(wait=False))

    assert (Prices().estimate(waiting), waiting.estimate_micros) == ((9000, "EUR"), 9000)
