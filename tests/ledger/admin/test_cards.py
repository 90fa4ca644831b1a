"""What a card, and the pages around it, show of successors, conversations, bookings and secrets."""

from datetime import timedelta
from decimal import Decimal

from django.utils import timezone

from ledger import ids
from ledger.models import Event, Message, PossibleOptOut, Reply
from ledger.providers import reasons, sandbox
from tests.fakes.script import respond
from tests.ledger.admin.console import INBOX, LIST, Person, crawl, page_of, plain
from tests.ledger.admin.test_export import csv_rows, workbook_rows
from tests.support.caller import NUMBER, stored

RECIPIENT = "/admin/recipient/?channel=sms&to=%2B14155550142"


def reply(text, number=NUMBER):
    return Reply.objects.create(provider="twilio", provider_message_id=text, number=number, text=text)


def test_a_new_wording_shows_both_texts_and_the_reason_and_each_page_points_to_the_other(caller):
    first = caller.send(text="See you Tuesday")
    second, approver = caller.send(text="See you Thursday", why_again="Wrong day"), Person("approver")

    card = plain(approver.read(INBOX))

    assert "See you Tuesday The new text: See you Thursday The agent's reason: Wrong day" in card
    assert "asked again in other words, which became a new message (held)" in plain(approver.read(page_of(first)))
    assert "in other words, after an earlier message (accepted)" in plain(approver.read(page_of(second)))


def test_a_replacement_that_is_itself_replaced_tells_both_parts(caller):
    first = caller.send(wait=False)
    second = caller.send(wait=False, text="Second", replaces=first["id"])
    caller.send(wait=False, text="Third", replaces=second["id"])

    page = plain(Person("support").read(page_of(second)))

    assert "Another message took its place." in page
    assert page.index("agent-1 asked for it in place of an earlier") < page.rindex("The host replaced it with a new")


def test_a_card_and_a_recipients_page_show_the_conversation_in_order(caller):
    caller.send(text="Can we come today?")
    reply("Yes, after three")
    caller.send(purpose="other", text="Booked for four")
    reply("From a stranger", "+14155550199")
    caller.change(require_approval=True)
    caller.send(purpose="third", text="On our way")
    support = Person("support")

    for page in (support.read(INBOX), support.read(RECIPIENT)):
        assert page.index("Can we come") < page.index("Yes, after three") < page.index("Booked for four")
        assert "From a stranger" not in page


def test_a_possible_opt_out_leads_to_its_queue_and_offers_no_approval(caller):
    PossibleOptOut.objects.create(digest=ids.number_digest(NUMBER), reply=reply("who is this"))
    caller.send()

    card = Person("approver").read(INBOX).partition("<article")[2]

    assert "/admin/ledger/optout/possible/" in card
    assert ('value="deny"' in card, 'value="approve"' in card, 'value="edit"' in card) == (True, False, False)
    assert "1Possible opt-outs" in plain(Person("support").read("/admin/"))


def test_a_card_held_by_a_limit_shows_how_much_is_used(caller):
    caller.send()
    caller.change(daily_spend=Decimal("0.01"), recipient_limit=1)
    caller.send(purpose="other", text="Another")

    card = plain(Person("approver").read(INBOX))

    assert "0.007475 USD of a cap of 0.01 USD" in card
    assert "1 other message to this recipient" in card


def test_a_failure_has_its_reason_and_next_step_even_without_a_stored_detail(add_agent):
    answer, support = add_agent(sandbox=True).send(to=sandbox.PERMANENT_NUMBER), Person("support")
    Message.objects.update(state="undelivered", provider="twilio", code="30003", detail="")
    reason = reasons.lookup("twilio", "30003", undelivered=True)

    for page in (plain(support.read(page_of(answer))), plain(support.read("/admin/review/"))):
        assert reason.sentence in page
        assert reason.next_step in page


def test_what_is_scheduled_is_listed_soonest_first_and_can_be_cancelled(caller):
    later, sooner = (caller.send_another(send_at=(timezone.now() + timedelta(days=d)).isoformat()) for d in (2, 1))
    waiting, operator = caller.send_another(wait=False), Person("operator")

    page = operator.read(LIST, scheduled="later")

    assert page.index(sooner["id"]) < page.index(later["id"])
    assert waiting["id"] not in page
    assert "It is scheduled for" in operator.read(page_of(later))
    assert "cancel/?scheduled=later" in page
    operator.submit(f"{LIST}cancel/?scheduled=later")
    assert [stored(answer).state for answer in (later, sooner, waiting)] == ["cancelled", "cancelled", "queued"]


def test_a_sensitive_text_shows_only_on_an_approvers_card_while_it_is_held(caller, infrai):
    def send(purpose, **fields):
        answer = caller.send(purpose=purpose, text=f"SECRET {purpose}", sensitive=True, **fields)
        caller.send(purpose=purpose, text=f"SECRET reworded {purpose}", sensitive=True)
        return answer

    caller.change(run_budget=2)
    infrai.queue(respond(400, {"ok": False, "error": {"code": "SMS_SENDER_NOT_REGISTERED", "message": "SECRET dead"}}))
    dead, queued, held = send("dead"), send("queued", wait=False), send("held")
    support, operator = Person("support"), Person("operator")
    extra = [f"{LIST}{dead['id']}/resend/", f"{LIST}?q=4155550142", "/admin/ledger/event/?kind__exact=reworded"]
    extra += [f"/admin/ledger/event/{event.pk}/change/" for event in Event.objects.all()]
    pages = crawl(operator) | {path: operator.read(path) for path in extra}

    assert [stored(answer).text for answer in (dead, queued, held)] == ["SECRET dead", "SECRET queued", "SECRET held"]
    assert "SECRET held" in pages[INBOX]
    for path, page in pages.items():
        before, _, card = page.partition("<article")
        assert "SECRET" not in before + card.rpartition("</article>")[2] + card.replace("SECRET held", ""), path
    assert "SECRET" not in "".join(crawl(support).values()) + str(csv_rows(support))
    assert {row["text"].value for row in workbook_rows(support)} == {"(sensitive)"}
    assert "SECRET" not in operator.submit(f"{LIST}{dead['id']}/resend/", to=NUMBER, text="", note="Mended")
    assert stored(dead).successor.text == "SECRET dead"
