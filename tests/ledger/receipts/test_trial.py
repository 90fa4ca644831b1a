"""`check --send-to`, against the fakes."""

import re
from contextlib import ExitStack
from threading import Thread

import pytest
from django.db import connection

from ledger.actions import pause
from ledger.models import ApiKey, Message, OptOut
from ledger.receipts import trial
from ledger.recipients import opt_outs
from tests.fakes.infrai import FakeInfrai
from tests.fakes.script import drop, refuse, respond
from tests.fakes.twilio import FakeTwilio
from tests.fakes.vonage import FakeVonage
from tests.fakes.webhooks import Receipts
from tests.support.caller import NUMBER
from tests.support.processes import eventually
from tests.support.receipts import PUBLIC_URL, deliver

STEP = re.compile(r"^(\w+) (send|delivery|webhook|poll|bill): (\w+)\.", re.MULTILINE)
ALL_WORKED = dict.fromkeys(("send", "delivery", "webhook", "poll", "bill"), "worked")


def steps(output, label):
    return {name: status for provider, name, status in STEP.findall(output) if provider == label}


@pytest.fixture
def send_to(check, monkeypatch):
    monkeypatch.setattr(trial, "SECONDS_BETWEEN_POLLS", 0)
    monkeypatch.setattr(trial, "SECONDS_BETWEEN_LOOKS", 0.01)
    return lambda number=NUMBER, wait=0: check("--send-to", number, "--wait", str(wait))


@pytest.fixture
def post_receipt():
    """Posts the fake's receipt for the text as soon as it has one, while the command waits."""
    threads = []

    def start(fake, *arguments):
        def post():
            eventually(lambda: fake.accepted)
            deliver(fake.status_callback(fake.accepted[0], *arguments))
            connection.close()

        threads.append(Thread(target=post))
        threads[-1].start()

    yield start
    for thread in threads:
        thread.join()


def test_one_text_goes_through_each_provider_and_is_followed_to_its_receipt(processes):
    with ExitStack() as stack:
        infrai = stack.enter_context(FakeInfrai())
        posting = [stack.enter_context(kind(receipts=Receipts())) for kind in (FakeTwilio, FakeVonage)]
        infrai.new_state, posting[1].style = "delivered", "messages"
        settings = {"SMSGUARD_PUBLIC_URL": PUBLIC_URL} | infrai.env | posting[0].env | posting[1].env
        posting[0].deliver_to = posting[1].deliver_to = processes.serve(**settings).url

        result = processes.run("check", "--send-to", NUMBER, "--wait", 30, **settings)

    assert result.returncode == 0, result.stdout + result.stderr
    assert steps(result.stdout, "Twilio") == steps(result.stdout, "Vonage") == ALL_WORKED
    assert steps(result.stdout, "Infrai") == ALL_WORKED | {"webhook": "skipped"}
    assert [[sent.to for sent in fake.accepted] for fake in (infrai, *posting)] == [[NUMBER]] * 3
    assert set(Message.objects.values_list("provider", "state")) == {
        (name, "delivered") for name in ("infrai", "twilio", "vonage")
    }
    assert not ApiKey.objects.filter(agent__sandbox=False, revoked_at=None).exists()


def test_a_second_check_sends_again(send_to, infrai):
    infrai.new_state = "delivered"

    assert [send_to()[0], send_to()[0], len(infrai.accepted)] == [0, 0, 2]


def test_a_webhook_that_never_comes_fails_though_the_poll_works(send_to, twilio):
    twilio.new_state = "delivered"

    code, output = send_to()

    assert (code, steps(output, "Twilio")) == (1, ALL_WORKED | {"webhook": "FAILED"})
    assert PUBLIC_URL in output


def test_a_webhook_that_only_repeats_what_a_poll_found_has_still_worked(send_to, twilio):
    twilio.new_state = "delivered"

    def post_late():
        eventually(lambda: Message.objects.filter(state="delivered").exists())
        deliver(twilio.status_callback(twilio.accepted[0]))
        connection.close()

    thread = Thread(target=post_late)
    thread.start()
    code, output = send_to(wait=60)
    thread.join()

    assert (code, steps(output, "Twilio")) == (0, ALL_WORKED)


def test_an_undelivered_text_fails_with_its_reason_and_next_step(send_to, twilio, post_receipt):
    post_receipt(twilio, "undelivered", 30034)

    code, output = send_to(wait=60)

    assert (code, steps(output, "Twilio")) == (1, ALL_WORKED | {"delivery": "FAILED"})
    assert "10DLC" in output
    assert "approved campaign" in output


def test_a_lost_answer_is_followed_to_its_receipt(send_to, twilio, post_receipt):
    twilio.queue(drop(accepted=True))
    post_receipt(twilio)

    code, output = send_to(wait=60)

    assert (code, steps(output, "Twilio"), len(twilio.calls)) == (0, ALL_WORKED, 1)


def test_refused_reports_fail_the_poll_and_the_bill(send_to, vonage, post_receipt):
    vonage.reports_enabled = False
    post_receipt(vonage)

    code, output = send_to(wait=60)

    assert (code, steps(output, "Vonage")) == (1, ALL_WORKED | {"poll": "FAILED", "bill": "FAILED"})


def test_a_receipt_or_a_bill_that_lags_is_unproven_and_no_failure(send_to, infrai):
    infrai.bill.lag = 900

    code, output = send_to()

    expected = ALL_WORKED | {"delivery": "unproven", "webhook": "skipped", "bill": "unproven"}
    assert (code, steps(output, "Infrai")) == (0, expected)


@pytest.mark.parametrize("behaviour", [refuse(572006), refuse(21606), respond(429)], ids=["trial", "sender", "busy"])
def test_a_refused_text_neither_fails_over_nor_goes_out_later(send_to, infrai, twilio, behaviour):
    twilio.always(behaviour)

    code, output = send_to()

    assert (code, steps(output, "Twilio")["send"], steps(output, "Infrai")["send"]) == (1, "FAILED", "worked")
    assert len(infrai.calls) == 1
    assert sorted(Message.objects.values_list("state", flat=True)) == ["accepted", "cancelled"]


def test_a_number_that_opted_out_is_not_texted(send_to, infrai):
    opt_outs.add([NUMBER], source=OptOut.Source.CONSOLE, by="tests")

    code, output = send_to()

    assert (code, "opted out" in output, infrai.calls) == (1, True, [])


def test_nothing_is_sent_while_sending_is_paused(send_to, infrai):
    pause.set_paused(None, paused=True, by="tests")

    code, output = send_to()

    assert (code, "paused" in output, infrai.calls) == (1, True, [])


@pytest.mark.parametrize("number", ["", "12", "soon"])
def test_a_bad_number_is_named_before_anything_is_asked(send_to, infrai, number):
    code, output = send_to(number)

    assert (code, "--send-to" in output, infrai.requests) == (2, True, [])


def test_the_check_passes_once_the_account_that_opened_the_breaker_is_mended(send_to, infrai):
    infrai.new_state = "delivered"
    infrai.queue(refuse("INSUFFICIENT_CREDIT"))

    assert [send_to()[0], send_to()[0], len(infrai.accepted)] == [1, 0, 1]
