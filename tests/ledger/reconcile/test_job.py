from datetime import timedelta

import pytest

from ledger.jobs.cluster_state import stopping
from ledger.models import Job, Reconciliation
from ledger.reconcile import job
from ledger.reconcile.pace import Pace
from ledger.reconcile.run import reconcile_all
from tests.fakes.script import respond
from tests.fakes.twilio import FakeTwilio
from tests.ledger.reconcile.helpers import alerts, reconcile


@pytest.fixture
def due_in(db, clock, infrai):
    Job.objects.create(name=job.NAME, due_at=clock.now() + timedelta(days=1))
    return lambda: Job.objects.get().due_at - clock.now()


def test_with_no_provider_the_job_does_nothing(db):
    job.run_daily()

    assert (Reconciliation.objects.count(), alerts("reconcile_failed")) == (0, 0)


@pytest.mark.parametrize(
    "answer",
    [respond(500), respond(200, b"<html>"), respond(200, {"ok": True, "data": {"period": "30d"}})],
    ids=["error", "not JSON", "no breakdown"],
)
def test_an_unreadable_bill_fails_alerts_once_and_is_tried_again_soon(infrai, due_in, answer):
    job.run_daily()
    assert due_in() > timedelta(hours=23)

    with infrai.outage(answer):
        job.run_daily()
        job.run_daily()

    assert [report.status for report in Reconciliation.objects.order_by("id")] == ["clean", "failed", "failed"]
    assert (alerts("reconcile_failed"), due_in() <= job.RETRY_AFTER) == (1, True)


def test_a_failure_after_a_recovery_alerts_again(db, infrai):
    for _ in range(2):
        with infrai.outage():
            reconcile()
        reconcile()

    assert alerts("reconcile_failed") == 2


def test_one_providers_failure_does_not_hide_anothers_gap(db, infrai, configure, clock):
    with FakeTwilio(clock=infrai.clock) as twilio, infrai.outage():
        configure(twilio.env)
        twilio.new_state = "delivered"
        twilio.send_outside()

        assert [(report.provider, report.status) for report in reconcile_all()] == [
            ("infrai", "failed"),
            ("twilio", "gap"),
        ]


def test_a_worker_that_is_stopping_leaves_the_job_due_and_raises_no_alarm(caller, due_in, monkeypatch):
    caller.send()
    monkeypatch.setattr(stopping, "value", True)

    job.run_daily()

    assert (Reconciliation.objects.count(), due_in() <= timedelta()) == (0, True)


def test_running_out_of_time_is_a_failure(caller, monkeypatch):
    caller.send()
    monkeypatch.setattr("ledger.reconcile.run.Pace", lambda _: Pace(-1))

    assert "took too long" in reconcile().summary
