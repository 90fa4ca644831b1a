"""What every adapter promises the ledger, each against a fake of its provider's wire protocol."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ledger.providers import reasons
from ledger.providers.base import Context, Outcome, ProviderError
from ledger.providers.infrai import Infrai
from ledger.providers.twilio import Twilio
from ledger.providers.vonage import Vonage
from tests.fakes.infrai import FakeInfrai
from tests.fakes.script import accept, drip, drop, fail_after_accepting, hang, refuse, respond
from tests.fakes.twilio import FakeTwilio
from tests.fakes.vonage import FakeVonage
from tests.ledger.providers import push_entries
from tests.ledger.providers.entry import Entry, configured, outbound

ENTRIES = [
    Entry(
        Infrai,
        FakeInfrai,
        {
            Outcome.RETRY: refuse("RATE_LIMIT_USER"),
            Outcome.PERMANENT: refuse("INVALID_ARGUMENT"),
            Outcome.FIXABLE: refuse("SENDER_NOT_REGISTERED"),
            Outcome.CONFIG: refuse("INSUFFICIENT_CREDIT"),
        },
        ("INFRAI_API_KEY",),
    ),
    Entry(
        Twilio,
        FakeTwilio,
        {
            Outcome.RETRY: refuse(20429),
            Outcome.PERMANENT: refuse(21211),
            Outcome.FIXABLE: refuse(21606),
            Outcome.CONFIG: refuse(20003),
        },
        ("TWILIO_AUTH_TOKEN",),
    ),
    Entry(
        Vonage,
        FakeVonage,
        {
            Outcome.RETRY: refuse("1"),
            Outcome.PERMANENT: refuse("7"),
            Outcome.FIXABLE: refuse("15"),
            Outcome.CONFIG: refuse("9"),
        },
        ("VONAGE_API_SECRET", "VONAGE_SIGNATURE_SECRET"),
    ),
    *push_entries.ENTRIES,
]

JUNK = [
    b"",
    b"<html>Welcome</html>",
    b"\xff\xfe\x00",
    b"null",
    b"[]",
    b"NaN",
    b"9" * 5000,
    b"[" * 50_000,
    b'{"data": [], "error": [], "messages": {}, "sid": {}, "name": [], "reason": [], "code": {}}',
    b'{"data": {"message_id": NaN}, "error": {"code": [], "details": 1}, "messages": [null, 1, []]}',
    b" " * 2_000_000,
]


@pytest.fixture(params=ENTRIES, ids=lambda entry: entry.provider.name)
def entry(request):
    return request.param


@pytest.fixture
def fake(entry):
    with entry.fake() as fake:
        yield fake


@pytest.fixture
def adapter(entry, fake):
    return configured(entry.provider, fake)


def test_an_accepted_message_arrives_exactly_as_given(entry, fake, adapter):
    text = ' Zoë & "co" = 100% +\n\\ 😀 '
    answer = adapter.send(outbound(entry.to, text))
    [sent] = fake.accepted
    assert answer.outcome is Outcome.ACCEPTED
    assert (sent.to, sent.text) == (entry.to, text)
    assert answer.message_ids == (sent.id,)


def test_each_refusal_has_its_outcome_and_a_code_after_one_call(entry, fake, adapter):
    for outcome, behaviour in entry.refusals.items():
        fake.queue(behaviour)
        answer = adapter.send(outbound(entry.to))
        assert (answer.outcome, answer.unreached, answer.message_ids) == (outcome, False, ())
        assert answer.code
        assert not answer.throttled or outcome is Outcome.RETRY
    assert (len(fake.calls), fake.accepted) == (len(entry.refusals), [])


@pytest.mark.parametrize(
    "behaviour",
    [drop(), drop(accepted=True), fail_after_accepting()],
    ids=["drop", "accept-drop", "accept-500"],
)
def test_a_lost_answer_is_unknown_and_the_call_is_not_repeated(entry, fake, adapter, behaviour):
    adapter.send(outbound(entry.to))
    fake.queue(behaviour)
    answer = adapter.send(outbound(entry.to))
    assert (answer.outcome, answer.unreached, len(fake.calls)) == (Outcome.UNKNOWN, False, 2)
    assert adapter.send(outbound(entry.to)).outcome is Outcome.ACCEPTED


@pytest.mark.parametrize("behaviour", [hang(accepted=True), drip("body")], ids=["hang", "drip"])
def test_the_timeout_ends_a_call_that_would_never_end(entry, fake, behaviour):
    adapter = configured(entry.provider, fake, timeout=0.5)
    fake.always(behaviour)
    # On a loaded machine the time can run out before the request leaves.
    while (answer := adapter.send(outbound(entry.to))).unreached:
        assert not fake.calls
    assert answer.outcome is Outcome.UNKNOWN


def test_a_refused_connection_is_certainly_not_a_send(entry, fake, adapter):
    adapter.send(outbound(entry.to))
    with fake.outage():
        answer = adapter.send(outbound(entry.to))
    assert (answer.outcome, answer.unreached, len(fake.calls)) == (Outcome.RETRY, True, 1)
    assert adapter.send(outbound(entry.to)).outcome is Outcome.ACCEPTED


def test_junk_in_a_success_or_a_server_error_is_unknown(entry, fake, adapter):
    for status in (200, 500) if entry.id_in_body else (500,):
        for body in JUNK:
            fake.queue(respond(status, body))
            assert adapter.send(outbound(entry.to)).outcome is Outcome.UNKNOWN, (status, body[:80])


def test_junk_in_a_refusal_is_never_an_acceptance(entry, fake, adapter):
    for body in JUNK:
        fake.queue(respond(400, body))
        assert adapter.send(outbound(entry.to)).outcome is not Outcome.ACCEPTED, body[:80]


def test_a_redirect_is_not_followed(entry, fake, adapter):
    fake.queue(respond(307, headers={"Location": "?again"}))
    assert adapter.send(outbound(entry.to)).outcome is not Outcome.ACCEPTED
    assert len(fake.calls) == 1


def test_too_many_requests_is_a_retry_after_the_wait_asked_for(entry, fake, adapter):
    fake.queue(respond(429, headers={"Retry-After": "120"}))
    answer = adapter.send(outbound(entry.to))
    assert (answer.outcome, answer.retry_after, answer.throttled) == (Outcome.RETRY, 120, True)


def test_parallel_calls_each_hear_their_own_answer(entry, fake, adapter):
    fake.always(accept(latency=0.02))
    texts = [f"Text {n}" for n in range(60)]
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda text: adapter.send(outbound(entry.to, text)), texts))
    ids = {sent.text: (sent.id,) for sent in fake.accepted}
    assert [answer.message_ids for answer in answers] == [ids[text] for text in texts]
    assert len(fake.accepted) == 60


def test_a_secret_that_the_provider_quotes_back_is_not_passed_on(entry, fake, adapter):
    secrets = [fake.env[name] for name in entry.secret_settings]
    fake.queue(refuse(entry.refusals[Outcome.CONFIG].code, f"Refused: {' '.join(secrets)}"))
    answer = adapter.send(outbound(entry.to))
    assert answer.outcome is Outcome.CONFIG
    assert not [secret for secret in secrets if secret in repr(answer)]


def test_each_refusal_is_explained_in_our_own_words(entry, fake, adapter):
    for behaviour in entry.refusals.values():
        fake.queue(behaviour)
        answer = adapter.send(outbound(entry.to))
        assert answer.detail.startswith(reasons.lookup(adapter.name, answer.code).sentence)


def test_a_sensitive_text_that_the_provider_quotes_back_is_not_passed_on(entry, fake, adapter):
    fake.queue(refuse(entry.refusals[Outcome.PERMANENT].code, "Cannot send 'Your code is 493817…'"))
    answer = adapter.send(outbound(entry.to, "Your code is 493817. Tell nobody.", sensitive=True))
    assert answer.detail
    assert "493817" not in repr(answer)


def test_a_check_sends_nothing_and_notices_an_outage(fake, adapter):
    assert adapter.problems() == []
    with fake.outage():
        with pytest.raises(ProviderError):
            adapter.ping()
        assert adapter.problems()
    assert fake.accepted == []


def test_a_missing_setting_is_named(entry, fake):
    for name in entry.provider.required_settings:
        with pytest.raises(ValueError, match=name):
            entry.provider.configure(Context({**fake.env, name: ""}, 10))
