from concurrent.futures import ThreadPoolExecutor

import pytest
from axes.models import AccessAttempt
from django.db import connection
from django.utils import timezone

from ledger.actions import approve, pause, review
from ledger.errors import Invalid
from ledger.models import Attempt, Device, Discrepancy, Event, Message, OptOut, PossibleOptOut, Reply, Template
from ledger.providers import sandbox
from ledger.providers.webhooks import Inbound
from ledger.receipts.poll import poll_due
from ledger.recipients import opt_outs, replies
from ledger.recipients.mentions import NumberMentions
from ledger.recipients.privacy import erase
from ledger.values import phones
from tests.fakes.script import drop, hold, refuse
from tests.support.caller import NUMBER, stored, work
from tests.support.dump import tables_holding
from tests.support.numbers import examples, usual_spellings, written

OTHER = "+14155550143"
SPELLINGS = ("4155550142", "555-0142", "555 0142", "**0142")


def erase_number(number=NUMBER, **more):
    return erase(number, channel="sms", by="olga", **more)


def test_no_table_keeps_the_number_or_a_text(caller, infrai, add_agent):
    caller.change(run_budget=2, allowed_recipients=[NUMBER, OTHER])
    caller.send(run_id=f"chat-{NUMBER}", step_id="415-555-0142", purpose="call (415) 555-0142", text="PRIVATE one")
    caller.send(run_id=f"chat-{NUMBER}", step_id="415-555-0142", purpose="call (415) 555-0142", text="PRIVATE two")
    infrai.queue(refuse("INVALID_ARGUMENT", f"{NUMBER} refused PRIVATE three"))
    review.mark_reviewed([stored(caller.send(text="PRIVATE three")).id], by="olga", note="PRIVATE note")
    caller.send(to=OTHER, run_id="tel:1.415.555.0142", text="Ring +1 415 555 0142 today")
    held = add_agent(require_approval=True).send(text="PRIVATE four")
    approve.deny([stored(held).id], by="olga", reason="PRIVATE reason")
    opt_outs.add([NUMBER], source=OptOut.Source.CONSOLE, by="olga", note="PRIVATE complaint")
    pause.set_paused(caller.agent, paused=True, by="olga", note=f"It pesters {NUMBER}")
    Reply.objects.create(provider="twilio", provider_message_id="SM1", number=NUMBER, text="PRIVATE reply")
    AccessAttempt.objects.create(get_data=f"next=/admin/ledger/message/?q={NUMBER}", failures_since_start=1)
    seen = dict.fromkeys(("sent_at", "first_seen_at", "last_seen_at"), timezone.now())
    Discrepancy.objects.create(message=stored(held), masked_recipient=phones.mask(NUMBER), **seen)
    holding = {table.removeprefix("ledger_") for table, _ in tables_holding("PRIVATE", *SPELLINGS)}
    assert holding >= {"agent", "attempt", "axes_accessattempt", "event", "message", "optout", "reply", "run"}

    done = erase_number("+1 (415) 555-0142", note=f"Request from {NUMBER}")

    assert tables_holding("PRIVATE", *SPELLINGS) == set()
    assert (done.messages, done.replies, done.left) == (3, 1, 0)
    assert Message.objects.get(recipient=OTHER).text == "Ring [erased] today"
    assert Reply.objects.get().provider_message_id == "SM1"
    assert Event.objects.get(kind="erased", message=None).actor == "olga"
    assert set(Message.objects.filter(recipient="").values_list("fingerprint", "wording")) == {(None, 0)}


def test_a_repeat_still_hears_the_truth_and_leaves_nothing_behind(caller, infrai):
    first = caller.send(run_id=f"chat-{NUMBER}")
    bill = list(Attempt.objects.values_list("provider_message_id", "cost_micros", "segments", "outcome"))
    erase_number()

    same, reworded = caller.send(run_id=f"chat-{NUMBER}"), caller.send(run_id=f"chat-{NUMBER}", text="PRIVATE")

    assert len(infrai.calls) == 1
    assert (same["status"], same["id"], same["text_differs"]) == ("already_sent", first["id"], False)
    assert (reworded["status"], reworded["to"], reworded["text"]) == ("already_sent", None, None)
    assert (same["cost_usd"], same["budget"]) == (first["cost_usd"], first["budget"])
    assert list(Attempt.objects.values_list("provider_message_id", "cost_micros", "segments", "outcome")) == bill
    assert tables_holding("PRIVATE", *SPELLINGS) == set()


def test_an_opt_out_outlives_its_number(caller, infrai):
    opt_outs.add([NUMBER], source=OptOut.Source.CONSOLE, by="olga")
    erase_number()

    assert (caller.send()["code"], infrai.calls) == ("opted_out", [])


def test_whatever_waits_is_stopped(add_agent, clock):
    number, tester = sandbox.FIXABLE_NUMBER, add_agent(sandbox=True, run_budget=2)
    answers = [tester.send_another(to=number, wait=wait) for wait in (True, False, True)]
    assert [answer["state"] for answer in answers] == ["dead", "queued", "held"]

    assert erase_number(number).stopped == 3
    work()

    assert {(stored(answer).state, stored(answer).code) for answer in answers} == {("cancelled", "erased")}
    assert Attempt.objects.count() == 1


@pytest.mark.parametrize(
    ("answer", "state"),
    [
        (None, "accepted"),
        (refuse("MAINTENANCE", f"Not now for {NUMBER}"), "cancelled"),
        (refuse("RECIPIENT_SUPPRESSED"), "rejected"),
    ],
)
def test_a_call_in_flight_ends_as_it_really_did_and_is_not_retried(caller, infrai, clock, answer, state):
    infrai.queue(hold(answer))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(caller.send)
        pool.submit(lambda: connection.close())
        infrai.wait_for_calls(1)
        erase_number()
        infrai.release()
    clock.advance(minutes=5)
    work()

    assert (Message.objects.get().state, len(infrai.calls)) == (state, 1)
    assert tables_holding(*SPELLINGS) == set()


def test_an_unknown_stays_unknown_and_receipts_still_land(caller, infrai, clock):
    sent = caller.send_another(to=NUMBER)
    infrai.accepted[0].state = "delivered"
    infrai.queue(drop())
    lost = caller.send_another(to=NUMBER)
    erase_number()
    clock.advance(30)
    poll_due()

    assert (stored(sent).state, stored(lost).state) == ("delivered", "unknown")


def test_an_allow_list_of_one_does_not_open_to_everyone(caller):
    caller.change(allowed_recipients=[NUMBER])
    erase_number()

    assert caller.send(to=OTHER)["code"] == "recipient_not_allowed"


def test_another_persons_waiting_text_goes_as_approved_and_is_reported(caller, infrai):
    caller.send(to=OTHER, text=f"Ring {NUMBER}", wait=False)

    assert "1 unfinished message to other people" in str(erase_number())
    work()
    assert infrai.accepted[0].text == f"Ring {NUMBER}"
    assert (erase_number().left, tables_holding(*SPELLINGS)) == (0, set())


def test_every_form_of_the_handset_goes(caller):
    caller.send(to="+525512345678")
    Reply.objects.create(provider="twilio", provider_message_id="SM1", number="+5215512345678", text="Hola")
    erase_number("+52 1 55 1234 5678")

    assert tables_holding("5512345678", "Hola") == set()


@pytest.mark.parametrize("user", ["zq", "ana.lópez+1@example.com"])
def test_a_push_user_goes_with_their_devices(add_agent, user):
    tester = add_agent(sandbox=True, allowed_recipients=[user, "kept"])
    tester.register("PRIVATE-phone", "PRIVATE-token", user_id=user, platform="fcm")
    tester.register("phone", "token", user_id="kept")
    fields = {"user_id": user, "run_id": f"for-{user}", "title": "PRIVATE", "device_id": "PRIVATE-phone"}
    tester.push(**fields)

    assert erase(user, channel="push", by="olga").devices == 1

    assert tester.push(**fields)["status"] == "already_sent"
    assert tables_holding("PRIVATE", user, "example.com") == set()
    assert (Device.objects.get().user_id, tester.push(user_id="kept")["status"]) == ("kept", "sent")


def test_a_short_user_id_is_not_taken_out_of_other_peoples_texts(caller):
    answer = caller.send(text="Ticket 42 is closed.")
    erase("42", channel="push", by="olga")

    assert stored(answer).text == "Ticket 42 is closed."


@pytest.mark.parametrize(("recipient", "channel"), [("", "push"), ("a\0", "push"), ("4155550142", "sms"), ("", "sms")])
def test_a_recipient_that_is_unclear_erases_nothing(caller, recipient, channel):
    answer = caller.send()
    with pytest.raises(Invalid):
        erase(recipient, channel=channel, by="olga")

    assert stored(answer).recipient == NUMBER


@pytest.mark.parametrize(
    ("number", "text", "scrubbed"),
    [
        (NUMBER, "at (415) 555-0142.", "at [erased]."),
        (NUMBER, "chat-14155550142-a", "chat-[erased]-a"),
        (NUMBER, "?q=%2B1+415+555+0142", "?q=[erased]"),
        (NUMBER, "order 94155550142 or 41555501429", "order 94155550142 or 41555501429"),
        ("+447400123456", "07400 123456, +44 (0)7400 123456, 00447400123456", "[erased], [erased], [erased]"),
        (
            "+5511987654321",
            "(011) 98765-4321 ou (0xx11) 98765-4321 ou 0 21 11 8765-4321",
            "[erased] ou [erased] ou [erased]",
        ),
        ("+4915123456789", "Tel. (0151) / 23456789!", "Tel. [erased]!"),
        ("+5491123456789", "al 011 15-2345-6789", "al [erased]"),
        (NUMBER, "room 12 415 555 0142, or (212) 555-0142", "room 12 [erased], or (212) 555-0142"),
        (
            NUMBER,
            "４１５－５５５－０１４２ tel_415_555_0142 to=%28415%29%20555-0142",
            "[erased] tel_[erased] to=[erased]",
        ),
        ("+33612345678", "06.12.34.56.78", "[erased]"),
    ],
)
def test_a_number_is_found_as_people_write_it(number, text, scrubbed):
    assert NumberMentions(number).scrub(text) == scrubbed


def test_every_region_s_number_is_found_in_each_usual_spelling():
    for _, number in examples():
        mentions = NumberMentions(written(number, "E164"))
        for typed in usual_spellings(number):
            if sum(map(str.isdecimal, typed)) >= 7:
                assert mentions.scrub(f"Call {typed.removeprefix('tel:')} now") == "Call [erased] now", typed


def test_the_database_finds_a_mention_in_other_digits_or_in_a_new_column(caller):
    answers = [caller.send_another(), caller.send_another(text="اتصل ٤١٥ ٥٥٥ ٠١٤٢"), caller.send()]
    Message.objects.filter(id=answers[0]["id"]).update(metadata={"cc": NUMBER}, why_again="Ask 415.555.0142")
    Message.objects.filter(id=answers[2]["id"]).update(metadata={"name": "PRIVATE"}, why_again="PRIVATE")

    erase_number()

    assert tables_holding("PRIVATE", "555.0142", "٠١٤٢", *SPELLINGS) == set()
    assert stored(answers[0]).metadata == {"cc": "[erased]"}


def test_the_first_copy_of_a_corrected_resend_loses_its_words_and_keeps_its_number(caller, infrai):
    infrai.queue(refuse("INVALID_ARGUMENT", f"to {OTHER} is not a mobile"))
    first = stored(caller.send(to=OTHER, text="PRIVATE diagnosis"))
    review.resend(first, by="olga", to=NUMBER)

    erase_number()

    assert tables_holding("PRIVATE", *SPELLINGS) == set()
    assert Message.objects.get(id=first.id).recipient == OTHER


def test_a_possible_opt_out_still_stops_texts_once_its_words_are_erased(caller):
    replies.receive("twilio", Inbound("SM1", NUMBER, "Wrong number, PRIVATE"))

    assert "counts as an opt-out" in str(erase_number())

    assert (tables_holding("PRIVATE", *SPELLINGS), PossibleOptOut.objects.count()) == (set(), 0)
    assert caller.send()["code"] == "opted_out"


def test_a_second_opt_out_does_not_write_an_erased_number_down_again(db):
    opt_outs.add([NUMBER], source=OptOut.Source.CONSOLE, by="olga")
    erase_number()

    opt_outs.add([NUMBER], source=OptOut.Source.IMPORT, by="olga")

    assert tables_holding(*SPELLINGS) == set()


@pytest.mark.parametrize("user", ["42", "customer-0042"])
def test_a_user_id_that_two_agents_have_is_erased_only_for_the_one_named(add_agent, user):
    shop, bank = (add_agent(name, sandbox=True, allowed_recipients=[user]) for name in ("shop", "bank"))
    for tester in (shop, bank):
        tester.register("phone", "token", user_id=user)
    erased, kept = (tester.push(user_id=user, run_id=f"for {user}", text=f"Hi {user}") for tester in (shop, bank))

    with pytest.raises(Invalid, match="bank, shop"):
        erase(user, channel="push", by="olga")
    assert Device.objects.count() == 2
    erase(user, channel="push", agents=[shop.agent], by="olga")

    assert (stored(erased).recipient, stored(kept).recipient, stored(kept).text) == ("", user, f"Hi {user}")
    assert (Device.objects.get().agent, stored(kept).run.name) == (bank.agent, f"for {user}")
    assert bank.push(user_id=user, step_id="2")["status"] == "sent"


def test_a_user_id_that_is_a_plain_word_stays_in_templates(db):
    Template.objects.create(name="hello", text="Dear customer")

    erase("customer", channel="push", by="olga")

    assert Template.objects.get().text == "Dear customer"


@pytest.mark.parametrize(("said", "kept"), [("queued", "queued"), ("sent to Ada", ""), ("to\nAda", "")])
def test_a_providers_state_is_kept_only_if_it_is_one_word(caller, said, kept):
    caller.send()
    Attempt.objects.update(provider_state=said)

    erase_number()

    assert Attempt.objects.get().provider_state == kept
