"""Infrai first, then Twilio, then Vonage, unless a test says otherwise."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from ledger.models import Breaker
from ledger.providers import registry
from tests.fakes.infrai import FakeInfrai
from tests.fakes.script import drop, fail_after_accepting, refuse, respond
from tests.fakes.twilio import FakeTwilio
from tests.fakes.vonage import FakeVonage, accept_first_part_only
from tests.support.caller import stored, work


@pytest.fixture
def fakes(configure):
    with ExitStack() as stack:
        infrai, twilio, vonage = (stack.enter_context(kind()) for kind in (FakeInfrai, FakeTwilio, FakeVonage))
        configure(infrai.env, twilio.env, vonage.env)
        yield SimpleNamespace(infrai=infrai, twilio=twilio, vonage=vonage)


@pytest.fixture
def send(fakes, add_agent, clock):
    """Send, let the worker do all that it will, and give the message."""

    def send_and_work(**fields):
        answer = add_agent().send_another(**fields)
        for _ in range(4):
            work()
            clock.advance(61)
        return stored(answer)

    return send_and_work


@pytest.fixture
def order(settings):
    def set_order(*names):
        settings.SMSGUARD_PROVIDERS = list(names)
        registry.forget()

    return set_order


def calls(fakes):
    return tuple(len(fake.calls) for fake in vars(fakes).values())


def test_a_healthy_first_provider_takes_the_text(fakes, send):
    assert (send().provider, calls(fakes)) == ("infrai", (1, 0, 0))


@pytest.mark.parametrize("code", ["RATE_LIMIT_USER", "MAINTENANCE", "INSUFFICIENT_CREDIT", "UNAUTHORIZED"])
def test_a_certain_refusal_fails_over(fakes, send, code):
    fakes.infrai.queue(refuse(code))

    message = send()

    assert (message.state, message.provider, calls(fakes)) == ("accepted", "twilio", (1, 1, 0))
    assert message.provider_message_id == fakes.twilio.accepted[0].id


def test_a_provider_that_cannot_be_reached_fails_over(fakes, send):
    fakes.infrai.go_down()

    assert (send().provider, calls(fakes)) == ("twilio", (0, 1, 0))


def test_an_open_breaker_fails_over_without_a_call(fakes, send, clock):
    Breaker.objects.create(provider="infrai", opened_at=clock.now())

    assert (send().provider, calls(fakes)) == ("twilio", (0, 1, 0))


@pytest.mark.parametrize(
    ("answer", "state"),
    [
        (fail_after_accepting(), "unknown"),
        (drop(accepted=True), "unknown"),
        (drop(), "unknown"),
        (respond(200, b"{}"), "unknown"),
        (refuse("VENDOR_TIMEOUT"), "unknown"),
        (refuse("INVALID_ARGUMENT"), "rejected"),
        (refuse("RECIPIENT_SUPPRESSED"), "rejected"),
        (refuse("SENDER_NOT_REGISTERED"), "dead"),
    ],
)
def test_a_doubt_or_a_rejection_never_fails_over(fakes, send, answer, state):
    fakes.infrai.queue(answer)

    assert (send().state, calls(fakes)) == (state, (1, 0, 0))


def test_vendor_down_is_retried_only_at_infrai_under_the_same_key(fakes, send):
    fakes.infrai.queue(refuse("VENDOR_DOWN"), refuse("MAINTENANCE"))

    assert (send().state, calls(fakes)) == ("accepted", (3, 0, 0))
    assert len({call.key for call in fakes.infrai.calls}) == 1


def test_vendor_down_waits_for_infrai_even_when_its_breaker_opens(fakes, send):
    fakes.infrai.queue(refuse("VENDOR_DOWN"))
    fakes.infrai.always(refuse("INSUFFICIENT_CREDIT"))

    assert (send().state, calls(fakes)[1:]) == ("queued", (0, 0))
    assert Breaker.objects.get(provider="infrai").opened_at


@pytest.mark.parametrize(("answer", "state"), [(fail_after_accepting(), "unknown"), (refuse(21610), "rejected")])
def test_the_second_providers_doubt_or_opt_out_ends_it_too(fakes, send, answer, state):
    fakes.infrai.queue(refuse("MAINTENANCE"))
    fakes.twilio.queue(answer)

    assert (send().state, calls(fakes)) == (state, (1, 1, 0))


def test_a_text_taken_in_part_is_not_sent_again_elsewhere(fakes, send, order):
    order("vonage", "twilio")
    fakes.vonage.queue(accept_first_part_only())

    assert (send(text="a" * 400).state, calls(fakes)) == ("accepted", (0, 0, 1))


def test_each_provider_sends_from_its_own_sender(fakes, send, configure):
    configure(TWILIO_FROM="+12025550111", VONAGE_FROM="AcmeEU")
    fakes.infrai.queue(refuse("MAINTENANCE"))
    fakes.twilio.queue(refuse(20429))

    assert send(sender="AcmeOps").provider == "vonage"
    assert [fake.calls[0].sender for fake in vars(fakes).values()] == ["AcmeOps", "+12025550111", "AcmeEU"]


def test_the_setting_gives_the_order_and_leaves_others_out(fakes, send, order):
    order("vonage", "twilio")
    fakes.vonage.queue(refuse("1"))
    fakes.twilio.queue(refuse(20429))

    assert (send().provider, calls(fakes)) == ("vonage", (0, 1, 2))
