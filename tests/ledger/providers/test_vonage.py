import hashlib
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
import vonage as sdk
from requests.adapters import HTTPAdapter
from vonage_jwt import verify_signature
from vonage_sms import PartialFailureError, SmsMessage

from ledger.providers.base import Outcome, ProviderError
from ledger.providers.reads import Delivery
from ledger.providers.vonage import Vonage
from ledger.providers.vonage.proof import signature
from ledger.providers.webhooks import Webhook, WebhookRefused, WebhookUnreadable
from tests.fakes.script import drop, refuse, respond
from tests.fakes.vonage import FakeVonage, accept_first_part_only
from tests.ledger.providers.entry import NUMBER, configured, outbound

PUBLIC_URL = "https://sms.example.test"
LONG_TEXT = "a" * 307


class WithoutTls(HTTPAdapter):
    """The official package speaks only https, and the fake only http."""

    def send(self, request, **options):
        request.url = request.url.replace("https://", "http://", 1)
        return super().send(request, **options)


@pytest.fixture
def fake():
    with FakeVonage() as fake:
        yield fake


@pytest.fixture
def vonage(fake):
    return configured(Vonage, fake, public_url=PUBLIC_URL)


@pytest.fixture
def official(fake):
    host = f"127.0.0.1:{fake.port}"
    options = sdk.HttpClientOptions(rest_host=host, api_host=host)
    client = sdk.Vonage(sdk.Auth(fake.api_key, fake.api_secret), options)
    client.http_client._session.mount("https://", WithoutTls())
    client.http_client._session.trust_env = False
    return client


@pytest.mark.parametrize(("text", "kind"), [("1+1=2 & é €", "text"), ("It’s here", "unicode")])
def test_our_request_agrees_with_the_official_packages(fake, vonage, official, text, kind):
    vonage.send(message := outbound(text=text, sender="+12025550100", life=timedelta(days=8)))
    official.sms.send(
        SmsMessage(
            to="12025550123",
            from_="12025550100",
            text=text,
            type=kind,
            client_ref=message.attempt_id.hex,
            ttl=604_800_000,
            callback=f"{PUBLIC_URL}/webhooks/vonage/status",
        )
    )
    ours, theirs = fake.calls
    assert ours.fields == theirs.fields
    assert fake.requests[0] == fake.requests[1]
    for header in ("authorization", "content-type"):
        assert ours.headers[header] == theirs.headers[header]


def test_our_ping_is_the_official_packages_balance_request(fake, vonage, official):
    vonage.ping()
    assert official.account.get_balance().value == fake.balance
    assert fake.requests[0] == fake.requests[1]


def test_a_text_lives_only_for_the_rest_of_its_life_in_milliseconds(fake, vonage):
    vonage.send(outbound(life=timedelta(hours=1)))
    vonage.send(outbound(life=timedelta(seconds=1)))
    hour, least = (int(call.fields["ttl"]) for call in fake.calls)
    assert 3_000_000 < hour <= 3_600_000
    assert least == 20_000


def test_a_long_text_has_an_id_and_a_price_for_each_part(fake, vonage):
    answer = vonage.send(outbound(text=LONG_TEXT))
    assert list(answer.message_ids) == fake.parts[fake.accepted[0].id]
    assert (answer.segments, answer.cost_micros, answer.currency, answer.code) == (3, 99900, "EUR", "")


def test_a_partial_success_is_accepted_so_that_it_is_never_repeated(fake, vonage, official):
    fake.always(accept_first_part_only())
    answer = vonage.send(outbound(text=LONG_TEXT))
    assert (answer.outcome, answer.code) == (Outcome.ACCEPTED, "partial")
    assert answer.message_ids == (fake.accepted[0].id,)
    assert "1 of 3" in answer.detail
    with pytest.raises(PartialFailureError):
        official.sms.send(SmsMessage(to="12025550123", from_="Acme", text=LONG_TEXT))


@pytest.mark.parametrize(
    ("code", "message", "outcome"),
    [
        ("10", "", Outcome.RETRY),
        ("5", "", Outcome.UNKNOWN),
        ("99", "", Outcome.UNKNOWN),
        ("3", "Invalid to param", Outcome.PERMANENT),
        ("3", "Invalid from param", Outcome.FIXABLE),
        ("29", "", Outcome.FIXABLE),
        ("4", "", Outcome.CONFIG),
        ("9", "", Outcome.CONFIG),
    ],
)
def test_each_status_has_its_outcome(fake, vonage, code, message, outcome):
    fake.queue(refuse(code, message))
    answer = vonage.send(outbound())
    assert (answer.outcome, answer.code, answer.opted_out) == (outcome, code, False)
    assert answer.throttled is (code == "10")


@pytest.mark.parametrize("other", [[{"status": "5"}], [{"status": "0"}], [None], []])
def test_a_throttled_part_is_not_retried_while_another_may_have_gone(fake, vonage, other):
    fake.queue(respond(200, {"message-count": "2", "messages": [{"status": "1"}, *other]}))
    assert vonage.send(outbound()).outcome is Outcome.UNKNOWN


def test_a_message_with_no_sender_is_fixable_and_makes_no_call(fake):
    answer = configured(Vonage, fake, VONAGE_FROM="").send(outbound())
    assert (answer.outcome, answer.unreached, fake.calls) == (Outcome.FIXABLE, True, [])


def test_a_callback_too_long_for_vonage_is_left_out_and_reported(fake):
    vonage = configured(Vonage, fake, public_url=PUBLIC_URL, VONAGE_WEBHOOK_TOKEN="t" * 64)
    assert vonage.send(outbound()).outcome is Outcome.ACCEPTED
    assert "callback" not in fake.calls[0].fields
    assert "100 characters" in vonage.problems()[0]


def test_a_receipt_is_read_from_the_report(fake, vonage):
    vonage.send(message := outbound())
    [sent] = fake.accepted
    sent.state = "delivered"
    receipt = vonage.receipt(sent.id)
    assert (receipt.delivery, receipt.error_code, receipt.cost_micros) == (Delivery.DELIVERED, "", 33300)
    assert receipt.attempt_id == message.attempt_id
    assert vonage.receipt("0A00") is None


@pytest.mark.parametrize("next_links", [True, False])
def test_a_period_of_days_is_listed_whole_with_or_without_next_links(fake, vonage, next_links):
    fake.page_size, fake.next_links = 2, next_links
    start = datetime(2026, 3, 1, tzinfo=UTC)
    ids = [fake.send_outside(at=start.timestamp() + 3600 * hour)[0].id for hour in range(-4, 64, 4)]
    listed = list(vonage.list_messages(start, start + timedelta(hours=60)))
    assert [row.receipt.message_id for row in listed] == ids[1:-1]
    assert {row.to for row in listed} == {NUMBER}


def test_a_list_that_cannot_be_completed_is_an_error(fake, vonage):
    fake.page_size, fake.next_links = 1, False
    start = datetime(2026, 3, 1, tzinfo=UTC)
    fake.send_outside(2, at=start.timestamp())
    with pytest.raises(ProviderError, match="incomplete"):
        list(vonage.list_messages(start, start + timedelta(minutes=1)))


@pytest.mark.parametrize(
    "page", [{}, {"request_status": "FAILED", "records": []}, {"request_status": "SUCCESS", "records": [1]}]
)
def test_an_unreadable_report_is_never_an_empty_one(fake, vonage, page):
    with fake.outage(respond(200, page)), pytest.raises(ProviderError):
        vonage.receipt("0A00")


def test_an_orphan_is_found_by_our_reference_alone(fake, vonage):
    called_at = datetime.now(UTC)
    fake.queue(drop(accepted=True))
    vonage.send(lost := outbound(text=LONG_TEXT))
    vonage.send(outbound(text=LONG_TEXT))
    found = vonage.candidates(lost, called_at)
    assert [row.receipt.message_id for row in found] == fake.parts[fake.accepted[0].id]


@pytest.mark.parametrize("style", ["form", "json", "query", "messages"])
@pytest.mark.parametrize("signs", [True, False], ids=["signature", "token"])
def test_receipts_and_replies_are_read_in_each_style_under_either_proof(fake, style, signs):
    fake.style, fake.signs = style, signs
    vonage = configured(Vonage, fake, public_url=PUBLIC_URL)
    vonage.send(message := outbound())
    [sent] = fake.accepted
    receipt = vonage.read_status(fake.status_callback(sent, "rejected", "9").webhook())
    assert (receipt.attempt_id, receipt.message_id) == (message.attempt_id, sent.id)
    assert (receipt.delivery, receipt.opted_out) == (Delivery.UNDELIVERED, True)
    reply = vonage.read_inbound(fake.reply_callback(PUBLIC_URL, NUMBER, "a&b=c 😀").webhook())
    assert (reply.phone, reply.to, reply.text, reply.part) == (NUMBER, "+12025550100", "a&b=c 😀", None)


def signed_reply(signature_of):
    fields = {"messageId": "0A01", "msisdn": "12025550123", "text": "a=b", "timestamp": "1700000000"}
    return Webhook(PUBLIC_URL, urlencode({**fields, "sig": signature_of(fields)}))


@pytest.mark.parametrize("method", ["md5", "sha1", "sha256", "sha512"])
def test_the_official_packages_signatures_verify(fake, method):
    auth = sdk.Auth(fake.api_key, signature_secret=fake.signature_secret, signature_method=method)
    vonage = configured(Vonage, fake, VONAGE_SIGNATURE_METHOD=method)
    assert vonage.read_inbound(signed_reply(auth.sign_params)).text == "a=b"


def test_the_default_signature_is_an_md5_with_the_secret_appended(fake):
    signed = f"&messageId=0A01&msisdn=12025550123&text=a_b&timestamp=1700000000{fake.signature_secret}"
    hook = signed_reply(lambda _: hashlib.md5(signed.encode()).hexdigest())
    assert configured(Vonage, fake, VONAGE_SIGNATURE_METHOD="").read_inbound(hook).text == "a=b"


@pytest.mark.parametrize(
    "forge",
    [
        lambda hook: replace(hook, body=hook.body.replace(b"Hello", b"STOP")),
        lambda hook: replace(hook, body=hook.body.partition(b"&sig=")[0]),
        lambda hook: replace(hook, body=hook.body.partition(b"&sig=")[0], query="token="),
        lambda hook: replace(hook, body=b"messageId=1&msisdn=1&text=STOP", query=hook.body.decode()),
        lambda hook: replace(hook, body=b'{"sig": "\\ud800", "a": []}', headers={"Content-Type": "text/json"}),
    ],
)
def test_an_altered_reply_is_refused(fake, vonage, forge):
    with pytest.raises(WebhookRefused):
        vonage.read_inbound(forge(fake.reply_callback(PUBLIC_URL, NUMBER, "Hello").webhook()))


@pytest.mark.parametrize("token", ["", "another-token-of-enough-length"])
def test_a_signature_under_an_empty_secret_proves_nothing(fake, token):
    vonage = configured(Vonage, fake, VONAGE_SIGNATURE_SECRET="", VONAGE_WEBHOOK_TOKEN=token)
    hook = signed_reply(lambda fields: signature("", "sha256", fields))
    with pytest.raises(WebhookRefused, match="VONAGE_WEBHOOK_TOKEN"):
        vonage.read_inbound(replace(hook, query=f"{hook.query}&token={fake.webhook_token}"))


def test_a_receipt_is_not_mistaken_for_a_reply(fake, vonage):
    vonage.send(outbound())
    with pytest.raises(WebhookUnreadable):
        vonage.read_inbound(fake.status_callback(fake.accepted[0]).webhook())


def test_each_part_of_a_long_reply_has_its_place(fake, vonage):
    callbacks = fake.long_reply_callbacks(PUBLIC_URL, NUMBER, ["See you at the ", "end"], reference="9")
    assert [vonage.read_inbound(callback.webhook()).part for callback in callbacks] == [("9", 1, 2), ("9", 2, 2)]


def test_a_part_without_a_place_is_never_taken_for_a_whole_reply(fake, vonage):
    part = vonage.read_inbound(fake.reply_callback(PUBLIC_URL, NUMBER, "end.", concat="true").webhook()).part
    assert part.number < part.total


@pytest.mark.parametrize(
    "name", ["VONAGE_SIGNATURE_METHOD", "VONAGE_WEBHOOK_TOKEN", "VONAGE_CURRENCY", "VONAGE_REPORTS_URL"]
)
def test_an_unusable_setting_is_named(fake, name):
    with pytest.raises(ValueError, match=name):
        configured(Vonage, fake, **{name: "short"})


def test_the_check_names_each_problem(fake):
    fake.balance = 0
    no_sender, no_balance = configured(Vonage, fake, VONAGE_FROM="").problems()
    assert ("VONAGE_FROM is not set" in no_sender, "no balance" in no_balance) == (True, True)
    sender, login = configured(Vonage, fake, VONAGE_FROM="Acme Ops", VONAGE_API_SECRET="wrong").problems()
    assert ("without spaces" in sender, "VONAGE_API_SECRET" in login) == (True, True)


def test_the_check_notices_that_reports_are_refused_and_pays_for_no_record(fake, vonage):
    fake.send_outside(3, at=fake.clock() - 90)
    assert (vonage.problems(), fake.records_read) == ([], 0)
    fake.reports_enabled = False
    [problem] = vonage.problems()
    assert "Reports API" in problem


def test_the_search_for_a_lost_answer_pays_only_for_the_recipients_records(fake, vonage):
    fake.send_outside(50, to="+12025550124")
    vonage.send(lost := outbound())
    assert (len(vonage.candidates(lost, datetime.now(UTC))), fake.records_read) == (1, 1)


@pytest.mark.parametrize("state", ["accepted", "unknown", "delivered"])
def test_any_error_code_means_that_the_text_failed(fake, vonage, state):
    vonage.send(outbound())
    [sent] = fake.accepted
    sent.state, sent.error_code = state, "6"
    posted = vonage.read_status(fake.status_callback(sent, state, "6").webhook())
    assert (posted.delivery, vonage.receipt(sent.id).delivery) == (Delivery.UNDELIVERED, Delivery.UNDELIVERED)


def test_a_local_callback_is_left_out_and_reported(fake):
    vonage = configured(Vonage, fake, public_url="http://localhost:8000")
    vonage.send(outbound())
    assert ("callback" in fake.calls[0].fields, "is local" in vonage.problems()[0]) == (False, True)


@pytest.mark.parametrize(
    ("state", "code", "delivery"),
    [
        ("submitted", "", Delivery.PENDING),
        ("delivered", "", Delivery.DELIVERED),
        ("undeliverable", "", Delivery.UNDELIVERED),
        ("rejected", 1240, Delivery.UNDELIVERED),
    ],
)
def test_a_messages_api_status_covers_the_whole_text(fake, vonage, state, code, delivery):
    fake.style = "messages"
    vonage.send(outbound(text=LONG_TEXT))
    receipt = vonage.read_status(fake.status_callback(fake.accepted[0], state, code).webhook())
    assert (receipt.delivery, receipt.error_code, receipt.opted_out) == (delivery, str(code), code == 1240)
    assert (receipt.segments, receipt.cost_micros, receipt.currency) == (3, 99900, "EUR")


@pytest.fixture
def stop(fake):
    fake.style = "messages"
    return fake.reply_callback(PUBLIC_URL, NUMBER, "STOP").webhook()


def test_a_jwt_that_the_official_package_accepts_proves_a_reply(fake, vonage, stop):
    assert verify_signature(stop.header("authorization").removeprefix("Bearer "), fake.signature_secret)
    reply = vonage.read_inbound(stop)
    assert (reply.phone, reply.text) == (NUMBER, "STOP")
    assert abs(reply.sent_at.timestamp() - fake.clock()) < 600


def test_the_jwt_may_hash_the_body_without_its_spaces_and_come_from_a_fast_clock(fake, vonage, stop):
    compact = json.dumps(json.loads(stop.body), separators=(",", ":")).encode()
    headers = stop.headers | fake.jwt_header(compact, iat=int(fake.clock()) + 300)
    assert vonage.read_inbound(replace(stop, headers=headers)).text == "STOP"


@pytest.mark.parametrize(
    "header",
    [
        lambda fake, body: fake.jwt_header(body.replace(b"STOP", b"Hello")),
        lambda fake, body: fake.jwt_header(body, payload_hash=None),
        lambda fake, body: fake.jwt_header(body, secret="another-secret-of-a-sufficient-length"),
        lambda fake, body: {"Authorization": "Bearer é.é.é"},
        lambda fake, body: {"Authorization": ""},
    ],
    ids=["other-body", "no-hash", "other-secret", "junk", "none"],
)
def test_a_jwt_proves_only_its_own_body_under_our_secret(fake, vonage, stop, header):
    with pytest.raises(WebhookRefused):
        vonage.read_inbound(replace(stop, headers=stop.headers | header(fake, stop.body)))


def test_a_genuine_reply_in_a_shape_that_we_do_not_know_is_unreadable(fake, vonage):
    fake.style = "messages"
    hook = fake.reply_callback(PUBLIC_URL, NUMBER, "STOP", **{"from": {"number": NUMBER}}).webhook()
    with pytest.raises(WebhookUnreadable):
        vonage.read_inbound(hook)
