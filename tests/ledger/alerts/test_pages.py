import pytest

from ledger.alerts.announce import announce
from ledger.alerts.job import raise_and_deliver
from ledger.models import Alert, Event
from tests.ledger.admin.console import Person


@pytest.fixture
def gap(db):
    announce("gap", "1", "A <b>gap</b>", "<script>alert(1)</script>", "/admin/")
    return Alert.objects.get()


def test_with_no_channel_the_console_shows_alerts_and_says_how_to_be_told(gap):
    page = Person("support").get("/admin/ledger/alert/").text

    assert "A &lt;b&gt;gap" in page
    assert "set SMSGUARD_ALERT_WEBHOOK" in page


def test_a_failing_channel_shows_its_cause_and_not_its_address(gap, webhook):
    webhook.script.append(410)
    raise_and_deliver()
    browser = Person("support")

    page = browser.get(f"/admin/ledger/alert/{gap.id}/change/").text

    assert "HTTP 410" in page
    assert "wEbHoOk" not in page
    assert "<script>alert" not in page
    assert "Webhook: failing" in browser.get("/admin/ledger/alert/").text


@pytest.mark.parametrize(("role", "dismissed_by"), [("approver", ""), ("operator", "operator")])
def test_only_an_operator_dismisses(gap, role, dismissed_by):
    Person(role).post(f"/admin/ledger/alert/{gap.id}/dismiss/")

    gap.refresh_from_db()
    assert (gap.dismissed_by, bool(gap.resolved_at)) == (dismissed_by, bool(dismissed_by))
    assert Event.objects.filter(kind="reviewed", actor=role).exists() == bool(dismissed_by)


def test_the_home_page_puts_real_trouble_before_newer_sandbox_alerts(gap, add_agent):
    add_agent(sandbox=True, run_budget=0).send()
    raise_and_deliver()

    page = Person("support").read("/admin/")

    assert page.index("gap&lt;/b&gt;") < page.index("[Sandbox]")
