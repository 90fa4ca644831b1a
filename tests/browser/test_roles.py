from ledger.actions import agents
from ledger.models import OptOut
from tests.browser.conftest import PHONE
from tests.fakes.script import drop
from tests.support.caller import stored
from tests.support.processes import eventually


def test_an_approver_decides_on_a_phone_without_scrolling(caller, infrai, visit):
    caller.change(run_budget=0)
    first, second = caller.send(text="Your driver is outside."), caller.send_another()

    with visit("approver", "/admin/inbox/", PHONE) as page:
        approve = page.get_by_role("button", name="Approve", exact=True).first
        approve.wait_for()
        box = approve.bounding_box()
        assert box["y"] + box["height"] <= PHONE["height"]
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        approve.click()
        page.get_by_text("was approved by ada.").wait_for()
        page.get_by_label("Reason").nth(1).fill("Not today")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Deny", exact=True).click()
        page.get_by_text("was denied by ada.").wait_for()

    eventually(lambda: stored(first).provider_message_id)
    assert [sent.text for sent in infrai.accepted] == ["Your driver is outside."]
    assert caller.look(second)["detail"] == "Not today"


def test_support_finds_out_whether_a_text_left(caller, visit):
    caller.send(text="Your parcel has shipped.")
    caller.send(text="The parcel is on its way!")

    with visit("support", "/admin/") as page:
        page.get_by_label("Find messages").fill("(415) 555-0142")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Your parcel has shipped.").click()
        assert page.locator(".sg-verdict h2").inner_text().startswith("Yes, it left")
        assert "The parcel is on its way!" in page.locator(".sg-timeline").inner_text()


def test_no_filters_menu_leaves_a_phones_screen(db, visit):
    agents.add("an-agent-whose-name-is-rather-long", by="tests")

    with visit("support", "/admin/ledger/message/", PHONE) as page:
        page.get_by_text("No agent has asked").wait_for()
        page.wait_for_load_state()
        page.locator(".sg-menu summary", has_text="Agent").click()
        box = page.locator(".sg-menu[open] > div").bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= PHONE["width"]


def test_an_operator_settles_an_unknown_and_sets_up_an_agent_and_a_template(caller, infrai, visit):
    infrai.queue(drop())
    answer = caller.send()

    with visit("operator", "/admin/review/") as page:
        page.get_by_role("link", name="Open the queue").click()
        page.get_by_label("Tick this message").check()
        page.get_by_role("button", name="Mark not sent").click()
        page.get_by_label("How do you know?").fill("It is not in the provider's log.")
        page.get_by_role("button", name="Mark not sent").click()
        page.get_by_text("was marked as not sent by ada.").wait_for()

        page.goto("/admin/ledger/agent/add/")
        page.get_by_label("Name").fill("billing")
        page.get_by_role("button", name="Add").click()
        key = page.locator("#secret").inner_text()

        page.goto("/admin/ledger/template/add/")
        page.get_by_label("Text", exact=True).fill("It’s ready, {name}.")
        page.get_by_text("of UCS-2").wait_for()

    assert stored(answer).code == "marked_not_sent"
    assert agents.find_key(key).agent.name == "billing"


def test_an_operator_imports_opt_outs(visit):
    file = {"name": "list.csv", "mimeType": "text/csv", "buffer": b"name;phone\nAda;+1 (415) 555-0142\nBo;555-01\n"}

    with visit("operator", "/admin/ledger/optout/import/", PHONE) as page:
        page.get_by_label("CSV file").set_input_files(file)
        assert page.get_by_label("Country of numbers").input_value() == ""
        page.get_by_role("button", name="Preview").click()
        page.get_by_role("button", name="Import 1 number").click()
        page.get_by_text("Imported 1 new opt-out").wait_for()

    assert OptOut.objects.get().number == "+14155550142"
