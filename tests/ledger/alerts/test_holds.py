"""People hear of a hold while there is still time to decide."""

import pytest

from ledger.alerts.job import raise_and_deliver
from tests.support.caller import work


@pytest.fixture
def asker(add_agent, infrai):
    return add_agent("shop", require_approval=True, urgent_purposes=["login"])


def watch(clock, webhook, seconds, step=10):
    """Run the job as a worker would, and give the second at which each reminder came."""
    came_at = []
    for second in range(step, seconds + 1, step):
        before = len(webhook.received)
        clock.advance(step)
        raise_and_deliver()
        came_at += [second for body in webhook.received[before:] if body["alert"]["kind"] == "expiring"]
    return came_at


def test_each_urgent_hold_is_told_at_once_and_only_once(asker, webhook):
    for purpose in ("notify", "notify", "login", "login"):
        asker.send_another(purpose=purpose)
        raise_and_deliver()
        raise_and_deliver()

    assert webhook.headlines == [
        "1 message waiting for approval (shop)",
        "1 urgent message waiting for approval (shop)",
        "2 urgent messages waiting for approval (shop)",
    ]


def test_one_agents_alert_does_not_delay_anothers(asker, add_agent, webhook):
    for caller in (asker, add_agent("billing", require_approval=True)):
        caller.send()
        raise_and_deliver()

    assert [body["alert"]["agent"] for body in webhook.received] == ["shop", "billing"]


@pytest.mark.parametrize(("expires_in", "step", "reminded_at"), [(120, 10, 60), (86400, 3600, 82800)])
def test_one_reminder_comes_before_a_hold_expires(asker, webhook, clock, expires_in, step, reminded_at):
    asker.send(expires_in=expires_in)

    [came_at] = watch(clock, webhook, expires_in, step)

    assert reminded_at - step <= came_at <= reminded_at
    work()
    raise_and_deliver()
    assert webhook.headlines[1:] == ["1 held message will soon expire (shop)", "1 message expired unsent (shop)"]


def test_the_rate_limit_never_keeps_a_reminder_past_the_expiry(asker, webhook, clock):
    asker.send_another(expires_in=1200)
    assert len(watch(clock, webhook, 600, step=600)) == 1

    asker.send_another(expires_in=120)

    assert len(watch(clock, webhook, 90)) == 1
