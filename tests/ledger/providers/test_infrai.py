from dataclasses import replace

import pytest

from ledger.providers.base import Outcome, ProviderError
from ledger.providers.infrai import Infrai
from ledger.providers.reads import Delivery, Usage
from tests.fakes.infrai import DAY, Bill, FakeInfrai
from tests.fakes.script import drop, refuse, respond
from tests.ledger.providers.entry import NUMBER, configured, outbound


@pytest.fixture
def fake():
    with FakeInfrai() as fake:
        yield fake


@pytest.fixture
def infrai(fake):
    return configured(Infrai, fake)


def test_the_messages_id_is_the_key_in_both_body_and_header(fake, infrai):
    answer = infrai.send(message := outbound(sender="AcmeOps"))
    [call], key = fake.calls, str(message.message_id)
    assert call.fields == {"to": NUMBER, "body": message.text, "from": "AcmeOps", "idempotency_key": key}
    assert call.headers["idempotency-key"] == key
    assert (answer.cost_micros, answer.segments, answer.provider_state) == (7475, 1, "queued")
    assert answer.request_id.startswith("req_")


def test_the_default_sender_is_optional(fake, infrai):
    infrai.send(outbound())
    configured(Infrai, fake, INFRAI_FROM="Acme").send(outbound())
    assert [call.fields.get("from") for call in fake.calls] == [None, "Acme"]


@pytest.mark.parametrize(
    ("code", "outcome"),
    [
        ("MAINTENANCE", Outcome.RETRY),
        ("VENDOR_QUOTA_EXCEEDED", Outcome.RETRY),
        ("VENDOR_DOWN", Outcome.RETRY),
        ("VENDOR_TIMEOUT", Outcome.UNKNOWN),
        ("IDEMPOTENCY_CONFLICT", Outcome.UNKNOWN),
        ("INTERNAL", Outcome.UNKNOWN),
        ("UNAUTHORIZED", Outcome.CONFIG),
        ("KEY_REVOKED", Outcome.CONFIG),
        ("RECIPIENT_SUPPRESSED", Outcome.PERMANENT),
    ],
)
def test_each_code_has_its_outcome(fake, infrai, code, outcome):
    fake.queue(refuse(code))
    answer = infrai.send(outbound())
    assert (answer.outcome, answer.code) == (outcome, code)
    assert (answer.pinned, answer.opted_out) == (code == "VENDOR_DOWN", code == "RECIPIENT_SUPPRESSED")


@pytest.mark.parametrize(
    ("message", "outcome"),
    [
        ("to must be E.164", Outcome.PERMANENT),
        ("Validation failed: body is too long", Outcome.PERMANENT),
        ("invalid value for 'from'", Outcome.PERMANENT),
        (f"{NUMBER} is not a valid number", Outcome.PERMANENT),
        (f"recipient not in E.164 format: '{NUMBER}'", Outcome.PERMANENT),
        ("invalid sender 'AcmeOps'", Outcome.PERMANENT),
        (f"Invalid phone number: {NUMBER}", Outcome.PERMANENT),
        (f"invalid number {NUMBER[1:]}", Outcome.PERMANENT),
        ("missing required field to", Outcome.PERMANENT),
        ("vendor rejected the request: 'to' must be a mobile", Outcome.PERMANENT),
        (f"Invalid reply from vendor for {NUMBER}", Outcome.UNKNOWN),
        (f"Malformed acknowledgement for {NUMBER}", Outcome.UNKNOWN),
        (f"missing message id after sending to '{NUMBER}'", Outcome.UNKNOWN),
        (f"unsupported status code while texting {NUMBER}", Outcome.UNKNOWN),
        (f"invalid state for recipient {NUMBER}", Outcome.UNKNOWN),
        (f"the send to {NUMBER} should be retried", Outcome.UNKNOWN),
        (f"the vendor's id for {NUMBER} is missing", Outcome.UNKNOWN),
        ("vendor returned an empty body", Outcome.UNKNOWN),
        ("bad answer: 'to' is missing", Outcome.UNKNOWN),
        ("invalid", Outcome.UNKNOWN),
        ("must be retried later", Outcome.UNKNOWN),
        ("failed to parse: invalid token from vendor", Outcome.UNKNOWN),
        ("invalid response body", Outcome.UNKNOWN),
        (f"timed out sending to {NUMBER}", Outcome.UNKNOWN),
        (f"could not save the message to {NUMBER}", Outcome.UNKNOWN),
        (f"invalid upstream reply for {NUMBER}", Outcome.UNKNOWN),
    ],
)
def test_a_server_error_is_permanent_only_when_it_faults_our_input(fake, infrai, message, outcome):
    fake.queue(refuse("INTERNAL", message))
    assert infrai.send(outbound(text="invalid", sender="AcmeOps")).outcome is outcome


@pytest.mark.parametrize("junk", [b"NaN", b"9" * 5000, b'"free"', b"-1", b"{}"], ids=range(5))
def test_a_readable_id_with_a_junk_price_is_accepted_unpriced(fake, infrai, junk):
    fake.queue(respond(200, b'{"data": {"sms_id": "s1", "cost_usd": %s, "segments": %s}}' % (junk, junk)))
    answer = infrai.send(outbound())
    assert (answer.outcome, answer.message_ids) == (Outcome.ACCEPTED, ("s1",))
    assert (answer.cost_micros, answer.segments) == (None, None)


def test_a_repeat_under_an_honoured_key_is_marked_as_a_replay(fake, infrai):
    fake.honour_keys = True
    fake.queue(drop(accepted=True))
    infrai.send(message := outbound())
    answer = infrai.send(message)
    [sent] = fake.accepted
    assert (answer.message_ids, answer.idempotent_replay) == ((sent.id,), True)
    assert infrai.send(replace(message, text="Reworded")).code == "IDEMPOTENCY_CONFLICT"


def test_the_key_is_trusted_only_when_a_window_is_set(fake, infrai):
    assert infrai.replay_window == 0
    assert configured(Infrai, fake, INFRAI_IDEMPOTENCY_WINDOW="3600").replay_window == 3600
    with pytest.raises(ValueError, match="INFRAI_IDEMPOTENCY_WINDOW"):
        configured(Infrai, fake, INFRAI_IDEMPOTENCY_WINDOW="24h")


@pytest.mark.parametrize(
    ("state", "delivery"),
    [("delivered", Delivery.DELIVERED), ("failed", Delivery.UNDELIVERED), ("teleported", Delivery.PENDING)],
)
def test_a_receipt_keeps_the_providers_word(fake, infrai, state, delivery):
    [sent] = fake.send_outside()
    sent.state = state
    receipt = infrai.receipt(sent.id)
    assert (receipt.delivery, receipt.provider_state) == (delivery, state)


def test_not_found_is_told_from_a_failed_read(fake, infrai):
    assert infrai.receipt("msg_never") is None
    with fake.outage(respond(404, b"<html>")), pytest.raises(ProviderError, match="404"):
        infrai.receipt("msg_never")


def test_a_cancellation_counts_only_when_confirmed(fake, infrai):
    waiting, gone = fake.send_outside(2)
    gone.state = "delivered"
    assert (infrai.cancel(waiting.id), infrai.cancel(gone.id)) == (True, False)
    with fake.outage(respond(200, {"ok": True, "data": {}})):
        assert not infrai.cancel(gone.id)


def test_the_suppression_check_never_guesses(fake, infrai):
    fake.suppressed.add(NUMBER)
    assert (infrai.is_suppressed(NUMBER), infrai.is_suppressed("+12025550124")) == (True, False)
    with fake.outage(respond(200, {"data": {"suppressed": "no"}})), pytest.raises(ProviderError):
        infrai.is_suppressed(NUMBER)


def test_an_absent_usage_row_means_zero(infrai):
    assert infrai.usage() == Usage(30, 0, 0, 0)


@pytest.mark.parametrize(
    ("bill", "calls"),
    [
        (Bill(), 3),
        (Bill(calls_include_failures=True), 4),
        (Bill(window="calendar"), 2),
        (Bill(window="calendar+1"), 4),
        (Bill(lag=60), 2),
    ],
)
def test_usage_is_the_sms_row_under_each_reading_of_the_bill(fake, infrai, bill, calls):
    fake.bill, fake.clock = bill, lambda: 100.5 * DAY
    for day in (70.25, 70.75, 99):
        fake.send_outside(at=day * DAY)
    fake.queue(refuse("MAINTENANCE"))
    infrai.send(outbound())
    infrai.send(outbound())
    usage = infrai.usage()
    assert usage.calls == calls
    assert usage.cost_micros == 7475 * (calls - bill.calls_include_failures)


@pytest.mark.parametrize(
    "data",
    [
        {"period": "30d"},
        {"period": "month", "breakdown": []},
        {"period": "30d", "breakdown": [{"capability": "sms.send", "calls": 3}]},
        {"period": "30d", "breakdown": [{"key": "sms.send", "calls": "many", "failed_calls": 0}]},
    ],
)
def test_an_unreadable_bill_is_never_a_clean_one(fake, infrai, data):
    with fake.outage(respond(200, {"ok": True, "data": data})), pytest.raises(ProviderError):
        infrai.usage()


def test_the_check_names_a_bad_key_and_an_empty_wallet(fake, infrai):
    fake.balance = 0
    assert "no credit" in infrai.problems()[0]
    assert "Check INFRAI_API_KEY" in configured(Infrai, fake, INFRAI_API_KEY="ifr_wrong").problems()[0]


def test_a_key_that_may_not_read_the_balance_passes_the_check(fake, infrai):
    with fake.outage(refuse("SCOPE_INSUFFICIENT")):
        assert infrai.problems() == []
