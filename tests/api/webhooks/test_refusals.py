from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from django.db import connection
from django.test import Client

from ledger.models import Alert, Event, OptOut, Reply, WebhookRefusal
from ledger.providers import registry
from ledger.receipts.refusals import Refusals
from tests.fakes.vonage import FakeVonage
from tests.support.caller import NUMBER, stored
from tests.support.receipts import PUBLIC_URL, deliver

pytestmark = pytest.mark.usefixtures("db")


def refusals():
    return sorted(WebhookRefusal.objects.values_list("provider", "route", "count"))


@pytest.mark.parametrize("provider", ["twilio", "vonage"])
def test_an_altered_or_unsigned_webhook_changes_nothing_but_the_count(request, add_agent, provider):
    fake = request.getfixturevalue(provider)
    answer = add_agent().send()
    status, reply = fake.status_callback(fake.accepted[0], "failed"), fake.reply_callback(PUBLIC_URL, NUMBER, "Hi")
    before = Event.objects.count()

    for callback, old, new in ((status, b"failed", b"delivered"), (reply, b"=Hi", b"=STOP")):
        unsigned = callback.body.partition(b"&sig=")[0], {"content-type": callback.headers["content-type"]}
        assert deliver(replace(callback, body=callback.body.replace(old, new))).status_code == 403
        assert deliver(replace(callback, body=unsigned[0], headers=unsigned[1])).status_code == 403

    assert (stored(answer).state, Event.objects.count()) == ("accepted", before)
    assert (OptOut.objects.count(), Reply.objects.count()) == (0, 0)
    assert sum(count for *_, count in refusals()) == 4


def test_a_receipt_cannot_be_pointed_at_another_attempt(twilio, add_agent):
    agent = add_agent()
    answers = [agent.send_another(), agent.send_another()]
    callback = twilio.status_callback(twilio.accepted[0])

    response = deliver(replace(callback, url=twilio.accepted[1].fields["StatusCallback"]))

    assert (response.status_code, {stored(answer).state for answer in answers}) == (403, {"accepted"})


def test_a_signature_for_the_inner_address_is_refused(twilio):
    assert deliver(twilio.reply_callback("http://testserver", NUMBER, "STOP")).status_code == 403


def test_without_a_public_url_the_refusal_names_the_setting(twilio, settings):
    settings.SMSGUARD_PUBLIC_URL = ""
    registry.forget()

    assert deliver(twilio.reply_callback(PUBLIC_URL, NUMBER, "STOP")).status_code == 403
    assert WebhookRefusal.objects.get().reason.startswith("Set SMSGUARD_PUBLIC_URL")


def test_a_token_stands_in_for_vonages_signature_and_is_never_stored(configure):
    fake = FakeVonage(signs=False, style="query")
    configure(fake.env)
    callback = fake.reply_callback(PUBLIC_URL, NUMBER, "STOP")

    wrong = deliver(replace(callback, url=callback.url.replace(fake.webhook_token, f"{fake.webhook_token}x")))
    assert (wrong.status_code, OptOut.objects.count()) == (403, 0)
    assert (deliver(callback).status_code, OptOut.objects.count()) == (200, 1)
    assert fake.webhook_token not in repr(list(WebhookRefusal.objects.values())) + wrong.text


def test_a_provider_that_is_not_configured_is_refused():
    assert Client().post("/webhooks/twilio/status").status_code == 403
    assert refusals() == [("twilio", "status", 1)]


@pytest.mark.parametrize("path", ["/webhooks/infrai/status", "/webhooks/nobody/status", "/webhooks/twilio/other"])
def test_a_made_up_route_adds_no_row(path):
    assert (Client().post(path).status_code, refusals()) == (404, [])


@pytest.mark.parametrize(("body", "status"), [(b"a" * 70_000, 413), (b"a=1&" * 500, 403), (b"\xff\x00%ff=", 403)])
def test_an_oversized_or_garbled_body_is_refused(twilio, body, status):
    callback = replace(twilio.reply_callback(PUBLIC_URL, NUMBER, "STOP"), body=body)

    assert (deliver(callback).status_code, refusals()) == (status, [("twilio", "inbound", 1)])


def test_a_genuine_webhook_at_the_wrong_route_says_so(vonage):
    callback = vonage.reply_callback(PUBLIC_URL, NUMBER, "Hi")

    response = deliver(replace(callback, url=f"{PUBLIC_URL}/webhooks/vonage/status"))

    assert (response.status_code, "meant for this address" in response.json()["detail"]) == (400, True)


def test_a_genuine_reply_that_cannot_be_read_raises_one_alert_and_a_forged_one_none(twilio):
    deliver(twilio.reply_callback("http://testserver", "", "STOP"))
    assert not Alert.objects.exists()

    for _ in range(2):
        assert deliver(twilio.reply_callback(PUBLIC_URL, "", "STOP")).status_code == 400

    assert Alert.objects.get().title == "A reply from Twilio could not be read"


def test_a_flood_is_counted_exactly_in_few_writes(monkeypatch):
    counter, writes = Refusals(), []
    write = counter._write
    monkeypatch.setattr(counter, "_write", lambda: (writes.append(1), write(), connection.close()))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: counter.count("twilio", "status", "Unsigned."), range(2000)))

    assert refusals() == [("twilio", "status", 2000)]
    assert len(writes) < 200
