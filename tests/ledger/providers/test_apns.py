import time
from datetime import UTC, datetime

import jwt
import pytest

from api.serializers import DeviceSerializer
from ledger.providers.apns import Apns
from ledger.providers.apns.auth import ProviderTokens
from ledger.providers.base import Outcome, TokenVerdict
from ledger.providers.push import MAX_PAYLOAD, payload_size
from tests.fakes.apns import FakeApns
from tests.fakes.keys import ec_key, key_file, pem, rsa_key
from tests.fakes.script import go_away, refuse, respond
from tests.ledger.providers.entry import configured, outbound
from tests.ledger.providers.push_entries import APNS_TOKEN


@pytest.fixture
def fake():
    with FakeApns() as fake:
        yield fake


@pytest.fixture
def apns(fake):
    return configured(Apns, fake)


def test_a_notification_carries_its_alert_expiry_and_collapse_id(fake, apns):
    message = outbound(APNS_TOKEN, "On its way", title="Order 7")
    assert apns.send(message).message_ids == (str(message.attempt_id),)
    [call] = fake.calls
    assert call.fields["aps"]["alert"] == {"title": "Order 7", "body": "On its way"}
    assert call.key == str(message.message_id)
    assert call.headers["apns-expiration"] == str(int(message.expires_at.timestamp()))


@pytest.mark.parametrize(
    ("reason", "outcome", "token", "wait", "isolated"),
    [
        ("Unregistered", Outcome.PERMANENT, TokenVerdict.DEAD, None, True),
        ("ExpiredToken", Outcome.PERMANENT, TokenVerdict.DEAD, None, True),
        ("BadDeviceToken", Outcome.PERMANENT, TokenVerdict.SUSPECT, None, True),
        ("DeviceTokenNotForTopic", Outcome.PERMANENT, TokenVerdict.SUSPECT, None, True),
        ("PayloadTooLarge", Outcome.PERMANENT, None, None, True),
        ("BadPath", Outcome.PERMANENT, None, None, True),
        ("TooManyRequests", Outcome.RETRY, None, None, True),
        ("IdleTimeout", Outcome.RETRY, None, None, True),
        ("TooManyProviderTokenUpdates", Outcome.RETRY, None, None, False),
        ("InternalServerError", Outcome.UNKNOWN, None, None, False),
        ("ServiceUnavailable", Outcome.UNKNOWN, None, None, False),
        ("Shutdown", Outcome.UNKNOWN, None, None, False),
        ("BadTopic", Outcome.CONFIG, None, None, False),
        ("ExpiredProviderToken", Outcome.CONFIG, None, None, False),
    ],
)
def test_each_reason_has_its_outcome(fake, apns, reason, outcome, token, wait, isolated):
    fake.queue(refuse(reason))
    answer = apns.send(outbound(APNS_TOKEN))
    assert (answer.code, answer.outcome, answer.token) == (reason, outcome, token)
    assert (answer.retry_after, answer.isolated) == (wait, isolated)


@pytest.mark.parametrize(
    ("timestamp", "since"),
    [(1772600767500, datetime(2026, 3, 4, 5, 6, 7, 500_000, UTC)), (10**40, None), ("nan", None), ([], None)],
)
def test_a_dead_token_says_since_when_if_apple_does(fake, apns, timestamp, since):
    fake.queue(respond(410, {"reason": "Unregistered", "timestamp": timestamp}))
    answer = apns.send(outbound(APNS_TOKEN))
    assert (answer.token, answer.token_dead_since) == (TokenVerdict.DEAD, since)


@pytest.mark.parametrize("token", ["..", ".", "../../x", "a?b#c", "a b\r\nx: y", "%2F", "é"])
def test_a_token_stays_inside_its_path_segment(fake, apns, token):
    apns.send(outbound(token))
    assert [call.to for call in fake.calls] == [token]


def test_the_longest_token_that_can_be_registered_fits_in_a_request(fake, apns):
    token = "/" * DeviceSerializer().fields["token"].max_length
    assert (apns.send(outbound(token)).outcome, fake.calls[0].to) == (Outcome.ACCEPTED, token)


@pytest.mark.parametrize(("accepted", "outcome"), [(False, Outcome.RETRY), (True, Outcome.UNKNOWN)])
def test_a_goaway_allows_a_retry_only_of_a_request_that_it_leaves_out(fake, apns, accepted, outcome):
    apns.send(outbound(to=APNS_TOKEN))
    fake.queue(go_away(accepted=accepted))

    assert apns.send(outbound(to=APNS_TOKEN)).outcome is outcome
    assert len(fake.calls) == 2
    assert apns.send(outbound(to=APNS_TOKEN)).outcome is Outcome.ACCEPTED


def test_the_largest_payload_that_the_ledger_admits_is_accepted(apns):
    text = "語" * ((MAX_PAYLOAD - payload_size("Hi", "")) // 3)
    assert apns.send(outbound(APNS_TOKEN, text, title="Hi")).outcome is Outcome.ACCEPTED
    assert apns.send(outbound(APNS_TOKEN, "b" * MAX_PAYLOAD)).code == "PayloadTooLarge"


def test_processes_share_one_token_and_renew_it_every_half_hour():
    def token_at(seconds):
        return ProviderTokens(pem(ec_key()).encode(), "KEY", "TEAM", lambda: 1_800_000 + seconds).current()

    assert token_at(0) == token_at(1799) != token_at(1800)
    public_key = jwt.Key.load(ec_key().public_key(), "ES256")
    assert jwt.decode(token_at(1900), public_key, ["ES256"]) == {"iss": "TEAM", "iat": 1_801_800}


def test_a_wrong_clock_is_named(fake, apns):
    fake.clock = lambda: time.time() + 7200
    assert "this machine's clock" in apns.send(outbound(APNS_TOKEN)).detail


@pytest.mark.parametrize("name", ["APNS_KEY_FILE", "APNS_KEY_ID", "APNS_TEAM_ID", "APNS_TOPIC"])
def test_a_wrong_setting_is_a_config_outcome_and_fails_the_check(fake, name):
    wrong = key_file(pem(ec_key("other"))) if name == "APNS_KEY_FILE" else "other"
    apns = configured(Apns, fake, **{name: wrong})
    assert apns.send(outbound(APNS_TOKEN)).outcome is Outcome.CONFIG
    assert apns.problems()
    assert fake.accepted == []


def test_a_bad_key_file_is_named_and_never_quoted(fake):
    for value in (key_file("not a key"), key_file(pem(rsa_key())), pem(ec_key())):
        with pytest.raises(ValueError, match="APNS_KEY_FILE") as error:
            configured(Apns, fake, APNS_KEY_FILE=value)
        assert "PRIVATE" not in str(error.value)
