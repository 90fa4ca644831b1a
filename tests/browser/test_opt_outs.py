from playwright.sync_api import expect

from ledger.models import OptOut, PossibleOptOut
from ledger.providers.webhooks import Inbound
from ledger.recipients import replies
from tests.browser.conftest import PHONE
from tests.support.caller import NUMBER

OTHER = "+14155550143"


def test_a_double_tap_decides_one_possible_opt_out_and_the_history_shows_it(caller, visit):
    caller.send()
    for number, text in ((NUMBER, "Wrong number <b>pal</b>"), (OTHER, "Leave me alone")):
        replies.receive("twilio", Inbound(f"SM{number}", number, text, to="+12025550100"))
    caller.send(step_id="2", text="Are you still there?")

    with visit("approver", "/admin/ledger/optout/possible/", PHONE) as page:
        page.get_by_role("button", name="Confirm the opt-out").first.dblclick(delay=150)
        expect(page.get_by_text(f"{NUMBER} has opted out")).to_be_visible()
        assert PossibleOptOut.objects.get().reply.number == OTHER

        page.get_by_role("button", name="Not an opt-out").last.click()
        expect(page.get_by_text(f"Cleared the reply from {OTHER}")).to_be_visible()
        page.get_by_role("link", name=NUMBER).click()
        expect(page.get_by_label("History of consent")).to_contain_text("Confirmed by ada")
        expect(page.get_by_label("History of consent")).to_contain_text("Wrong number <b>pal</b>")


def test_an_operator_chooses_the_column_and_the_rows_of_an_import(db, visit):
    log = f"From,To,Body\n{NUMBER},+12025550100,STOP\n{OTHER},+12025550100,Thanks\n"

    with visit("operator", "/admin/ledger/optout/import/") as page:
        page.get_by_label("CSV file").set_input_files(
            {"name": "log.csv", "mimeType": "text/csv", "buffer": log.encode()}
        )
        page.get_by_role("button", name="Preview").click()
        expect(page.get_by_text('Which of "From" and "To"')).to_be_visible()
        page.get_by_role("checkbox", name="From").check()
        page.get_by_label("Rows that count").select_option(label="Body: stop")
        page.get_by_role("button", name="Update the preview").press("Enter")
        page.get_by_role("button", name="Import 1 number").press("Enter")
        expect(page.get_by_text("Imported 1 new opt-out")).to_be_visible()

    assert OptOut.objects.get().number == NUMBER
