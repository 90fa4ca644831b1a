import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import orjson
import pytest

from ledger.providers.base import Outcome, TokenVerdict
from ledger.providers.fcm import Fcm
from ledger.providers.push import payload_size
from tests.fakes.fcm import BAD_TOKEN, FakeFcm
from tests.fakes.keys import key_file, pem, rsa_key
from tests.fakes.script import drop, hang, refuse, respond
from tests.ledger.providers.entry import configured, outbound
from tests.ledger.providers.push_entries import FCM_TOKEN


@pytest.fixture
def fake():
    with FakeFcm() as fake:
        yield fake


@pytest.fixture
def fcm(fake):
    return configured(Fcm, fake)


def bad_field(name):
    detail = {"@type": "type.googleapis.com/google.rpc.BadRequest", "fieldViolations": [{"field": name}]}
    return respond(400, {"error": {"status": "INVALID_ARGUMENT", "details": [detail]}})


def test_a_notification_collapses_on_both_platforms_and_expires(fake, fcm):
    message = outbound(FCM_TOKEN, "On its way", title="Order 7")
    fcm.send(message)
    [call] = fake.calls
    assert call.fields["notification"] == {"title": "Order 7", "body": "On its way"}
    assert call.key == call.fields["apns"]["headers"]["apns-collapse-id"] == str(message.message_id)
    assert 3000 < int(call.fields["android"]["ttl"].removesuffix("s")) <= 3600


@pytest.mark.parametrize(("days", "ttl"), [(-1, "0s"), (60, "2419200s")])
def test_the_time_to_live_stays_within_what_fcm_takes(fake, fcm, days, ttl):
    fcm.send(outbound(FCM_TOKEN, life=timedelta(days=days)))
    assert fake.calls[0].fields["android"]["ttl"] == ttl


def test_payload_size_is_the_size_on_the_wire_without_the_token(fake, fcm):
    text = 'Zoë said "🚚"\n\x01'
    fcm.send(outbound(FCM_TOKEN, text, title="語", life=timedelta(days=60)))
    payload = {name: value for name, value in fake.calls[0].fields.items() if name != "token"}
    assert payload_size("語", text) == len(orjson.dumps(payload))


@pytest.mark.parametrize(
    ("behaviour", "outcome", "token", "wait", "isolated"),
    [
        (refuse("UNREGISTERED"), Outcome.PERMANENT, TokenVerdict.DEAD, None, True),
        (refuse("NOT_FOUND"), Outcome.CONFIG, None, None, False),
        (refuse("INVALID_ARGUMENT", BAD_TOKEN), Outcome.PERMANENT, TokenVerdict.SUSPECT, None, True),
        (bad_field("message.token"), Outcome.PERMANENT, TokenVerdict.SUSPECT, None, True),
        (bad_field("message.android.ttl"), Outcome.PERMANENT, None, None, True),
        (refuse("INVALID_ARGUMENT", "Message is too big"), Outcome.PERMANENT, None, None, True),
        (refuse("SENDER_ID_MISMATCH"), Outcome.FIXABLE, None, None, True),
        (refuse("THIRD_PARTY_AUTH_ERROR"), Outcome.FIXABLE, None, None, True),
        (refuse("QUOTA_EXCEEDED"), Outcome.RETRY, None, 60, False),
        (
            refuse("QUOTA_EXCEEDED", "Device message rate exceeded", retry_after=30),
            Outcome.RETRY,
            None,
            30,
            True,
        ),
        (refuse("QUOTA_EXCEEDED", retry_after=1), Outcome.RETRY, None, 10, False),
        (refuse("APNS_AUTH_ERROR"), Outcome.FIXABLE, None, None, True),
        (refuse("INTERNAL"), Outcome.UNKNOWN, None, None, False),
        (refuse("UNAVAILABLE", retry_after=45), Outcome.UNKNOWN, None, None, False),
    ],
)
def test_each_error_has_its_outcome(fake, fcm, behaviour, outcome, token, wait, isolated):
    fake.queue(behaviour)
    answer = fcm.send(outbound(FCM_TOKEN))
    assert (answer.outcome, answer.token, answer.retry_after, answer.isolated) == (
        outcome,
        token,
        wait,
        isolated,
    )


def test_a_device_token_that_is_quoted_back_is_not_passed_on(fake, fcm):
    fake.queue(refuse("INVALID_ARGUMENT", f"Bad value {FCM_TOKEN}"))
    assert fcm.send(outbound(FCM_TOKEN)).detail.endswith("(FCM: Bad value [token])")


def test_an_iphone_is_asked_for_a_sound(fake, fcm):
    fcm.send(outbound(FCM_TOKEN))
    assert fake.calls[0].fields["apns"]["payload"] == {"aps": {"sound": "default"}}


@pytest.mark.parametrize(("to", "field"), [("flig2_M8Wk2On9N8ZDN7fY", "fid"), (FCM_TOKEN, "token")])
def test_an_installation_id_and_a_token_each_go_in_their_own_field(fake, fcm, to, field):
    fcm.send(outbound(to))
    assert {name: value for name, value in fake.calls[0].fields.items() if name in ("fid", "token")} == {field: to}


def test_parallel_sends_fetch_one_access_token(fake, fcm):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(fcm.send, [outbound(FCM_TOKEN)] * 16))
    assert (len(fake.accepted), len(fake.access_tokens)) == (16, 1)


def test_an_access_token_is_renewed_before_it_expires(fake, fcm):
    fake.token_life = 5
    fcm.send(outbound(FCM_TOKEN))
    fcm.send(outbound(FCM_TOKEN))
    assert len(fake.access_tokens) == 2


def test_a_revoked_access_token_is_replaced_and_never_shown(fake, fcm):
    fcm.ping()
    revoked = fake.access_tokens.pop()
    answer = fcm.send(outbound(FCM_TOKEN))
    assert answer.outcome is Outcome.CONFIG
    assert revoked not in repr(answer)
    assert fcm.send(outbound(FCM_TOKEN)).outcome is Outcome.ACCEPTED


@pytest.mark.parametrize(
    "behaviour",
    [
        drop(),
        respond(503),
        respond(429),
        respond(400, {"error": "temporarily_unavailable"}),
        respond(200, b"<html>\xff"),
        respond(200, {"access_token": "two\nlines"}),
        respond(200, {"access_token": "t", "expires_in": "soon"}),
        respond(200, {"access_token": "t", "expires_in": 1e300}),
    ],
)
def test_failing_to_get_an_access_token_is_a_retry_with_nothing_sent(fake, fcm, behaviour):
    fake.token_script.append(behaviour)
    answer = fcm.send(outbound(FCM_TOKEN))
    assert (answer.outcome, answer.unreached, fake.requests) == (Outcome.RETRY, True, [("POST", "/token")])
    assert fcm.send(outbound(FCM_TOKEN)).outcome is Outcome.ACCEPTED


def test_a_token_endpoint_that_hangs_is_a_retry_for_every_waiting_send(fake):
    fake.go_down(hang())
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(configured(Fcm, fake, timeout=0.3).send, [outbound(FCM_TOKEN)] * 4)
    assert ({answer.outcome for answer in answers}, fake.calls) == ({Outcome.RETRY}, [])


def test_a_key_that_google_does_not_know_is_a_config_outcome(fake):
    fcm = configured(Fcm, fake, FCM_SERVICE_ACCOUNT_FILE=fake.account_file(private_key=pem(rsa_key("other"))))
    assert (fcm.send(outbound(FCM_TOKEN)).outcome, fake.calls) == (Outcome.CONFIG, [])
    assert "invalid_grant" in fcm.problems()[0]


def test_a_bad_account_file_is_named(fake, tmp_path):
    changes = [{"private_key": "x"}, {"private_key": None}, {"project_id": ""}, {"token_uri": "nowhere"}]
    paths = [str(tmp_path), key_file("not JSON"), key_file('{"project_info": {}}')]
    for path in paths + [fake.account_file(**change) for change in changes]:
        with pytest.raises(ValueError, match="FCM_SERVICE_ACCOUNT_FILE"):
            configured(Fcm, fake, FCM_SERVICE_ACCOUNT_FILE=path)


def test_importing_the_push_adapters_loads_no_signing_library():
    script = "import sys, ledger.providers.apns, ledger.providers.fcm; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "ledger.providers.fcm" in loaded
    assert not loaded & {"jwt", "google.auth", "cryptography"}
