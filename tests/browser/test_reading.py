"""What support sees: their own times, exports, and pages that fit a phone."""

from datetime import UTC, datetime, time, timedelta

import openpyxl

from ledger.actions.pause import set_paused
from ledger.models import Message, Reply, Template
from ledger.providers import sandbox
from ledger.reports import totals
from tests.browser.conftest import PHONE
from tests.ledger.admin.console import LIST, Person, crawl
from tests.support.caller import NUMBER

# Whatever sticks out of the screen, unless it is in a box that scrolls or clips.
STICKING_OUT = """() => [...document.querySelectorAll('#main *')].filter(element => {
    for (let box = element.parentElement; box.id !== 'main'; box = box.parentElement)
        if (getComputedStyle(box).overflowX !== 'visible') return false;
    return element.checkVisibility() && element.getBoundingClientRect().right > innerWidth + 1;
}).map(element => element.outerHTML.slice(0, 120)).slice(0, 3)"""


def test_support_reads_times_in_their_zone_picks_days_and_downloads_a_workbook(caller, visit):
    answer = caller.send(text="Your order:\n- Shoes")
    today = datetime.now(UTC).date()
    # Within retention, or the worker would redact it.
    asked_at = datetime.combine(today - timedelta(days=1), time(2, 30), UTC)
    Message.objects.update(created_at=asked_at)
    day = f"{asked_at.day} {asked_at:%b %Y}"

    with visit("support", f"{LIST}{answer['id']}/change/", timezone_id="Asia/Tokyo") as page:
        page.get_by_text(f"{day}, 11:30:00 JST").first.wait_for()
        page.get_by_role("button", name="Use UTC").click()
        page.get_by_text(f"{day}, 02:30:00 UTC").first.wait_for()

        page.goto(LIST)
        for until, expected in ((today - timedelta(days=2), "Nothing matches"), (today + timedelta(days=1), "Shoes")):
            page.locator("summary", has_text="Days").click()
            page.get_by_label("Until").fill(until.isoformat())
            page.get_by_role("button", name="Show these days").click()
            page.get_by_text(expected).wait_for()
        with page.expect_download() as download:
            page.get_by_role("link", name="Export workbook").click()
        with download.value.path().open("rb") as file:
            _header, row = openpyxl.load_workbook(file).active.values
        assert download.value.suggested_filename.endswith(".xlsx")

    assert {NUMBER, "Your order:\n- Shoes"} < set(row)


def test_no_long_id_breaks_a_page_on_a_phone(add_agent, visit):
    caller = add_agent("a" * 100, sandbox=True, run_budget=3)
    long = {"run_id": "r" * 200, "purpose": "p" * 200, "step_id": "s" * 200, "text": "t" * 400}
    caller.register("d" * 200, "fine-token", user_id="u" * 200)
    caller.push(**long, user_id="u" * 200)
    for to in (NUMBER, sandbox.FIXABLE_NUMBER, "+14155550143", "+14155550144"):
        caller.send(**long, to=to, sender="f" * 200)
    Reply.objects.create(provider="twilio", provider_message_id="m" * 255, number=NUMBER, text="y" * 400)
    Template.objects.create(name="n" * 200, text="t" * 400)
    set_paused(caller.agent, paused=True, by="tests")
    totals.refresh()
    paths = [*crawl(Person("operator", "crawler")), f"{LIST}?q={'r' * 200}", f"/admin/inbox/?agent={caller.agent.id}"]

    with visit("operator", "/admin/", PHONE) as page:
        page.get_by_text("Needs a person").wait_for()
        broken = {}
        for path in paths:
            page.goto(path)
            broken[path] = page.evaluate(STICKING_OUT)

    assert not any(broken.values()), "\n".join(f"{path[:80]}: {found}" for path, found in broken.items() if found)
