"""A click acts only on what was shown, and its answer stays where the card was."""

from datetime import UTC, datetime, timedelta

from django.contrib.auth.models import User
from django.contrib.sessions.models import Session

from ledger.actions import approve, users
from ledger.models import Message, Template
from tests.browser.conftest import PHONE
from tests.fakes.script import drop
from tests.support.caller import stored
from tests.support.processes import eventually

INBOX = "/admin/inbox/"
PLACES = "[...document.querySelectorAll('.sg-held')].map(card => card.getBoundingClientRect().top + scrollY)"


def centre(button):
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def tap_twice(page, button, milliseconds):
    place = centre(button)
    page.touchscreen.tap(*place)
    page.wait_for_timeout(milliseconds)
    page.touchscreen.tap(*place)


def named(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def still_held():
    return [str(key) for key in Message.objects.filter(state="held").order_by("id").values_list("id", flat=True)]


def test_a_double_tap_decides_one_card_and_nothing_moves(caller, visit):
    caller.change(run_budget=0)
    held = [caller.send_another()["id"] for _ in range(9)]
    taps = [("Approve", 100), ("Deny", 300), ("Approve", 800), ("Deny", 800)]

    with visit("approver", INBOX, PHONE, has_touch=True) as page:
        cards = page.locator(".sg-held")
        page.wait_for_url(f"**{INBOX}")
        page.evaluate("document.fonts.ready")
        places = page.evaluate(PLACES)
        for index, (verdict, milliseconds) in enumerate(taps):
            tap_twice(page, named(cards.nth(index), verdict), milliseconds)
            cards.nth(index).get_by_text(f"was {'approved' if verdict == 'Approve' else 'denied'} by ada.").wait_for()
            assert (still_held(), page.evaluate(PLACES)) == (held[index + 1 :], places)

        # The tick is brought to where the bar's Approve will appear.
        tick = cards.nth(4).get_by_label("Tick this message")
        page.evaluate("top => scrollBy(0, top)", centre(tick)[1] - (PHONE["height"] - 45))
        page.clock.set_fixed_time(datetime.now(UTC) + timedelta(seconds=1))
        tap_twice(page, tick, 100)
        assert page.evaluate("([x, y]) => document.elementFromPoint(x, y).innerText", centre(tick)) == "Approve ticked"
        assert page.locator("#several").get_attribute("aria-busy") is None
        page.clock.set_fixed_time(datetime.now(UTC) + timedelta(seconds=3))
        cards.nth(5).get_by_label("Tick this message").check()
        page.clock.set_fixed_time(datetime.now(UTC) + timedelta(seconds=5))
        tap_twice(page, named(page, "Approve ticked"), 800)
        page.get_by_text("2 messages of agent-1 approved by ada.").wait_for()
        assert (still_held(), page.evaluate(PLACES)) == (held[6:], places)

        cards.nth(6).get_by_role("link", name="Grant more").click()
        page.get_by_label("Extra sends").fill("1")
        tap_twice(page, named(page, "Grant"), 800)
        page.get_by_text("ada granted 1 extra send").wait_for()
        assert still_held() == held[7:]


def test_the_second_half_of_a_double_tap_presses_nothing_on_the_page_that_the_first_opened(caller, visit):
    caller.change(run_budget=0)
    answer = caller.send()

    with visit("approver", f"/admin/ledger/message/deny/?agent={caller.agent.id}", PHONE, has_touch=True) as page:
        place = centre(named(page, "Deny"))
        # With time stopped, both taps fall within one double tap however slowly the page loads.
        page.clock.set_fixed_time(datetime.now(UTC))
        page.evaluate("document.addEventListener('click', event => event.preventDefault(), {once: true})")
        page.touchscreen.tap(*place)
        page.reload()
        page.evaluate("addEventListener('submit', () => sessionStorage.submitted = true)")
        page.touchscreen.tap(*centre(named(page, "Deny")))
        assert page.evaluate("sessionStorage.submitted") is None

        page.clock.set_fixed_time(datetime.now(UTC) + timedelta(seconds=2))
        page.touchscreen.tap(*place)
        page.get_by_text("was denied by ada.").wait_for()

    assert stored(answer).state == "denied"


def test_a_decision_after_the_session_ended_says_so_and_can_be_made_after_a_login(caller, visit):
    caller.change(run_budget=0)
    answer = caller.send()

    with visit("approver", INBOX, PHONE) as page:
        page.get_by_label("Reason").fill("Wrong date")
        Session.objects.all().delete()
        named(page, "Deny").click()
        page.get_by_text("Nothing was changed.").wait_for()
        assert stored(answer).state == "held"

        with page.expect_popup() as opened:
            page.get_by_role("link", name="Log in").click()
        opened.value.get_by_label("Username").fill("ada")
        opened.value.locator("[name=password]").fill(users.reset_password(User.objects.get(username="ada"), by="tests"))
        opened.value.get_by_role("button", name="Log in").click()
        opened.value.locator(".sg-held").wait_for()
        named(page, "Deny").click()
        page.get_by_text("was denied by ada.").wait_for()

    assert caller.look(answer)["detail"] == "Wrong date"


def test_a_stale_page_says_who_decided_first_and_undoes_nothing(caller, visit):
    caller.change(run_budget=0)
    answer, template = caller.send(), Template.objects.create(name="ready", text="Ready.")

    with visit("operator", INBOX) as page:
        named(page, "Approve").wait_for()
        approve.deny([stored(answer).id], by="bo", reason="")
        named(page, "Approve").click()
        page.get_by_text("was already denied by bo. It will not go out.").wait_for()

        page.goto(f"/admin/ledger/template/{template.pk}/edit/")
        Template.objects.update(text="Theirs.")
        page.get_by_label("Text", exact=True).fill("Mine.")
        named(page, "Save").click()
        page.get_by_text("text is now “Theirs.”").wait_for()
        assert (page.get_by_label("Text", exact=True).input_value(), Template.objects.get().text) == (
            "Mine.",
            "Theirs.",
        )


def test_a_held_text_can_be_edited_and_a_mark_sent_undone(caller, infrai, visit):
    infrai.queue(drop())
    unknown = caller.send_another()
    caller.change(require_approval=True)
    held = caller.send(text="\nSee you Tuesday")

    with visit("operator", INBOX, PHONE) as page:
        page.get_by_text("Edit the text").click()
        assert page.get_by_label("Edited text").input_value() == "\nSee you Tuesday"
        page.get_by_label("Edited text").fill(" ")
        named(page, "Approve my edit").click()
        page.get_by_text("Text is blank").wait_for()
        page.get_by_label("Edited text").fill("See you\nThursday")
        named(page, "Approve my edit").click()
        page.get_by_text("was edited and approved by ada.").wait_for()

        page.goto(f"/admin/ledger/message/{unknown['id']}/change/")
        for action, question in (("Mark sent", "How do you know?"), ("Undo Mark sent", "Why")):
            page.get_by_role("link", name=f"{action}…", exact=True).click()
            page.get_by_label(question).fill("The provider's log")
            named(page, action).click()
            page.get_by_role("link", name="← Back").click()
        page.get_by_text("ada took back the finding").wait_for()

    eventually(lambda: stored(held).successor.provider_message_id)
    assert infrai.accepted[-1].text == "See you\nThursday"
    assert stored(unknown).state == "unknown"
