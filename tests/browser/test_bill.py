from ledger.models import Reconciliation
from ledger.reconcile.run import reconcile_all
from tests.browser.conftest import PHONE
from tests.support.processes import eventually


def test_an_alert_leads_to_the_gap_and_explaining_it_clears_the_newer_report_too(caller, infrai, visit):
    # The worker reconciles as it starts.
    eventually(Reconciliation.objects.exists)
    infrai.send_outside(3)
    reconcile_all()
    reconcile_all()

    with visit("operator", "/admin/ledger/alert/", PHONE) as page:
        page.get_by_role("link", name="The Infrai bill and the ledger differ").click()
        page.get_by_role("link", name="Look into it").click()
        page.get_by_role("link", name="Explain this gap").click()
        page.locator("[name=note]").fill("Sent by the old cron job")
        page.get_by_role("button", name="Explain it").click()
        page.get_by_role("link", name="newer report").click()

        page.get_by_text("Explained by ada").wait_for()
        assert page.get_by_text("Sent by the old cron job").is_visible()
        assert page.get_by_role("link", name="Explain this gap").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
