"""45 days of seeded traffic through the real guard, then each day's bill under every reading of it."""

import itertools
import random
import re
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import transaction

from ledger.actions import cancel, review
from ledger.models import Attempt
from ledger.reconcile.explain import explain
from tests.fakes.infrai import DAY, Bill
from tests.fakes.script import accept, drop, fail_after_accepting, refuse
from tests.ledger.reconcile.conftest import NOON
from tests.ledger.reconcile.helpers import alerts, reconcile
from tests.support.caller import stored, work

DAYS = 45
START = NOON - timedelta(hours=12)
WINDOWS = ("rolling", "calendar", "calendar+1")
# The calls of one message, and how often it happens.
SCRIPTS = [
    ([accept()], 60),
    ([refuse("INVALID_ARGUMENT")], 8),
    ([refuse("RATE_LIMIT_USER"), accept()], 6),
    ([refuse("VENDOR_DOWN"), refuse("MAINTENANCE"), accept()], 3),
    ([drop(accepted=True), accept()], 4),
    ([drop(accepted=True), fail_after_accepting(), accept()], 2),
    ([drop(accepted=True)], 1),
    ([refuse("VENDOR_TIMEOUT")], 0.5),
]


def play(caller, infrai, clock, chance):
    """Returns the time of each day's reconciliation. Sends cluster around those times and around midnight."""
    checks = [START + timedelta(days=day, seconds=chance.choice([300, 40_000, 86_000])) for day in range(DAYS)]
    moments = [START + timedelta(days=chance.uniform(0, DAYS)) for _ in range(5 * DAYS)]
    for centre in [*checks, *(check - timedelta(days=30) for check in checks[31:])]:
        moments.append(centre + timedelta(seconds=chance.uniform(-1200, 300)))
    for moment in sorted(moments):
        clock.set(max(moment, clock.now()))
        infrai.price = Decimal(chance.choice(["0.007475"] * 4 + ["0.0412"]))
        [script] = chance.choices(*zip(*SCRIPTS, strict=True))
        infrai.queue(*script)
        message = stored(caller.send_another())
        for _ in script[1:]:
            clock.advance(61)
            work()
        if message.state == "unknown" and len(script) == 1:
            cancel.cancel([message.id], by="ann")
            review.settle_unknown([message.id], sent=chance.random() < 0.5, by="ann")
    Attempt.objects.filter(outcome="accepted").update(delivery="delivered")
    return checks


@contextmanager
def what_if(infrai):
    """Reports and outside sends made inside are undone."""
    metered = list(infrai.metered)
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
    infrai.metered[:] = metered


def is_reported(infrai, clock, count):
    """Plants outside sends for one report. Those that it misses must be within what it says could hide."""
    with what_if(infrai):
        earlier_alerts = alerts()
        infrai.price = Decimal("0.007475")
        infrai.send_outside(count, at=clock.now().timestamp() - 3600)
        report = reconcile()
        if report.status == "gap":
            assert alerts() == earlier_alerts + 1
            return True
    stated = [int(figure) for figure in re.findall(r"[Uu]p to (\d+) outside", " ".join(report.notes))]
    assert count <= max(stated, default=0), (infrai.bill, clock.now(), report.notes)
    return False


def check_reading(infrai, clock, checks, chance):
    """Returns whether each planting was reported."""
    reported = []
    for day, moment in enumerate(checks):
        clock.set(moment)
        if day % 5 == 4:
            reported.append(is_reported(infrai, clock, chance.choice([1, 1, 2, 5])))
        report = reconcile()
        assert report.status == "clean", (infrai.bill, day, report.summary, report.notes)
    assert alerts() == 0
    return reported


def check_explained_gap(infrai, clock, checks):
    for age in range(1, 29):
        infrai.send_outside(2, at=START.timestamp() - age * DAY)
    clock.set(checks[0])
    explain(reconcile(), by="ann", note="Sent before smsguard was installed.")
    for day, moment in enumerate(checks):
        clock.set(moment)
        assert (reconcile().status != "gap", alerts()) == (True, 1), (infrai.bill, day)
        if day == 10:
            assert is_reported(infrai, clock, 4)
        if day == 40:
            is_reported(infrai, clock, 4)


@pytest.mark.timeout(900)
def test_no_false_alarm_and_no_unstated_outside_send(caller, infrai, clock, configure, settings):
    settings.SMSGUARD_BILL_LAG = 900
    configure(INFRAI_IDEMPOTENCY_WINDOW="3600")
    chance = random.Random(5)
    clock.set(START)
    checks = play(caller, infrai, clock, chance)
    assert {kind for _, kind, _ in infrai.metered} == {"sent", "failed", "replayed"}
    assert Attempt.objects.exclude(verdict="").count() >= 3

    reported = []
    for window, failures, replays in itertools.product(WINDOWS, (False, True), (False, True)):
        infrai.bill = Bill(failures, replays, lag=chance.choice([0, 300, 899]), window=window)
        with what_if(infrai):
            reported += check_reading(infrai, clock, checks, chance)
        if failures == replays == (window == "calendar"):
            with what_if(infrai):
                check_explained_gap(infrai, clock, checks)

    print(f"{sum(reported)} of {len(reported)} plantings reported; the others were within the stated uncertainty")
    assert sum(reported) >= 0.7 * len(reported)
