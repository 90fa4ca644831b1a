from dataclasses import replace

import pytest

from ledger.models import Message
from ledger.recipients import privacy
from tests.fakes.script import drop, respond
from tests.support.caller import NUMBER, stored
from tests.support.receipts import LONG_TEXT, attempt_of, deliver, poll_once, reads


@pytest.fixture
def lose(add_agent):
    """Each call is a new agent sending the same text to the same person, and losing the answer."""

    def send(fake, *, accepted, **fields):
        fake.queue(drop(accepted=accepted))
        return add_agent(hold_look_alikes=False).send(**fields)

    return send


@pytest.fixture
def looked_up(clock):
    def state_of(answer):
        clock.advance(clock.offset.total_seconds() + 3600)
        poll_once()
        assert attempt_of(answer).polls
        return stored(answer).state

    return state_of


def test_an_orphan_in_the_list_is_settled_and_priced(twilio, lose, looked_up):
    answer = lose(twilio, accepted=True)

    assert looked_up(answer) == "accepted"
    assert (stored(answer).provider_message_id, stored(answer).cost_micros) == (twilio.accepted[0].id, 7900)


def test_finding_nothing_proves_nothing_and_the_search_goes_on(twilio, lose, looked_up):
    answer = lose(twilio, accepted=False)

    assert looked_up(answer) == "unknown"
    twilio.record(twilio.calls[0])
    assert looked_up(answer) == "accepted"


def test_a_search_that_fails_is_repeated_sooner_than_one_that_found_nothing(twilio, lose, clock):
    answer = lose(twilio, accepted=True)
    clock.advance(3600)
    with twilio.outage(respond(500)):
        poll_once()

    clock.advance(600)
    poll_once()

    assert stored(answer).state == "accepted"


def test_a_message_that_the_ledger_knows_is_no_match(twilio, lose, looked_up, add_agent):
    add_agent().send()

    assert looked_up(lose(twilio, accepted=False)) == "unknown"


def test_a_known_twin_does_not_hide_the_orphan(twilio, lose, looked_up, add_agent):
    add_agent().send()
    answer = lose(twilio, accepted=True)

    assert looked_up(answer) == "accepted"
    assert stored(answer).provider_message_id == twilio.accepted[1].id


def test_a_message_that_either_of_two_calls_could_have_made_settles_neither(twilio, lose, looked_up):
    answers = [lose(twilio, accepted=False), lose(twilio, accepted=True)]

    assert [looked_up(answer) for answer in answers] == ["unknown", "unknown"]


def test_another_lost_text_to_the_same_person_is_no_obstacle(twilio, lose, looked_up):
    answers = [lose(twilio, accepted=False, text="Something else"), lose(twilio, accepted=True)]

    assert [looked_up(answer) for answer in answers] == ["unknown", "accepted"]


@pytest.mark.parametrize(("accepted", "offset"), [(False, -60), (False, 90), (True, 0), (True, -60)])
def test_the_same_text_from_outside_is_not_taken_for_ours(twilio, lose, looked_up, accepted, offset):
    answer = lose(twilio, accepted=accepted)
    twilio.record(replace(twilio.calls[0], time=twilio.calls[0].time + offset))

    assert looked_up(answer) == "unknown"


def test_an_erased_person_is_not_searched_for(twilio, lose, looked_up):
    answer = lose(twilio, accepted=True)
    privacy.erase(NUMBER, channel="sms", by="ada")

    assert (looked_up(answer), reads(twilio)) == ("unknown", [])


@pytest.mark.parametrize("one_part_reported", [False, True])
def test_our_reference_finds_every_part_even_among_twins(vonage, lose, looked_up, one_part_reported):
    vonage.new_state = "delivered"
    twin, answer = (lose(vonage, accepted=accepted, text=LONG_TEXT) for accepted in (False, True))
    if one_part_reported:
        deliver(vonage.status_callback(vonage.accepted[0], part=1))

    assert (looked_up(answer), stored(answer).cost_micros, stored(twin).state) == ("delivered", 99_900, "unknown")


@pytest.mark.parametrize("our_copy_is_gone", [False, True])
def test_a_sensitive_orphan_is_settled_without_its_text(twilio, lose, looked_up, our_copy_is_gone):
    answer = lose(twilio, accepted=True, sensitive=True)
    if our_copy_is_gone:
        Message.objects.update(text="")

    assert twilio.accepted[0].fields["ContentRetention"] == "discard"
    assert (looked_up(answer), stored(answer).provider_message_id) == ("accepted", twilio.accepted[0].id)


def test_a_discarded_text_is_not_given_to_another_lost_call_to_that_person(twilio, lose, looked_up):
    unsent = lose(twilio, accepted=False, sensitive=True, text="Your code is 1111")
    lose(twilio, accepted=True, sensitive=True, text="Something else altogether")

    assert looked_up(unsent) == "unknown"
