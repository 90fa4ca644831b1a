import hashlib
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from twilio.request_validator import RequestValidator
from twilio.rest import Client

from ledger.providers.base import Outcome, ProviderError
from ledger.providers.http import basic_token
from ledger.providers.reads import Delivery
from ledger.providers.twilio import Twilio
from ledger.providers.twilio.answers import listed_of
from ledger.providers.twilio.webhooks import verified_fields
from ledger.providers.webhooks import Webhook, WebhookRefused, WebhookUnreadable
from tests.fakes.script import drop, refuse, respond
from tests.fakes.server import FakeServer
from tests.fakes.twilio import FakeTwilio
from tests.fakes.webhooks import Receipts
from tests.ledger.providers.entry import NUMBER, configured, outbound

PUBLIC_URL = "https://sms.example.test"
API_KEY = {"TWILIO_API_KEY": FakeTwilio.api_key, "TWILIO_API_SECRET": FakeTwilio.api_secret}
SERVICE = "MG" + "a" * 32


@pytest.fixture
def fake():
    with FakeTwilio() as fake:
        yield fake


@pytest.fixture
def twilio(fake):
    return configured(Twilio, fake, public_url=PUBLIC_URL)


@pytest.fixture
def official(fake):
    client = Client(fake.account_sid, fake.auth_token)
    client.api.base_url = fake.url
    client.http_client.session.trust_env = False
    return client


@pytest.fixture
def sent(fake, twilio):
    twilio.send(outbound())
    return fake.accepted[0]


@pytest.mark.parametrize(
    ("argument", "sender"),
    [("from_", "+12025550100"), ("from_", "AcmeOps"), ("messaging_service_sid", SERVICE)],
)
def test_our_request_agrees_with_the_official_packages(fake, twilio, official, argument, sender):
    message = outbound(text="Zoë: 1+1=2 & 😀", sender=sender, life=timedelta(days=1))
    twilio.send(message)
    official.messages.create(
        to=message.to,
        body=message.text,
        validity_period=36000,
        status_callback=f"{PUBLIC_URL}/webhooks/twilio/status?attempt={message.attempt_id.hex}",
        **{argument: sender},
    )
    ours, theirs = fake.calls
    assert ours.fields == theirs.fields
    assert fake.requests[0] == fake.requests[1]
    for header in ("authorization", "content-type"):
        assert ours.headers[header] == theirs.headers[header]


def test_our_reads_agree_with_the_official_packages(fake, twilio, official):
    fake.page_size = 2
    first = fake.send_outside(5)[0]
    now = datetime.now(UTC)
    ours = twilio.list_messages(now - timedelta(hours=1), now + timedelta(hours=1))
    assert [(row.receipt.message_id, row.created_at) for row in ours] == [
        (row.sid, row.date_created) for row in official.messages.list()
    ]
    assert twilio.receipt(first.id).provider_state == official.messages(first.id).fetch().status
    assert fake.requests[-1] == fake.requests[-2]


def test_a_text_may_queue_only_for_the_rest_of_its_life(fake, twilio):
    twilio.send(outbound(life=timedelta(hours=1)))
    twilio.send(outbound(life=timedelta(seconds=-5)))
    hour, spent = (int(call.fields["ValidityPeriod"]) for call in fake.calls)
    assert 3000 < hour <= 3600
    assert spent == 1


def test_no_callback_is_asked_for_without_a_public_url(fake):
    configured(Twilio, fake, TWILIO_FROM="+1 (202) 555-0100").send(outbound())
    assert "StatusCallback" not in fake.calls[0].fields
    assert fake.calls[0].sender == "+12025550100"


def test_a_message_with_no_sender_is_fixable_and_makes_no_call(fake):
    answer = configured(Twilio, fake, TWILIO_FROM="").send(outbound())
    assert (answer.outcome, answer.unreached, fake.calls) == (Outcome.FIXABLE, True, [])
    assert "TWILIO_FROM" in answer.detail


@pytest.mark.parametrize(
    ("code", "outcome", "isolated"),
    [
        (20500, Outcome.UNKNOWN, False),
        (20503, Outcome.UNKNOWN, False),
        (20429, Outcome.RETRY, False),
        (21611, Outcome.RETRY, True),
        (21610, Outcome.PERMANENT, True),
        (29999, Outcome.FIXABLE, True),
        (21702, Outcome.RETRY, False),
        *((code, Outcome.FIXABLE, True) for code in (21657, 21607, 21616, 572002)),
        (21472, Outcome.CONFIG, False),
        (572006, Outcome.CONFIG, False),
        (21212, Outcome.FIXABLE, True),
        (21408, Outcome.FIXABLE, True),
        (21608, Outcome.FIXABLE, True),
        (10001, Outcome.CONFIG, False),
    ],
)
def test_each_code_has_its_outcome(fake, twilio, code, outcome, isolated):
    fake.queue(refuse(code))
    answer = twilio.send(outbound())
    assert (answer.outcome, answer.code, answer.isolated) == (outcome, str(code), isolated)
    assert answer.opted_out is (code == 21610)


def test_a_server_error_is_unknown_whatever_its_code(fake, twilio):
    fake.queue(respond(500, {"code": 20429}))
    assert twilio.send(outbound()).outcome is Outcome.UNKNOWN


def test_the_price_comes_late_and_negative(twilio):
    answer = twilio.send(outbound(text="a" * 161, sender=SERVICE))
    assert (answer.cost_micros, answer.segments) == (None, None)
    receipt = twilio.receipt(answer.message_ids[0])
    assert (receipt.cost_micros, receipt.segments, receipt.delivery) == (15800, 2, Delivery.PENDING)


def test_not_found_is_told_from_a_failed_read(fake, twilio):
    assert twilio.receipt("SM" + "0" * 32) is None
    with fake.outage(respond(404, b"<html>")), pytest.raises(ProviderError):
        twilio.receipt("SM" + "0" * 32)


def test_a_cancellation_counts_only_when_confirmed(twilio, sent):
    assert not twilio.cancel(sent.id)
    sent.state = "scheduled"
    assert twilio.cancel(sent.id)


def test_a_period_lists_exactly_its_outgoing_texts(fake, twilio):
    start, end = datetime(2026, 3, 1, 12, tzinfo=UTC), datetime(2026, 3, 3, 12, tzinfo=UTC)
    times = [start.timestamp() - 1, start.timestamp(), end.timestamp() - 1, end.timestamp()]
    ids = [fake.send_outside(at=at)[0].id for at in times]
    fake.send_outside(at=times[1], to=f"whatsapp:{NUMBER}")
    fake.page_size, fake.clock = 1, lambda: times[1]
    fake.reply_callback(PUBLIC_URL, NUMBER, "Thanks")
    assert {row.receipt.message_id for row in twilio.list_messages(start, end)} == set(ids[1:3])


@pytest.mark.parametrize("page", [{}, {"messages": [{"sid": "SM1"}]}, {"messages": [], "next_page_uri": ["x"]}])
def test_an_unreadable_list_is_never_an_empty_one(fake, twilio, page):
    now = datetime.now(UTC)
    with fake.outage(respond(200, page)), pytest.raises(ProviderError):
        list(twilio.list_messages(now - timedelta(1), now))


def test_an_orphan_is_found_by_recipient_text_sender_and_time_even_while_queued(fake, twilio):
    fake.new_state, called_at = "queued", datetime.now(UTC)
    fake.queue(drop(accepted=True))
    twilio.send(lost := outbound())
    for other in (outbound(text="Other"), outbound("+12025550124"), outbound(sender="Other"), outbound()):
        twilio.send(other)
    fake.accepted[-1].time -= 3600
    assert [row.receipt.message_id for row in twilio.candidates(lost, called_at)] == [fake.accepted[0].id]


def test_a_signed_receipt_carries_our_attempt_id(fake, twilio, sent):
    receipt = twilio.read_status(fake.status_callback(sent, "undelivered", 21610).webhook())
    assert (receipt.attempt_id.hex, receipt.message_id) == (sent.key, sent.id)
    assert (receipt.delivery, receipt.error_code, receipt.opted_out) == (Delivery.UNDELIVERED, "21610", True)


@pytest.mark.parametrize(
    "forge",
    [
        lambda hook: replace(hook, headers={}),
        lambda hook: replace(hook, headers={"X-Twilio-Signature": "é"}),
        lambda hook: replace(hook, body=hook.body.replace(b"delivered", b"failed")),
        lambda hook: replace(hook, body=hook.body + b"&ErrorCode=21610"),
        lambda hook: replace(hook, body=hook.body + b"&x=1" * 1000),
        lambda hook: replace(hook, body=b"\xff\x00"),
        lambda hook: replace(hook, query="attempt=" + "0" * 32),
        lambda hook: replace(hook, url=hook.url.replace("https", "http")),
    ],
)
def test_an_altered_receipt_is_refused(fake, twilio, sent, forge):
    with pytest.raises(WebhookRefused):
        twilio.read_status(forge(fake.status_callback(sent).webhook()))


@pytest.mark.parametrize(("signed", "configured_as"), [(":443", ""), ("", ":443"), (":8443", ":8443"), ("", ":8443")])
def test_the_port_may_or_may_not_be_signed(fake, twilio, signed, configured_as):
    hook = fake.reply_callback(PUBLIC_URL + signed, NUMBER, "Hi").webhook()
    hook = replace(hook, url=f"{PUBLIC_URL}{configured_as}/webhooks/twilio/inbound")
    assert twilio.read_inbound(hook).text == "Hi"


def test_a_json_body_is_signed_through_its_hash_in_the_url():
    query = f"bodySHA256={hashlib.sha256(b'{}').hexdigest()}"
    headers = {"X-Twilio-Signature": RequestValidator("token").compute_signature(f"{PUBLIC_URL}/?{query}", {})}
    assert verified_fields("token", Webhook(f"{PUBLIC_URL}/", query, b"{}", headers)) == {}
    with pytest.raises(WebhookRefused):
        verified_fields("token", Webhook(f"{PUBLIC_URL}/", query, b"[]", headers))


def test_a_signed_reply_is_read_as_written(fake, twilio):
    hook = fake.reply_callback(PUBLIC_URL, NUMBER, " Arrêt & 😀\n", OptOutType="STOP", FromCity="").webhook()
    reply = twilio.read_inbound(hook)
    assert (reply.phone, reply.text, reply.opt_out_type) == (NUMBER, " Arrêt & 😀\n", "STOP")
    with pytest.raises(WebhookUnreadable, match="MessageStatus"):
        twilio.read_status(hook)


@pytest.mark.parametrize("method", ["POST", "GET"])
@pytest.mark.parametrize("channel", ["", "rcs:", "whatsapp:"])
def test_a_reply_names_both_numbers_on_any_channel_by_either_method(fake, twilio, method, channel):
    fake.method = method
    hook = fake.reply_callback(PUBLIC_URL, channel + NUMBER, "STOP & go", To=channel + fake.sender).webhook()
    reply = twilio.read_inbound(hook)
    assert (reply.phone, reply.to, reply.text) == (NUMBER, fake.sender, "STOP & go")


def test_an_altered_get_is_refused(fake, twilio):
    fake.method = "GET"
    hook = fake.reply_callback(PUBLIC_URL, NUMBER, "Hello").webhook()
    with pytest.raises(WebhookRefused):
        twilio.read_inbound(replace(hook, query=hook.query.replace("Hello", "STOP")))


@pytest.mark.parametrize(
    ("text", "to", "verdict"),
    [(" yes ", "+12025550100", "YES"), ("Yes, at noon", "+12025550100", ""), ("YES", "+18885550100", "")],
)
def test_a_bare_yes_is_marked_where_it_ends_twilios_block(fake, twilio, text, to, verdict):
    assert twilio.read_inbound(fake.reply_callback(PUBLIC_URL, NUMBER, text, To=to).webhook()).opt_out_type == verdict


class Receiver(FakeServer):
    """Our side of a webhook, behind a proxy: it verifies against the public URL."""

    def __init__(self, adapter):
        super().__init__()
        self.adapter, self.receipts = adapter, []

    def routes(self):
        return [web.post("/webhooks/twilio/status", self.receive)]

    async def receive(self, request):
        hook = Webhook(PUBLIC_URL + request.path, request.query_string, await request.read(), request.headers)
        self.receipts.append(self.adapter.read_status(hook))
        return web.Response()


def test_receipts_for_a_lost_answer_arrive_over_http_twice_and_out_of_order(fake, twilio):
    with Receiver(twilio) as receiver:
        fake.deliver_to, fake.receipts = receiver.url, Receipts(("delivered", "sent"), times=2)
        fake.queue(drop(accepted=True))
        twilio.send(lost := outbound())
        while len(fake.posted) < 4:
            time.sleep(0.01)
    assert [receipt.provider_state for receipt in receiver.receipts] == ["delivered"] * 2 + ["sent"] * 2
    assert {receipt.attempt_id for receipt in receiver.receipts} == {lost.attempt_id}


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"TWILIO_AUTH_TOKEN": "wrong-token"}, "refused the credentials"),
        ({"TWILIO_ACCOUNT_SID": "SK" + "0" * 32}, "must be AC"),
        ({"TWILIO_FROM": ""}, "TWILIO_FROM is not set"),
        ({"TWILIO_FROM": "2025550100"}, "country code"),
        ({"public_url": "https://sms_guard.example.test"}, "underscore"),
        ({"public_url": "http://localhost:8000"}, "is local"),
        ({**API_KEY, "TWILIO_API_SECRET": "wrong"}, "Check TWILIO_API_KEY and TWILIO_API_SECRET"),
        ({**API_KEY, "TWILIO_AUTH_TOKEN": "wrong"}, "refused TWILIO_AUTH_TOKEN"),
    ],
)
def test_the_check_names_a_bad_setting(fake, settings, advice):
    [problem] = configured(Twilio, fake, **settings).problems()
    assert advice in problem


def test_the_check_names_an_empty_or_suspended_account(fake, twilio):
    fake.balance = "-0.02"
    assert "no balance" in twilio.problems()[0]
    fake.account_status = "suspended"
    assert "suspended" in twilio.problems()[0]


def test_a_trial_account_fails_the_check_and_spends_no_message(fake, twilio):
    fake.account_type = "Trial"
    assert "trial account" in twilio.problems()[0]
    assert twilio.send(outbound()).outcome is Outcome.CONFIG


@pytest.mark.parametrize(
    "host",
    [
        "localhost:8000",
        "[::1]",
        "10.0.0.5",
        "192.168.1.9:80",
        "smsguard",
        "app.localhost",
        "mac.local",
        "a_b.example.test",
    ],
)
def test_a_callback_that_twilio_cannot_reach_is_left_out(fake, host):
    answer = configured(Twilio, fake, public_url=f"http://{host}").send(outbound())
    [call] = fake.calls
    assert (answer.outcome, "StatusCallback" in call.fields) == (Outcome.ACCEPTED, False)


def test_a_text_goes_out_once_without_the_optional_fields_that_twilio_refuses(fake, twilio):
    fake.unreachable_hosts, fake.can_discard = {"sms.example.test"}, False
    assert twilio.send(outbound(sensitive=True)).outcome is Outcome.ACCEPTED
    [sent] = fake.accepted
    assert set(sent.fields) == {"To", "From", "Body", "ValidityPeriod"}


def test_a_server_error_that_names_an_optional_field_is_not_posted_again(fake, twilio):
    fake.queue(respond(500, {"code": 21609}, accepted=True))
    assert (twilio.send(outbound()).outcome, len(fake.calls)) == (Outcome.UNKNOWN, 1)


def test_an_api_key_sends_and_reads_while_the_auth_token_verifies_webhooks(fake):
    twilio = configured(Twilio, fake, public_url=PUBLIC_URL, **API_KEY)
    assert twilio.problems() == []
    [sid] = twilio.send(outbound()).message_ids
    assert fake.calls[0].headers["authorization"] == f"Basic {basic_token(fake.api_key, fake.api_secret)}"
    assert twilio.receipt(sid).message_id == sid
    assert twilio.read_status(fake.status_callback(fake.accepted[0]).webhook()).delivery is Delivery.DELIVERED


def test_half_an_api_key_is_named(fake):
    with pytest.raises(ValueError, match="TWILIO_API_SECRET"):
        configured(Twilio, fake, TWILIO_API_KEY=fake.api_key)


def test_a_text_that_went_by_rcs_is_in_the_bill_and_is_found_when_its_answer_is_lost(fake, twilio):
    fake.rcs, called_at = True, datetime.now(UTC)
    fake.queue(drop(accepted=True))
    twilio.send(lost := outbound(sender=SERVICE))
    billed = list(twilio.list_messages(called_at - timedelta(hours=1), called_at + timedelta(hours=1)))
    assert [(row.receipt.message_id, row.to) for row in billed] == [(fake.accepted[0].id, NUMBER)]
    assert twilio.candidates(lost, called_at) == billed


def test_only_a_sensitive_text_is_to_be_discarded_and_in_the_official_packages_words(fake, twilio, official):
    twilio.send(outbound())
    twilio.send(outbound(sensitive=True))
    official.messages.create(to=NUMBER, from_=fake.sender, body="1234", content_retention="discard")
    assert [call.fields.get("ContentRetention") for call in fake.calls] == [None, "discard", "discard"]


@pytest.mark.parametrize("our_copy", ["Your code is 1234", ""])
@pytest.mark.parametrize("can_discard", [True, False])
def test_a_sensitive_orphan_is_found_whoever_has_discarded_its_text(fake, twilio, can_discard, our_copy):
    fake.can_discard, called_at = can_discard, datetime.now(UTC)
    fake.queue(drop(accepted=True))
    twilio.send(lost := outbound(text="Your code is 1234", sensitive=True))
    found = twilio.candidates(replace(lost, text=our_copy), called_at)
    assert [row.receipt.message_id for row in found] == [fake.accepted[0].id]


@pytest.mark.parametrize(
    "written",
    [
        "Thu, 30 Jul 2015 20:12:31 +0000",
        "Thu, 30 Jul 2015 13:12:31 -0700",
        "Thu, 30 Jul 2015 20:12:31 GMT",
        "Thu, 30 Jul 2015 20:12:31",
        "30 Jul 2015 20:12:31 +0000",
    ],
)
def test_a_listed_date_is_read_in_any_form(written):
    assert listed_of({"sid": "SM1", "date_created": written}).created_at == datetime(
        2015, 7, 30, 20, 12, 31, tzinfo=UTC
    )
