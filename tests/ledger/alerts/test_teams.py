"""An agent's own team hears of its alerts, and of nothing else."""

import json
import threading

import pytest

from ledger.alerts import channels, deliver
from ledger.alerts.announce import announce
from ledger.alerts.job import raise_and_deliver
from ledger.models import Notice
from tests.fakes.inboxes import FakeWebhook
from tests.fakes.script import drop
from tests.support.processes import eventually


@pytest.fixture
def team():
    with FakeWebhook() as fake:
        yield fake


@pytest.fixture
def shop(add_agent, infrai, team):
    return add_agent("shop", run_budget=1, alert_webhook=team.url)


def test_a_team_learns_nothing_of_other_agents_and_the_operators_hear_all(shop, add_agent, infrai, team, webhook, smtp):
    shop.change(alert_emails=["shop@example.com"])
    infrai.queue(drop(), drop())
    for caller, sends in ((shop, 2), (add_agent("payroll", run_budget=1), 4)):
        for _ in range(sends):
            caller.send_another()
    announce("gap", "1", "The bill has a gap", "", "/admin/")

    raise_and_deliver()

    own = ["1 message waiting for approval (shop)", "1 message with an unknown outcome (shop)"]
    mails = [mail for mail in smtp.received if "shop@" in mail["To"]]
    assert team.headlines == own
    assert [(mail["To"], mail["Subject"]) for mail in mails] == [("shop@example.com", f"smsguard: {t}") for t in own]
    assert "payroll" not in json.dumps(team.received) + "".join(map(str, mails))
    assert len(webhook.received) == 5


def test_a_team_is_told_where_the_operators_have_no_channel(shop, team):
    shop.change(run_budget=0)
    shop.send()
    raise_and_deliver()

    assert team.headlines == ["1 message waiting for approval (shop)"]


def test_an_address_that_the_operators_share_hears_once(shop, webhook, smtp):
    shop.change(run_budget=0, alert_webhook=webhook.url, alert_emails=["ops@example.com"])
    shop.send()
    raise_and_deliver()

    assert (len(webhook.received), len(smtp.received)) == (1, 1)


def test_a_webhook_that_hangs_delays_no_other(add_agent, infrai, team, webhook, monkeypatch):
    monkeypatch.setattr(channels, "TIMEOUT", 120)
    webhook.script.append("drip")
    heard_while_it_hung = []

    def let_go():
        try:
            heard_while_it_hung.append(eventually(lambda: webhook.calls and team.headlines))
        finally:
            webhook.closing.set()

    add_agent("shop", run_budget=0, alert_webhook=team.url).send()
    threading.Thread(target=let_go).start()
    raise_and_deliver()

    assert heard_while_it_hung == [["1 message waiting for approval (shop)"]]


def test_a_retry_does_not_go_to_an_address_that_was_removed(shop, team, clock):
    shop.change(run_budget=0)
    shop.send()
    team.script.append(500)
    raise_and_deliver()

    shop.change(alert_webhook="")
    clock.advance(60)
    raise_and_deliver()

    assert (team.calls, Notice.objects.get().due_at) == (1, None)


def test_a_trouble_that_hits_many_agents_reaches_the_operators_in_few_messages(add_agent, webhook, smtp, monkeypatch):
    monkeypatch.setattr(deliver, "MOST_IN_A_MESSAGE", 6)
    for _ in range(11):
        add_agent(sandbox=True, run_budget=0).send()
    raise_and_deliver()

    assert [len(body["alerts"]) for body in webhook.received] == [6, 5]
    assert all(f"(agent-{index})" in str(webhook.received) for index in range(1, 12))
    assert smtp.received[1]["Subject"].endswith(", and 4 other alerts")
    assert not Notice.objects.filter(sent_at=None).exists()


def test_notices_that_a_turn_had_no_time_for_go_in_the_next(shop, team, monkeypatch):
    shop.change(run_budget=0)
    shop.send()
    with monkeypatch.context() as patch:
        patch.setattr(deliver, "TURN", -1)
        raise_and_deliver()
    assert team.calls == 0

    raise_and_deliver()

    assert len(team.received) == 1
