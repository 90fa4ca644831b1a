import pytest

from ledger.models import Attempt, OptOut, Reply
from ledger.recipients import conversations, opt_outs
from tests.fakes.script import refuse
from tests.ledger.feed.following import events_of, replies_of, text_back
from tests.support.caller import NUMBER, number
from tests.support.receipts import PUBLIC_URL, deliver, twilio  # noqa: F401

SALES, SUPPORT, SPARE = "+14155550100", "+14155550101", "+14155550102"


@pytest.fixture
def pair(add_agent, infrai):
    return add_agent(hold_look_alikes=False), add_agent(hold_look_alikes=False)


def answered(*callers):
    return [[reply["in_reply_to"] for reply in replies_of(caller)] for caller in callers]


def test_a_reply_belongs_to_the_latest_text_and_only_its_agent_sees_it(pair):
    first, second = pair
    first.send(text="From the first")
    latest = second.send(run_id="ticket-2", text="From the second", metadata={"ticket": "2"})

    text_back("YES", to=SALES)

    [reply] = replies_of(second)
    assert reply | {"id": None, "received_at": None} == {
        "id": None,
        "from": NUMBER,
        "to": SALES,
        "text": "YES",
        "received_at": None,
        "run_id": "ticket-2",
        "in_reply_to": latest["id"],
        "metadata": {"ticket": "2"},
    }
    assert [event["data"] for event in events_of(second, "reply.received")] == [reply]
    assert replies_of(first) == events_of(first, "reply.received") == []


def test_it_belongs_to_a_text_from_the_number_that_it_was_sent_to(pair):
    first, second = pair
    sales = first.send(sender=SALES, text="From sales")
    support = second.send(sender="+1 (415) 555-0101", text="From support")
    second.send(sender="ACME", purpose="advert", text="From a name")

    text_back(to=SALES)
    text_back(to=SUPPORT.removeprefix("+"))

    assert answered(first, second) == [[sales["id"]], [support["id"]]]


def test_one_sent_to_another_number_or_after_seven_days_matches_nothing(caller, clock):
    sent = caller.send(sender=SALES)
    text_back(to=SPARE)
    clock.advance(days=6, hours=23)
    text_back(to=SALES)
    clock.advance(hours=2)
    text_back(to=SALES)

    assert answered(caller) == [[sent["id"]]]
    assert Reply.objects.filter(agent=None).count() == 2


def test_a_text_that_never_reached_the_handset_takes_no_reply(pair, infrai):
    first, second = pair
    sent = first.send(text="This one arrived")
    second.send(purpose="queued", text="Two", wait=False)
    bounced = second.send(purpose="bounced", text="Three")
    Attempt.objects.filter(message_id=bounced["id"]).update(delivery=Attempt.Delivery.UNDELIVERED)
    second.change(require_approval=True)
    second.send(purpose="held", text="Four")

    text_back()

    assert answered(first, second) == [[sent["id"]], []]


def test_a_text_that_may_have_left_takes_it_until_a_person_says_that_it_did_not(caller):
    sent = caller.send()
    attempts = Attempt.objects.filter(message_id=sent["id"])
    attempts.update(outcome=Attempt.Outcome.UNKNOWN)
    text_back()
    attempts.update(verdict=Attempt.Verdict.NOT_SENT)
    text_back()

    assert answered(caller) == [[sent["id"]]]


def test_a_call_in_flight_takes_it_only_when_no_other_text_does(pair, clock):
    first, second = pair
    settled, in_flight = first.send(text="One"), second.send(text="Two")
    Attempt.objects.filter(message_id=in_flight["id"]).update(outcome="pending", lease_until=clock.now())

    text_back()
    Attempt.objects.filter(message_id=settled["id"]).update(delivery=Attempt.Delivery.CANCELLED)
    text_back()

    assert answered(first, second) == [[settled["id"]], [in_flight["id"]]]


def test_a_number_given_to_an_agent_brings_it_what_answers_no_text(pair):
    owner, other = pair
    owner.change(inbound_numbers=[SUPPORT, "72345"])
    sent = other.send(sender=SUPPORT)

    text_back("An answer", to=SUPPORT)
    text_back("Hello?", phone=number(1), to=SUPPORT)
    text_back("Short code", phone=number(1), to="72345")
    text_back("Nobody's", phone=number(1), to=SALES)

    assert answered(other) == [[sent["id"]]]
    heard = [(reply["text"], reply["run_id"], reply["in_reply_to"]) for reply in replies_of(owner)]
    assert heard == [("Hello?", None, None), ("Short code", None, None)]


def test_a_real_reply_never_reaches_a_test_agent(caller, add_agent):
    tester = add_agent(sandbox=True, inbound_numbers=[SALES])
    live = caller.send(text="Real")
    tester.send(text="Pretended")

    text_back("STOP", to=SALES)
    text_back(phone=number(1), to=SALES)

    assert answered(caller, tester) == [[live["id"]], []]
    assert events_of(tester, "recipient.opted_out") == []


def test_a_providers_repeat_of_a_reply_is_heard_once(add_agent, twilio):  # noqa: F811
    caller = add_agent()
    sent = caller.send()
    callback = twilio.reply_callback(PUBLIC_URL, NUMBER, "YES")

    assert [deliver(callback).status_code for _ in range(2)] == [200, 200]

    assert answered(caller) == [[sent["id"]]]


def test_a_reply_and_its_event_are_stored_together_or_not_at_all(caller, monkeypatch):
    caller.send()
    with monkeypatch.context() as broken:
        broken.setattr("ledger.core.book.Book.publish", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            text_back()

    assert not Reply.objects.exists()


@pytest.mark.parametrize("source", ["reply", "console"])
def test_only_agents_that_texted_the_person_hear_of_their_opt_out_and_only_once(pair, add_agent, source):
    first, second = pair
    stranger = add_agent()
    first.send(purpose="earlier", text="One")
    latest = [first.send(text="Two"), second.send(text="Three")]
    stranger.send_another()

    for _ in range(2):
        text_back("STOP") if source == "reply" else opt_outs.add([NUMBER], source=OptOut.Source.CONSOLE, by="ada")

    for caller, sent in zip(pair, latest, strict=True):
        assert [event["data"] for event in events_of(caller, "recipient.opted_out")] == [
            {"to": NUMBER, "source": source, "last_message": sent["id"], "run_id": "run-1", "metadata": None}
        ]
    assert events_of(stranger, "recipient.opted_out") == []


def test_an_opt_out_that_a_provider_reports_reaches_every_agent_that_texted_the_person(add_agent, twilio):  # noqa: F811
    earlier, refused = add_agent(), add_agent()
    earlier.send(text="One")
    twilio.queue(refuse(21610))
    assert refused.send(text="Two")["state"] == "rejected"

    conversations.pay_owed()
    conversations.pay_owed()

    for caller in (earlier, refused):
        assert [event["data"]["source"] for event in events_of(caller, "recipient.opted_out")] == ["provider"]
