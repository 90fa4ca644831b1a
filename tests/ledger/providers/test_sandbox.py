import phonenumbers
import pytest

from ledger.providers import sandbox
from ledger.providers.base import Outcome, TokenVerdict
from ledger.providers.reads import Delivery
from tests.ledger.providers.entry import NUMBER, outbound


def send(to, **fields):
    return sandbox.Sandbox().send(outbound(to, **fields))


def test_the_reserved_numbers_are_distinct_valid_numbers():
    numbers = [value for name, value in vars(sandbox).items() if name.endswith("_NUMBER")]
    assert len(set(numbers)) == 8
    assert all(phonenumbers.is_valid_number(phonenumbers.parse(number)) for number in numbers)


@pytest.mark.parametrize(
    ("to", "first", "second"),
    [
        (sandbox.PERMANENT_NUMBER, Outcome.PERMANENT, Outcome.PERMANENT),
        (sandbox.RETRY_FOREVER_NUMBER, Outcome.RETRY, Outcome.RETRY),
        (sandbox.RETRY_ONCE_NUMBER, Outcome.RETRY, Outcome.ACCEPTED),
        (sandbox.FIXABLE_NUMBER, Outcome.FIXABLE, Outcome.FIXABLE),
        (sandbox.CONFIG_NUMBER, Outcome.CONFIG, Outcome.CONFIG),
        (sandbox.UNKNOWN_NUMBER, Outcome.UNKNOWN, Outcome.UNKNOWN),
        (sandbox.OPTED_OUT_NUMBER, Outcome.PERMANENT, Outcome.PERMANENT),
        ("busy-1", Outcome.RETRY, Outcome.ACCEPTED),
        ("unknown-1", Outcome.UNKNOWN, Outcome.UNKNOWN),
    ],
)
def test_a_reserved_recipient_forces_its_outcome_for_that_message_alone(to, first, second):
    answer = send(to)
    assert (answer.outcome, send(to, earlier_calls=1).outcome) == (first, second)
    assert answer.isolated
    assert answer.opted_out is (to == sandbox.OPTED_OUT_NUMBER)


@pytest.mark.parametrize(
    ("token", "verdict"),
    [("unregistered-1", TokenVerdict.DEAD), ("suspect-1", TokenVerdict.SUSPECT), ("ab12", None)],
)
def test_a_tokens_prefix_decides_its_verdict(token, verdict):
    assert send(token).token is verdict


@pytest.mark.parametrize(
    ("to", "delivery"), [(NUMBER, Delivery.DELIVERED), (sandbox.UNDELIVERED_NUMBER, Delivery.UNDELIVERED)]
)
def test_any_process_can_give_the_receipt_of_a_free_acceptance(to, delivery):
    answer = send(to)
    assert (answer.outcome, answer.cost_micros) == (Outcome.ACCEPTED, 0)
    assert sandbox.Sandbox().receipt(answer.message_ids[0]).delivery is delivery


def test_a_foreign_id_is_not_found():
    assert sandbox.Sandbox().receipt("msg_1") is None
