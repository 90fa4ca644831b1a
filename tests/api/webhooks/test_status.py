from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import permutations

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from ledger.actions import review
from ledger.models import Attempt, Breaker, Event, FeedEntry, Message, OptOut, Part
from ledger.recipients import privacy
from tests.fakes.script import Call, drop, fail_after_accepting, hold, refuse
from tests.fakes.vonage import accept_first_part_only
from tests.support.caller import NUMBER, stored, work
from tests.support.receipts import LONG_TEXT, attempt_of, deliver, events


@pytest.fixture
def agent(add_agent):
    return add_agent(run_budget=100)


def report(fake, *states, **more):
    for state in states:
        assert deliver(fake.status_callback(fake.accepted[-1], state, **more)).status_code == 200


@contextmanager
def answer_held(fake, agent, behaviour=None, **fields):
    """The provider has taken the text, and its answer arrives when the block ends."""
    fake.queue(hold(behaviour))
    calls = len(fake.calls)
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(agent.send, **fields)
        fake.wait_for_calls(calls + 1)
        try:
            yield sending
        finally:
            fake.release()


def test_a_receipt_marks_the_text_delivered_once_however_often_it_comes(twilio, agent):
    answer = agent.send()

    report(twilio, "delivered", "delivered")

    assert agent.look(answer)["state"] == "delivered"
    assert events(Event.Kind.RECEIPT) == [{"attempt": 1, "state": "delivered", "delivery": "delivered", "code": ""}]


def test_receipts_in_any_order_end_the_same(twilio, agent):
    for order in permutations(["sending", "sent", "undelivered", "delivered"]):
        answer = agent.send_another()
        report(twilio, *order)
        assert (stored(answer).state, attempt_of(answer).provider_state) == ("delivered", "delivered")


def test_an_earlier_word_does_not_replace_a_later_one(twilio, agent):
    answer = agent.send()

    report(twilio, "sent", "sending", "queued")

    assert attempt_of(answer).provider_state == "sent"
    assert len(events(Event.Kind.RECEIPT)) == 1


def test_a_word_that_we_do_not_know_is_kept_and_changes_nothing(twilio, agent):
    answer = agent.send()

    report(twilio, "in\x00limbo")

    assert (stored(answer).state, attempt_of(answer).provider_state) == ("accepted", "in\ufffdlimbo")


def test_a_failure_keeps_its_code_until_a_delivery_disproves_it(twilio, agent):
    answer = agent.send()

    report(twilio, "undelivered", error_code=30003)
    assert (agent.look(answer)["status"], stored(answer).code) == ("failed", "30003")
    report(twilio, "delivered")

    assert (stored(answer).state, stored(answer).code) == ("delivered", "")
    assert not OptOut.objects.exists()


@pytest.mark.parametrize(("provider", "code"), [("twilio", 21610), ("vonage", 9)])
def test_an_opt_out_code_suppresses_the_number(request, agent, provider, code):
    fake = request.getfixturevalue(provider)
    answer = agent.send()

    report(fake, "failed", error_code=code)

    assert (stored(answer).state, stored(answer).code) == ("undelivered", "opted_out")
    assert agent.send(step_id="again")["code"] == "opted_out"
    assert len(fake.calls) == 1


@pytest.mark.parametrize("verdict", [None, True, False])
def test_a_receipt_settles_an_unknown_whatever_a_person_decided(twilio, agent, verdict):
    twilio.queue(fail_after_accepting())
    answer = agent.send()
    assert answer["status"] == "unknown"
    if verdict is not None:
        review.settle_unknown([stored(answer).id], sent=verdict, by="ada")

    report(twilio, "sent")

    message = stored(answer)
    assert (message.state, message.code, message.provider_message_id) == ("accepted", "", twilio.accepted[0].id)
    assert attempt_of(answer).poll_at is not None


def test_a_receipt_that_beats_the_answer_stands_and_the_answer_adds_its_fields(twilio, agent):
    with answer_held(twilio, agent) as sending:
        report(twilio, "delivered")
        attempt = Attempt.objects.get()
        assert (attempt.outcome, attempt.lease_until, attempt.finished_at) == ("accepted", None, None)

    answer = sending.result()
    assert (answer["status"], answer["state"], answer["request_id"][:2]) == ("sent", "delivered", "RQ")
    assert attempt_of(answer).provider_state == "delivered"


def test_a_receipt_outweighs_the_error_that_follows_it(twilio, agent):
    with answer_held(twilio, agent, fail_after_accepting()) as sending:
        report(twilio, "sent")

    assert sending.result()["status"] == "sent"


def test_a_probe_whose_receipt_comes_first_still_closes_the_breaker(twilio, agent, clock):
    Breaker.objects.create(provider="twilio", opened_at=clock.now(), may_probe=True)

    with answer_held(twilio, agent):
        report(twilio, "delivered")

    assert Attempt.objects.get().probe
    assert Breaker.objects.get(provider="twilio").opened_at is None


def test_a_failure_reported_for_a_refused_call_does_not_end_the_retries(twilio, agent, clock):
    twilio.queue(refuse(20429))
    answer = agent.send()
    twilio.record(twilio.calls[0])

    report(twilio, "failed")
    clock.advance(60)
    work()

    assert (stored(answer).state, attempt_of(answer).number) == ("accepted", 2)


def test_a_second_id_for_one_call_is_one_finding_and_changes_nothing(twilio, agent):
    answer = agent.send()
    twilio.record(twilio.calls[0])

    report(twilio, "delivered", "delivered")

    assert (stored(answer).state, stored(answer).provider_message_id) == ("accepted", answer["message_id"])
    assert [event["finding"] for event in events(Event.Kind.FINDING)] == ["second_id"]


def test_a_provider_cannot_report_on_another_providers_attempt(twilio, vonage, agent):
    twilio.queue(drop())
    answer = agent.send()
    fields = {"callback": "https://sms.example.test/webhooks/vonage/status"}
    vonage.record(Call(NUMBER, "Hello", key=attempt_of(answer).id.hex, fields=fields))

    report(vonage, "delivered")

    assert stored(answer).state == "unknown"


def test_a_receipt_for_a_strangers_message_is_acknowledged_and_dropped(twilio, agent):
    twilio.record(Call(NUMBER, "Hello", fields={"StatusCallback": "https://sms.example.test/webhooks/twilio/status"}))

    report(twilio, "delivered")

    assert not events(Event.Kind.RECEIPT)


def test_a_receipt_without_our_reference_is_matched_by_the_providers_id(vonage, agent):
    answer = agent.send(text=LONG_TEXT)

    for part in range(3):
        deliver(vonage.status_callback(replace(vonage.accepted[0], key=""), part=part))

    assert stored(answer).state == "delivered"


def test_a_receipt_brings_back_nothing_of_an_erased_person(twilio, agent):
    answer = agent.send()
    privacy.erase(NUMBER, channel="sms", by="ada")

    report(twilio, f"no route to {NUMBER} for Ada")
    report(twilio, "failed", error_code=21610)

    kept = repr([list(model.objects.values()) for model in (Message, Attempt, Event, OptOut)])
    assert stored(answer).state == "undelivered"
    assert NUMBER[2:] not in kept
    assert "Ada" not in kept


def test_a_receipt_costs_its_request_one_query(twilio, agent):
    agent.send()

    with CaptureQueriesContext(connection) as queries:
        report(twilio, "delivered")

    assert len(queries) == 1


@pytest.mark.parametrize("style", ["form", "json", "query"])
def test_a_long_text_is_delivered_only_when_every_part_is(vonage, agent, style):
    vonage.style = style
    answer = agent.send(text=LONG_TEXT)

    for part in (2, 0, 2):
        report(vonage, "delivered", part=part)
    assert (stored(answer).state, attempt_of(answer).provider_state) == ("accepted", "accepted")
    report(vonage, "delivered", part=1)

    assert (stored(answer).state, stored(answer).cost_micros) == ("delivered", 99_900)


def test_one_failed_part_makes_the_text_undelivered(vonage, agent):
    answer = agent.send(text=LONG_TEXT)

    report(vonage, "delivered", part=0)
    report(vonage, "failed", error_code=6, part=1)
    report(vonage, "delivered", part=2)

    assert (stored(answer).state, stored(answer).code) == ("undelivered", "6")


def test_parts_that_beat_the_answer_are_counted_once(vonage, agent):
    with answer_held(vonage, agent, text=LONG_TEXT) as sending:
        report(vonage, "delivered", part=1)
        assert Message.objects.get().state == "accepted"
    for part in (0, 2):
        report(vonage, "delivered", part=part)

    assert (stored(sending.result()).state, Part.objects.count()) == ("delivered", 3)


def test_parts_of_a_text_whose_answer_was_lost_add_up(vonage, agent):
    vonage.queue(drop(accepted=True))
    answer = agent.send(text=LONG_TEXT)

    for part in (1, 2):
        report(vonage, "delivered", part=part)
    assert (stored(answer).state, stored(answer).cost_micros) == ("accepted", None)
    report(vonage, "delivered", part=0)

    assert (stored(answer).state, stored(answer).cost_micros, stored(answer).currency) == ("delivered", 99_900, "EUR")


@pytest.mark.parametrize("receipt_first", [False, True])
def test_a_text_of_which_only_a_part_was_taken_is_never_called_delivered(vonage, agent, receipt_first):
    with answer_held(vonage, agent, accept_first_part_only(), text=LONG_TEXT) as sending:
        if receipt_first:
            report(vonage, "delivered")

    report(vonage, "delivered")

    message = stored(sending.result())
    assert (message.state, message.code) == ("accepted", "partial")


@pytest.mark.parametrize(("code", "words"), [(30003, "switched off"), (30034, "10DLC"), ("", "gave no reason")])
def test_an_undelivered_text_says_why_in_words(twilio, agent, code, words):
    answer = agent.send()

    report(twilio, "undelivered", error_code=code)

    assert (stored(answer).code, words in agent.look(answer)["detail"]) == (str(code), True)


def test_a_delivery_takes_back_the_reason_for_a_failure(twilio, agent):
    answer = agent.send()

    report(twilio, "undelivered", error_code=30003)
    report(twilio, "delivered")

    assert (stored(answer).code, stored(answer).detail) == ("", "")


@pytest.mark.parametrize("text", ["Short", LONG_TEXT], ids=["short", "long"])
def test_one_messages_api_status_settles_a_whole_text_under_any_id(vonage, agent, text):
    vonage.style = "messages"
    answer = agent.send(text=text)
    [sent] = vonage.accepted
    vonage.parts["a-uuid"] = vonage.parts[sent.id]

    assert deliver(vonage.status_callback(replace(sent, id="a-uuid"))).status_code == 200

    assert (stored(answer).state, stored(answer).provider_message_id) == ("delivered", sent.id)
    assert events(Event.Kind.FINDING) == []


def test_an_opt_out_in_a_receipt_is_announced_to_the_agent_once(twilio, agent):
    agent.send()

    report(twilio, "undelivered", "undelivered", error_code=21610)

    assert FeedEntry.objects.filter(type=FeedEntry.OPTED_OUT).count() == 1
