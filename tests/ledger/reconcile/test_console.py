import pytest

from ledger.admin import gap_chart
from ledger.alerts.reading import open_alerts
from ledger.models import Event, Job
from ledger.reconcile.explain import explain
from tests.fakes.script import drop, respond
from tests.fakes.twilio import FakeTwilio
from tests.ledger.admin.console import Person
from tests.ledger.reconcile.helpers import forget, reconcile

LIST = "/admin/ledger/reconciliation/"
MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def gap(db, infrai):
    infrai.send_outside(2)
    return reconcile()


def test_an_operator_explains_a_gap_and_the_note_stays_text(gap):
    client = Person("operator")
    assert "Explain this gap" in client.get(f"{LIST}{gap.id}/change/").text
    assert "required" in client.post(f"{LIST}{gap.id}/explain/", {"note": " "}).text

    page = client.post(f"{LIST}{gap.id}/explain/", {"note": MARKUP}, follow=True).text

    assert ("Gap explained" in page, MARKUP in page, "&lt;script&gt;alert" in page) == (True, False, True)
    assert Event.objects.get(kind="gap_explained").actor == "operator"
    assert "Explained by operator" in client.get(f"{LIST}{reconcile().id}/change/").text
    assert "no gap left" in client.post(f"{LIST}{gap.id}/explain/", {"note": "Again"}).text


def test_only_a_post_asks_the_worker_to_reconcile(gap, clock):
    client = Person("operator")
    client.get(f"{LIST}now/")
    assert not Job.objects.exists()

    client.post(f"{LIST}now/")

    assert Job.objects.get(name="reconcile").due_at <= clock.now()
    assert Event.objects.get(kind="reconciled").actor == "operator"


def test_with_no_provider_the_button_says_so(db):
    assert "Set one of INFRAI_API_KEY" in Person("operator").post(f"{LIST}now/", follow=True).text


@pytest.mark.parametrize("role", ["support", "approver"])
def test_other_roles_may_read_and_not_act(gap, role):
    client = Person(role)

    assert gap.summary in client.get(LIST).text
    assert "Explain this gap" not in client.get(f"{LIST}{gap.id}/change/").text
    assert [client.post(LIST + path, {"note": "x"}).status_code for path in ("now/", f"{gap.id}/explain/")] == [403] * 2


def test_a_report_names_every_id_page_by_page(db, configure):
    with FakeTwilio() as twilio:
        configure(twilio.env)
        outside = twilio.send_outside(101)
        report = reconcile()
    client = Person("support")

    pages = "".join(client.get(f"{LIST}{report.id}/change/", {"page": page}).text for page in (1, 2))

    assert all(pages.count(sent.id) == 1 for sent in outside)


def test_the_chart_shows_a_days_gap_even_if_a_later_run_failed(gap, infrai, clock):
    with infrai.outage(respond(500)):
        reconcile()
        clock.advance(days=1)
        failed = reconcile()

    *_, yesterday, today = gap_chart.of("infrai").bars

    assert (yesterday.report, yesterday.extra, today.report) == (gap, 100, failed)


def test_a_missing_send_leads_to_its_message(caller, infrai):
    lost = caller.send()
    forget(infrai, infrai.accepted[0])

    page = Person("support").get(f"{LIST}{reconcile().id}/change/").text

    assert f'href="/admin/ledger/message/{lost["id"]}/change/"' in page


def test_an_explanation_closes_its_gaps_alert_and_not_a_later_one(gap, infrai, clock):
    clock.advance(hours=1)
    infrai.send_outside()
    larger = reconcile()

    explain(gap, by="ann", note="The old deployment.")

    [alert] = open_alerts()
    assert larger.summary in Person("support").read(alert.path)


def test_a_bill_that_is_read_again_closes_the_alert_that_it_could_not_be(db, infrai):
    with infrai.outage(respond(500)):
        reconcile()
    assert [alert.kind for alert in open_alerts()] == ["reconcile_failed"]

    reconcile()

    assert open_alerts() == []


def test_a_bill_is_no_evidence_about_an_unknown_that_it_cannot_hold_yet(caller, infrai, clock, settings):
    settings.SMSGUARD_BILL_LAG = 900
    infrai.queue(drop(accepted=False), drop(accepted=False), drop(accepted=True))
    old = caller.send_another()
    clock.advance(hours=1)
    young = caller.send_another()
    report = reconcile()
    clock.advance(hours=1)
    later, support = caller.send_another(), Person("support")

    pages = [support.read(f"/admin/ledger/message/{answer['id']}/change/") for answer in (old, young, later)]

    assert "none went out of the 1 call" in report.evidence
    assert [report.evidence in page for page in pages] == [True, False, False]
    assert "nothing of calls after 2030-03-01 12:45 UTC" in support.read("/admin/review/")
