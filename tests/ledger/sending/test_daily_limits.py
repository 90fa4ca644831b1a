from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from ledger.actions import approve
from ledger.models import AgentCountry, Tally
from ledger.sending import limits
from tests.fakes.script import refuse
from tests.support.caller import stored

PRICE, CAUTIOUS = 7475, 500_000
ABROAD = "+447400123456"


def spent(caller, clock):
    return limits.usage(caller.agent, Tally.objects.get(agent=caller.agent), clock.now().date()).spent_micros


def test_a_text_reserves_the_cautious_price_until_the_real_one_corrects_it(caller, clock):
    caller.send_another(wait=False)
    assert spent(caller, clock) == CAUTIOUS
    caller.send_another()
    assert spent(caller, clock) == CAUTIOUS + PRICE
    caller.send_another(wait=False, text="a" * 200)

    assert spent(caller, clock) == CAUTIOUS + 3 * PRICE


def test_past_the_cap_a_text_waits_for_a_person(caller, add_agent, settings, clock):
    add_agent().send_another()
    settings.SMSGUARD_DAILY_SPEND = Decimal("0.02")
    answers = [caller.send_another() for _ in range(3)] + [caller.send_another(to=ABROAD)]
    assert [answer.get("reason") for answer in answers] == [None, None, "spend_limit", "spend_limit"]
    assert approve.approve({stored(answers[2]).id: ["spend_limit"]}, by="ann")[0].done
    clock.advance(days=1)

    assert [caller.send_another()["status"], caller.send_another(to=ABROAD)["status"]] == ["sent", "held"]


def test_the_cap_is_exact_for_calls_at_once(caller):
    caller.change(daily_spend=Decimal("2.60"), run_budget=100)
    with ThreadPoolExecutor(12) as pool:
        statuses = list(pool.map(lambda _: caller.send_another(wait=False)["status"], range(12)))

    assert (statuses.count("queued"), statuses.count("held")) == (5, 7)


def test_a_text_that_never_left_gives_its_money_back(caller, infrai, clock):
    infrai.queue(refuse("INVALID_ARGUMENT"))
    caller.send_another()
    caller.post(f"/v1/messages/{caller.send_another(wait=False)['id']}/cancel")

    assert spent(caller, clock) == 0


def test_a_price_in_another_currency_leaves_the_estimate(caller, settings, clock):
    settings.SMSGUARD_CURRENCY = "EUR"
    caller.send_another()

    assert spent(caller, clock) == CAUTIOUS


def test_each_country_is_noted_once(caller):
    for fields in ({}, {"to": ABROAD}, {}, {"to": ABROAD}):
        caller.send_another(**fields)

    assert sorted(AgentCountry.objects.values_list("region", flat=True)) == ["GB", "US"]


def test_a_send_while_the_clock_is_far_ahead_neither_freezes_nor_resets_the_day(caller, clock):
    caller.change(daily_limit=2, run_budget=100)
    clock.set(clock.now().replace(hour=12))
    caller.send_another()
    clock.advance(days=30)
    caller.send_another()
    caller.send_another()
    clock.advance(days=-30)
    assert [caller.send_another()["status"] for _ in range(2)] == ["sent", "held"]
    clock.advance(days=1)

    assert caller.send_another()["status"] == "sent"
