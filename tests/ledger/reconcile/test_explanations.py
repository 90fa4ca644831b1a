from datetime import timedelta

import pytest

from ledger.errors import Invalid, NotPossible
from ledger.models import Alert, Event, Reconciliation
from ledger.reconcile.explain import explain
from tests.fakes.infrai import DAY, Bill
from tests.fakes.script import drop
from tests.ledger.reconcile.conftest import NOON
from tests.ledger.reconcile.helpers import alerts, forget, reconcile, said, send


def test_a_gap_alerts_once_and_again_when_it_grows(caller, infrai, clock):
    infrai.send_outside(2)
    first = reconcile()
    clock.advance(days=1)
    assert (reconcile().status, alerts()) == ("gap", 1)
    assert (Alert.objects.get().detail, Alert.objects.get().path.split("/")[-3]) == (first.summary, str(first.id))

    infrai.send_outside()
    assert (reconcile().extra, reconcile().extra, alerts()) == (3, 3, 2)


def test_a_gap_of_the_same_size_alerts_again_once_the_first_has_gone(caller, infrai, clock):
    infrai.send_outside(at=clock.now().timestamp() - 29 * DAY)
    reconcile()
    clock.advance(days=2)
    assert reconcile().status == "clean"

    infrai.send_outside()
    assert (reconcile().status, alerts()) == ("gap", 2)


def test_an_explained_gap_stays_quiet_as_it_ages_out_while_a_new_one_alerts(caller, infrai, clock):
    for age in (28.5, 20, 10):
        infrai.send_outside(5, at=clock.now().timestamp() - age * DAY)
    explain(reconcile(), by="ann", note="Sent before smsguard was installed.")
    clock.advance(days=2)
    report = reconcile()
    assert (report.status, report.extra, alerts()) == ("explained", 10, 1)

    infrai.send_outside()
    report = reconcile()
    assert (report.status, report.extra, alerts()) == ("gap", 11, 2)


def test_a_new_send_that_took_the_place_of_an_explained_one_shows_in_the_end(caller, infrai, clock):
    infrai.send_outside(at=clock.now().timestamp() - 25 * DAY)
    explain(reconcile(), by="ann", note="A test by hand.")
    clock.advance(days=6)
    infrai.send_outside()
    assert reconcile().status == "explained"

    clock.advance(days=26)
    assert (reconcile().status, alerts()) == ("gap", 2)


@pytest.mark.parametrize("went_out", [False, True])
def test_standing_unknowns_do_not_hide_the_growth_of_an_explained_gap(caller, infrai, clock, went_out):
    infrai.queue(drop(accepted=went_out), drop(accepted=went_out))
    send(caller, 3)
    infrai.send_outside(5)
    explain(reconcile(), by="ann", note="The old deployment.")
    assert reconcile().status == "explained"

    infrai.send_outside()
    assert reconcile().status == "gap"


def test_an_explained_gap_does_not_grow_when_young_sends_come_of_age(caller, infrai, clock, settings):
    settings.SMSGUARD_BILL_LAG, infrai.bill = 900, Bill(lag=600)
    infrai.send_outside(5, at=clock.now().timestamp() - DAY)
    send(caller, 3)
    explain(reconcile(), by="ann", note="The old deployment.")
    clock.advance(days=1)

    assert (reconcile().status, alerts()) == ("explained", 1)


def test_an_explained_shortfall_covers_no_surplus(caller, infrai):
    send(caller, 2)
    infrai.metered.pop()
    explain(reconcile(), by="ann", note="Infrai credited it.")
    assert reconcile().status == "explained"

    infrai.send_outside(2)
    assert reconcile().status == "gap"


def test_explaining_a_lost_message_covers_no_outside_send(caller, infrai):
    send(caller, 2)
    forget(infrai, infrai.accepted[0])
    infrai.metered.pop()
    explain(reconcile(), by="ann", note="Infrai lost it.")
    assert reconcile().status == "explained"

    infrai.send_outside()
    assert reconcile().status == "gap"


def test_an_explanation_needs_a_note_and_a_gap_and_is_recorded_once(caller, infrai):
    with pytest.raises(NotPossible):
        explain(reconcile(), by="ann", note="Nothing")
    infrai.send_outside()
    report = reconcile()
    with pytest.raises(Invalid):
        explain(report, by="ann", note=" ")

    explain(report, by="ann", note="Mine")
    with pytest.raises(NotPossible):
        explain(report, by="bob", note="Mine too")

    assert list(Event.objects.filter(kind="gap_explained").values_list("actor", "note")) == [("ann", "Mine")]


def standing():
    reports = Reconciliation.objects.order_by("id")
    return [(report.status, *(event.actor for event in report.explanations)) for report in reports]


def test_an_explanation_covers_every_report_of_that_gap_and_none_in_which_it_grew(caller, infrai):
    infrai.send_outside()
    reconcile()
    infrai.send_outside()
    _, chosen, _ = reconcile(), reconcile(), reconcile()

    explain(chosen, by="ann", note="Mine")
    reconcile()
    infrai.send_outside()
    reconcile()
    reconcile()

    assert standing() == [("explained", "ann")] * 5 + [("gap",)] * 2


def test_an_explanation_does_not_reach_back_to_an_earlier_gap(caller, infrai, clock):
    infrai.send_outside(at=clock.now().timestamp() - 29 * DAY)
    reconcile()
    clock.advance(days=2)
    reconcile()
    infrai.send_outside()

    explain(reconcile(), by="ann", note="Mine")

    assert standing() == [("gap",), ("clean",), ("explained", "ann")]


def test_a_gap_that_shrank_and_grew_again_is_not_explained(caller, infrai, clock):
    infrai.send_outside(5, at=clock.now().timestamp() - 29 * DAY)
    infrai.send_outside()
    explain(reconcile(), by="ann", note="Mine")
    clock.advance(days=2)
    reconcile()
    infrai.send_outside()

    assert (reconcile().status, reconcile().status, alerts()) == ("gap", "gap", 2)


def steady_traffic(caller, clock):
    for day in range(6):
        clock.set(NOON + timedelta(days=day, hours=1))
        send(caller, 2)


def test_outside_sends_that_exactly_mimic_a_wider_window_are_stated(caller, infrai, clock):
    infrai.bill = Bill(window="calendar")
    steady_traffic(caller, clock)
    clock.set(NOON + timedelta(days=33))
    infrai.send_outside(2)

    assert "up to 2 outside sends could be hiding" in said(reconcile())
    infrai.send_outside()
    assert reconcile().status == "gap"
