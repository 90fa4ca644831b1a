from datetime import timedelta
from decimal import Decimal

import pytest

from ledger.actions import cancel, review
from ledger.models import Attempt, Event, Message
from ledger.providers.infrai import Infrai
from ledger.providers.reads import Usage
from ledger.reconcile import look_ups, reading
from tests.fakes.infrai import Bill
from tests.fakes.script import drop, refuse, respond
from tests.ledger.reconcile.conftest import NOON
from tests.ledger.reconcile.helpers import alerts, forget, reconcile, said, send
from tests.support.caller import stored, work


def retry(clock):
    clock.advance(70)
    work()


def alter_bill(infrai, monkeypatch, change):
    true_row = infrai.usage_row
    monkeypatch.setattr(infrai, "usage_row", lambda: (row := true_row()) | change(row))


def test_an_absent_row_means_zero_and_sandbox_traffic_never_counts(add_agent, infrai):
    send(add_agent(sandbox=True), 2)

    report = reconcile()

    assert (report.status, report.billed, report.expected_high, alerts()) == ("clean", 0, 0, 0)
    assert reading.latest() == [report]


def test_outside_sends_are_counted_in_plain_words(caller, infrai):
    send(caller, 4)
    assert "a single outside send would have shown" in said(reconcile())
    infrai.send_outside(3)

    report = reconcile()

    assert report.summary == "The bill has 3 sends that the ledger does not; something else is using this key."
    assert (report.status, report.billed, report.extra, report.cost_micros) == ("gap", 7, 3, 7 * 7475)


def test_a_send_that_the_bill_lacks_is_a_gap(caller, infrai):
    send(caller, 3)
    infrai.metered.pop()

    assert reconcile().summary == "The ledger has 1 send that the bill does not."


@pytest.mark.parametrize("counted", [0, 1, 3])
def test_failed_calls_may_be_counted_and_still_hide_no_outside_send(caller, infrai, monkeypatch, counted):
    infrai.queue(*[refuse("INVALID_ARGUMENT")] * 3)
    send(caller, 5)
    alter_bill(infrai, monkeypatch, lambda row: {"calls": row["calls"] + counted})
    assert reconcile().status == "clean"

    for _ in range(3):
        infrai.send_outside()
        assert reconcile().status == "gap"


@pytest.mark.parametrize("went_out", [False, True])
@pytest.mark.parametrize("outside", [0, 3, 25])
def test_unknowns_hide_no_more_than_they_can_cost_and_the_headline_says_how_many(caller, infrai, went_out, outside):
    infrai.queue(*[refuse("INVALID_ARGUMENT")] * 25, *[drop(accepted=went_out)] * 4)
    send(caller, 25 + 4 + 45)
    infrai.send_outside(outside)

    report = reconcile()

    beyond_the_certain = outside + 4 * went_out
    assert report.status == ("gap" if beyond_the_certain > 4 else "clean")
    if 0 < beyond_the_certain <= 4:
        assert f"up to {beyond_the_certain} outside sends could be hiding" in report.summary
        assert report.tone != "good"


@pytest.mark.parametrize(
    ("fields", "cost", "status"),
    [
        ({"text": "a" * 400}, 3 * 0.007475, "clean"),
        ({"text": "a" * 400}, 4 * 0.007475, "gap"),
        ({"to": "+447400123456"}, 0.5, "clean"),
        ({"to": "+447400123456"}, 0.6, "gap"),
    ],
)
def test_an_unknown_may_cost_its_segments_at_its_countrys_price_or_a_cautious_one(caller, infrai, fields, cost, status):
    send(caller)
    infrai.price = Decimal(f"{cost:.6f}")
    infrai.queue(drop(accepted=True))
    send(caller, **fields)

    assert reconcile().status == status


def test_a_send_without_a_price_is_bounded_too(caller, infrai, monkeypatch):
    _, unpriced = send(caller, 2)
    Attempt.objects.filter(message=unpriced["id"]).update(cost_micros=None, polls=1)
    assert reconcile().status == "clean"

    alter_bill(infrai, monkeypatch, lambda row: {"cost": row["cost"] * 1.5})
    assert reconcile().status == "gap"


def test_an_unpriced_unknown_does_not_let_failed_calls_hide_outside_sends(caller, infrai):
    infrai.queue(drop(accepted=True), *[refuse("INVALID_ARGUMENT")] * 8)
    send(caller, 10)
    infrai.send_outside(2)

    report = reconcile()

    assert (report.status, report.extra) == ("gap", 2)


@pytest.mark.parametrize(("factor", "word"), [(2, "more"), (0.5, "less")])
def test_a_cost_that_differs_is_a_gap_though_the_count_fits(caller, infrai, monkeypatch, factor, word):
    send(caller, 4)
    alter_bill(infrai, monkeypatch, lambda row: {"cost": row["cost"] * factor})

    report = reconcile()

    assert (report.status, report.extra, report.missing) == ("gap", 0, 0)
    assert f"USD {word} than" in report.summary


@pytest.mark.parametrize(("cost", "status"), [(0.0224, "clean"), (0.0225, "clean"), (0.02241, "gap"), (0.0226, "gap")])
def test_the_bill_may_be_rounded_by_its_last_decimal_only(caller, infrai, monkeypatch, cost, status):
    send(caller, 3)
    alter_bill(infrai, monkeypatch, lambda row: {"cost": cost})

    assert reconcile().status == status


def test_a_missing_price_is_never_zero(caller, infrai, monkeypatch):
    send(caller, 2)
    Attempt.objects.update(cost_micros=None, polls=1)
    report = reconcile()
    assert report.status == "clean"
    assert "Not yet priced in the ledger: 2 sends" in said(report)

    monkeypatch.setattr(Infrai, "usage", lambda _: Usage(30, 2, 0, None))
    report = reconcile()
    assert (report.status, report.cost_micros) == ("clean", None)


@pytest.mark.parametrize(
    ("went_out", "failures", "finding"),
    [
        ((True, True), False, "all went"),
        ((True, True), True, "all went"),
        ((False, False), False, "none went"),
        ((False, False), True, "none went"),
        ((True, False), False, "that 1 went"),
        # Two calls and one failure also fit two sends, the failure being someone else's.
        ((True, False), True, "1 to 2 went"),
    ],
)
def test_the_totals_give_evidence_on_unknowns_and_settle_nothing(caller, infrai, went_out, finding, failures):
    infrai.bill = Bill(calls_include_failures=failures)
    infrai.queue(*(drop(accepted=accepted) for accepted in went_out))
    send(caller, 3)

    report = reconcile()

    assert report.status == "clean"
    assert "2 with an unknown outcome" in said(report)
    assert finding in reading.evidence("infrai")
    assert Message.objects.filter(state="unknown").count() == 2


@pytest.mark.parametrize("went_out", [False, True])
def test_a_wrong_verdict_by_a_person_raises_no_alarm(caller, infrai, went_out):
    infrai.queue(drop(accepted=went_out))
    review.settle_unknown([stored(caller.send()).id], sent=not went_out, by="ann")

    assert reconcile().status == "clean"


def test_calls_that_never_reached_the_provider_hide_nothing(caller, infrai):
    with infrai.outage():
        send(caller, 2)
    infrai.send_outside()

    assert reconcile().extra == 1


@pytest.mark.parametrize("billed", [False, True])
def test_the_last_vendor_down_may_have_gone_out(caller, infrai, billed):
    infrai.queue(respond(503, {"ok": False, "error": {"code": "VENDOR_DOWN"}}, accepted=billed))
    caller.send()

    report = reconcile()

    assert report.status == "clean"
    assert "1 last refused with VENDOR_DOWN" in said(report)


def test_a_vendor_down_that_was_retried_hides_nothing(caller, infrai, clock):
    infrai.queue(refuse("VENDOR_DOWN"))
    caller.send()
    retry(clock)
    assert reconcile().status == "clean"

    infrai.send_outside()
    assert reconcile().status == "gap"


@pytest.mark.parametrize("counted", [False, True])
def test_a_replayed_answer_is_one_send_dated_from_the_first_call(caller, infrai, clock, configure, counted):
    configure(INFRAI_IDEMPOTENCY_WINDOW="86400")
    infrai.bill = Bill(calls_include_replays=counted)
    infrai.queue(drop(accepted=True))
    caller.send()
    clock.advance(hours=5)
    work()
    assert Attempt.objects.filter(idempotent_replay=True).count() == 1
    assert (reconcile().status, reconcile().could_hide) == ("clean", 0)

    clock.set(NOON + timedelta(days=30, hours=1))
    [rolling] = [r for r in reconcile().readings if (r["window"], r["counting"]) == ("rolling", "sends only")]
    assert (reconcile().status, rolling["calls_high"]) == ("clean", 0)


@pytest.mark.parametrize("refunded", [False, True])
def test_a_cancelled_send_may_be_billed_or_not(caller, infrai, refunded):
    send(caller, 2)
    Attempt.objects.filter(provider_message_id=infrai.accepted[1].id).update(delivery="cancelled")
    del infrai.metered[1 : 1 + refunded]

    assert reconcile().status == "clean"


def test_a_message_cancelled_before_its_call_is_not_expected(caller, infrai):
    cancel.cancel([stored(caller.send(wait=False)).id], by="ann")
    infrai.send_outside()

    assert reconcile().extra == 1


def test_a_young_send_may_be_unbilled_and_an_old_one_may_not(caller, infrai, clock, settings):
    settings.SMSGUARD_BILL_LAG, infrai.bill = 900, Bill(lag=3600)
    send(caller, 2)
    assert "2 too recent" in said(report := reconcile())
    assert report.status == "clean"

    clock.advance(901)
    assert reconcile().missing == 2


@pytest.mark.parametrize("before_the_count", [False, True])
def test_a_send_made_while_the_bill_is_read_raises_no_alarm(caller, infrai, monkeypatch, before_the_count):
    read = Infrai.usage

    def usage(provider):
        send(caller, before_the_count)
        bill = read(provider)
        send(caller, not before_the_count)
        return bill

    monkeypatch.setattr(Infrai, "usage", usage)

    assert reconcile().status == "clean"


def test_a_call_in_flight_may_be_billed(caller, infrai, clock):
    caller.send()
    Attempt.objects.update(outcome="pending", lease_until=clock.now(), finished_at=None, provider_message_id="")

    assert "1 in flight" in said(report := reconcile())
    assert report.status == "clean"


def test_the_cost_tells_a_dear_outside_send_from_a_young_one_of_ours(caller, infrai, clock, settings):
    settings.SMSGUARD_BILL_LAG, infrai.bill = 900, Bill(lag=600)
    caller.send()
    infrai.price = Decimal("0.05")
    infrai.send_outside(at=clock.now().timestamp() - 3600)

    assert reconcile().status == "gap"


def test_one_extra_and_one_missing_send_do_not_cancel_out(caller, infrai):
    lost, _ = send(caller, 2)
    forget(infrai, infrai.accepted[0])
    infrai.metered.pop(0)
    infrai.send_outside()

    report = reconcile()

    assert (report.status, report.billed, report.extra, report.missing) == ("gap", 2, 1, 1)
    [named] = report.discrepancies
    assert (named.kind, named.provider_message_id, str(named.message_id)) == ("missing", lost["message_id"], lost["id"])
    assert Event.objects.filter(kind="finding", message_id=lost["id"]).count() == 1


def test_look_ups_are_bounded_and_go_on_where_they_stopped(caller, infrai, monkeypatch):
    monkeypatch.setattr(look_ups, "MOST_LOOK_UPS", 2)
    send(caller, 3)

    assert "Still unconfirmed: 1 id" in said(reconcile())
    assert "unconfirmed" not in said(reconcile())
    assert len([path for _, path in infrai.requests if "/status/" in path]) == 3


def test_a_day_of_traffic_at_the_edge_is_no_room_for_an_outside_send(caller, infrai, clock):
    for hours in (-6, 6, 18):
        clock.set(NOON + timedelta(hours=hours))
        send(caller, 5)
    clock.set(NOON + timedelta(days=30))
    assert (reconcile().status, reconcile().billed) == ("clean", 10)

    infrai.send_outside()
    report = reconcile()

    assert (report.status, report.extra) == ("gap", 1)
    assert "between two readings" in said(report)


@pytest.mark.parametrize("window", ["calendar", "calendar+1"])
@pytest.mark.parametrize("skew", [-60, 60])
def test_a_bill_read_at_midnight_may_be_of_either_day(caller, infrai, clock, window, skew):
    for day in range(3):
        clock.set(NOON + timedelta(days=day))
        send(caller, day + 1)
    infrai.bill, infrai.clock = Bill(window=window), lambda: clock.now().timestamp() + skew
    clock.set(NOON + timedelta(days=30, hours=12))

    assert reconcile().status == "clean"
