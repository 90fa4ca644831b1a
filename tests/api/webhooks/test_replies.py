from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from ledger.models import OptOut, PossibleOptOut, Reply, ReplyPart
from ledger.recipients import opt_outs, privacy, replies
from tests.fakes.script import refuse
from tests.support.caller import NUMBER, stored
from tests.support.receipts import PUBLIC_URL, deliver

pytestmark = pytest.mark.usefixtures("db")
OURS = ["+12025550100", "+12025550101"]


def reply(fake, text, phone=NUMBER, **fields):
    callback = fake.reply_callback(PUBLIC_URL, phone, text, **fields)
    assert deliver(callback).status_code == 200
    return callback


def suppressed(number=NUMBER):
    return opt_outs.of_number(number).filter(sandbox=False).exists()


def erase():
    privacy.erase(NUMBER, channel="sms", by="ada")


def sent(minutes_ago):
    return {"message-timestamp": f"{datetime.now(UTC) - timedelta(minutes=minutes_ago):%Y-%m-%d %H:%M:%S}"}


STOPS = ["STOP", " stop. ", '"Stop!!"', "Opt out", "opt-out", "OPTOUT", "revoke", "Stop all", "unsubscribe\n", "Cancel"]
STOPS += ["END", "quit 🙄", "ＳＴＯＰ", "Arrêt", "s t o p", "Please stop texting me", "STOP STOP"]
OTHERS = ["Don't stop", "Stop by at noon", "cancel my 3pm", "weekend", "end 5", "", "HELP", "yes", "stop" * 399 + "x"]


@pytest.mark.parametrize("text", STOPS)
def test_stop_and_its_variants_suppress(twilio, text):
    reply(twilio, text)

    assert OptOut.objects.values_list("number", "source").get() == (NUMBER, "reply")


@pytest.mark.parametrize("text", OTHERS, ids=lambda text: text[:20])
def test_any_other_reply_is_only_stored(twilio, text):
    reply(twilio, text)

    assert (Reply.objects.values_list("number", "text").get(), suppressed()) == ((NUMBER, text), False)


def test_twilio_is_answered_with_empty_twiml(twilio):
    response = deliver(twilio.reply_callback(PUBLIC_URL, NUMBER, "Hi\x00"))

    assert (response["Content-Type"], response.content[-11:]) == ("text/xml", b"<Response/>")
    assert Reply.objects.get().text == "Hi\ufffd"


@pytest.mark.parametrize("provider", ["twilio", "vonage"])
def test_stop_ends_what_waits_and_start_allows_new_texts(request, add_agent, provider):
    fake, agent = request.getfixturevalue(provider), add_agent()
    waiting = agent.send(wait=False)

    reply(fake, "STOP")
    assert (stored(waiting).code, agent.send(step_id="2")["code"]) == ("opted_out", "opted_out")
    reply(fake, "Start!")

    assert (agent.send(step_id="3")["status"], len(fake.calls)) == ("sent", 1)


def test_the_providers_own_reading_of_a_keyword_counts(twilio):
    reply(twilio, "BAJA", OptOutType="STOP")
    assert suppressed()
    reply(twilio, "yes", OptOutType="START")
    assert not suppressed()


@pytest.mark.parametrize("channel", ["rcs:", "whatsapp:"])
def test_a_stop_over_another_channel_counts(twilio, channel):
    reply(twilio, "STOP", f"{channel}{NUMBER}")

    assert suppressed()


def test_a_stop_in_a_signed_get_counts(twilio):
    twilio.method = "GET"
    reply(twilio, "STOP")

    assert suppressed()


@pytest.mark.parametrize("number", ["+18612340123", "+15552340123", "+4474001234567"])
def test_whatever_number_a_stop_comes_from_is_suppressed(twilio, number):
    reply(twilio, "STOP", number)

    assert suppressed(number)


@pytest.mark.parametrize(
    ("parts", "stops"),
    [(["I can come on Friday or at the week", "end"], False), (["Hello, do not te", "xt me again"], True)],
)
def test_the_parts_of_a_long_reply_are_read_as_one_in_any_order_and_once(vonage, clock, parts, stops):
    first, second = vonage.long_reply_callbacks(PUBLIC_URL, NUMBER, parts)

    for callback in (second, second, first, second):
        assert deliver(callback).status_code == 200
    clock.advance(minutes=1)
    replies.receive_unfinished()

    assert (Reply.objects.get().text, suppressed()) == ("".join(parts), stops)
    assert set(ReplyPart.objects.values_list("number", "text")) == {("", "")}


def test_a_long_reply_that_lacks_a_part_is_read_after_a_while_and_left_to_a_person(vonage, clock):
    deliver(vonage.long_reply_callbacks(PUBLIC_URL, NUMBER, ["Please never ever", "stop texting me"])[1])
    replies.receive_unfinished()
    assert not Reply.objects.exists()

    clock.advance(minutes=1)
    replies.receive_unfinished()

    assert (PossibleOptOut.objects.get().reply.text, suppressed()) == (" […] stop texting me", False)


def test_start_lifts_only_the_stop_that_was_sent_to_the_same_number_of_ours(twilio):
    reply(twilio, "STOP", To=OURS[0])
    reply(twilio, "START", To=OURS[1])
    assert suppressed()

    reply(twilio, "STOP", To=OURS[1])
    reply(twilio, "START", To=OURS[0])
    assert suppressed()

    reply(twilio, "START", To=OURS[1])
    assert not suppressed()
    assert list(Reply.objects.order_by("id").values_list("to", flat=True)[:2]) == OURS


def test_start_lifts_a_providers_block_only_for_the_sender_that_it_blocks(twilio):
    opt_outs.add_from_provider(NUMBER, "twilio", sandbox=False, sender=OURS[0])

    reply(twilio, "START", To=OURS[1])
    assert suppressed()
    reply(twilio, "START", To=OURS[0])
    assert not suppressed()


@pytest.mark.parametrize(("request_to_stop", "still_suppressed"), [("Stop", False), ("Do not text me again", True)])
def test_yes_lifts_only_what_twilio_itself_had_blocked(twilio, request_to_stop, still_suppressed):
    reply(twilio, request_to_stop)
    reply(twilio, "Yes")

    assert suppressed() == still_suppressed


def test_every_spelling_of_the_handset_is_one_person(twilio):
    reply(twilio, "STOP", "+5215512345678")
    assert suppressed("+525512345678")
    reply(twilio, "START", "+525512345678")
    assert not suppressed("+5215512345678")


def test_a_reply_from_something_that_is_no_number_is_stored(twilio):
    reply(twilio, "STOP", "AcmeBank")

    assert (Reply.objects.get().number, OptOut.objects.count()) == ("AcmeBank", 0)


@pytest.mark.parametrize("source", [OptOut.Source.CONSOLE, OptOut.Source.IMPORT])
@pytest.mark.parametrize("first", ["person", "reply", "code"])
def test_start_never_lifts_what_an_operator_recorded(twilio, source, first):
    if first == "reply":
        reply(twilio, "STOP")
    elif first == "code":
        opt_outs.add_from_provider(NUMBER, "twilio", sandbox=False)
    opt_outs.add([NUMBER], source=source, by="ada")

    reply(twilio, "STOP")
    reply(twilio, "START")

    assert suppressed()


def test_start_lifts_twilios_own_block_only_at_twilio(twilio, vonage, add_agent):
    twilio.queue(refuse(21610))
    add_agent().send()

    reply(vonage, "START")
    assert suppressed()
    reply(twilio, "START")
    assert not suppressed()


@pytest.mark.parametrize("blocker", ["infrai", "vonage"])
def test_start_does_not_lift_the_block_of_a_provider_that_it_may_not_have_reached(twilio, vonage, blocker):
    opt_outs.add_from_provider(NUMBER, blocker, sandbox=False)

    reply(twilio, "START")
    reply(vonage, "START")

    assert suppressed()


@pytest.mark.parametrize("erased", [False, True])
def test_an_old_start_that_comes_again_does_not_undo_a_later_stop(twilio, erased):
    start = reply(twilio, "START")
    reply(twilio, "STOP")
    if erased:
        erase()

    assert deliver(start).status_code == 200

    assert suppressed()
    assert sorted(Reply.objects.values_list("text", flat=True)) == (["", ""] if erased else ["START", "STOP"])


def test_an_old_start_cannot_pass_for_new_by_running_two_signed_fields_together(twilio):
    start = reply(twilio, "START", NumMedia="0")
    reply(twilio, "STOP")
    sid = Reply.objects.get(text="START").provider_message_id.encode()

    joined = start.body.replace(b"&NumMedia=0", b"").replace(sid, sid + b"NumMedia0")

    assert (deliver(replace(start, body=joined)).status_code, suppressed()) == (403, True)


def test_an_old_stop_that_comes_again_does_not_undo_a_later_start(twilio):
    stop = reply(twilio, "STOP")
    reply(twilio, "START")

    deliver(stop)

    assert not suppressed()


@pytest.mark.parametrize(("start_minutes_ago", "still_suppressed"), [(20, True), (5, False)])
def test_a_start_that_arrives_late_counts_only_if_sent_after_the_last_stop(vonage, start_minutes_ago, still_suppressed):
    reply(vonage, "STOP", **sent(30))
    reply(vonage, "STOP", **sent(10))
    erase()

    reply(vonage, "START", **sent(start_minutes_ago))

    assert suppressed() == still_suppressed
