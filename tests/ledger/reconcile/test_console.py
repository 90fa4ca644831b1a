import pytest
from django.test import Client

from ledger import users
from ledger.models import Event, Job
from ledger.reconcile import chart
from tests.fakes.script import respond
from tests.fakes.twilio import FakeTwilio
from tests.ledger.reconcile.helpers import forget, reconcile

LIST = "/admin/ledger/reconciliation/"
MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def log_in(db):
    def log_in(role):
        users.add(role, role, by="tests")
        client = Client()
        client.force_login(users.named(role), "django.contrib.auth.backends.ModelBackend")
        return client

    return log_in


@pytest.fixture
def gap(db, infrai):
    infrai.send_outside(2)
    return reconcile()


def test_an_operator_explains_a_gap_and_the_note_stays_text(gap, log_in):
    client = log_in("operator")
    assert "Explain this gap" in client.get(f"{LIST}{gap.id}/change/").text
    assert "required" in client.post(f"{LIST}{gap.id}/explain/", {"note": " "}).text

    page = client.post(f"{LIST}{gap.id}/explain/", {"note": MARKUP}, follow=True).text

    assert ("Gap explained" in page, MARKUP in page, "&lt;script&gt;alert" in page) == (True, False, True)
    assert Event.objects.get(kind="gap_explained").actor == "operator"
    assert "no gap left" in client.post(f"{LIST}{gap.id}/explain/", {"note": "Again"}).text


def test_only_a_post_asks_the_worker_to_reconcile(gap, log_in, clock):
    client = log_in("operator")
    client.get(f"{LIST}now/")
    assert not Job.objects.exists()

    client.post(f"{LIST}now/")

    assert Job.objects.get(name="reconcile").due_at <= clock.now()
    assert Event.objects.get(kind="reconciled").actor == "operator"


def test_with_no_provider_the_button_says_so(log_in):
    assert "Set one of INFRAI_API_KEY" in log_in("operator").post(f"{LIST}now/", follow=True).text


@pytest.mark.parametrize("role", ["support", "approver"])
def test_other_roles_may_read_and_not_act(gap, log_in, role):
    client = log_in(role)

    assert gap.summary in client.get(LIST).text
    assert "Explain this gap" not in client.get(f"{LIST}{gap.id}/change/").text
    assert [client.post(LIST + path, {"note": "x"}).status_code for path in ("now/", f"{gap.id}/explain/")] == [403] * 2


def test_a_report_names_every_id_page_by_page(log_in, configure):
    with FakeTwilio() as twilio:
        configure(twilio.env)
        outside = twilio.send_outside(101)
        report = reconcile()
    client = log_in("support")

    pages = "".join(client.get(f"{LIST}{report.id}/change/", {"page": page}).text for page in (1, 2))

    assert all(pages.count(sent.id) == 1 for sent in outside)


def test_the_chart_shows_a_days_gap_even_if_a_later_run_failed(gap, infrai, clock):
    with infrai.outage(respond(500)):
        reconcile()
        clock.advance(days=1)
        failed = reconcile()

    *_, yesterday, today = chart.of("infrai").bars

    assert (yesterday.report, yesterday.extra, today.report) == (gap, 100, failed)


def test_a_missing_send_leads_to_its_message(caller, infrai, log_in):
    lost = caller.send()
    forget(infrai, infrai.accepted[0])

    page = log_in("support").get(f"{LIST}{reconcile().id}/change/").text

    assert f'href="/admin/ledger/message/{lost["id"]}/change/"' in page
