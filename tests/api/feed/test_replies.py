import pytest

from api.feed import reading
from ledger.actions import review
from ledger.models import Message, OptOut, Reply
from ledger.states import Succession
from tests.ledger.feed.following import page, replies_of
from tests.support.caller import NUMBER, number, stored, work


@pytest.fixture
def agent(add_agent):
    return add_agent(sandbox=True)


def say(caller, text, phone=NUMBER, **more):
    response = caller.post("/v1/sandbox/replies", {"from": phone, "text": text, **more})
    assert response.status_code == 201, response.content
    return response.json()


def test_a_test_key_makes_a_reply_that_it_can_answer_once_in_any_words(agent):
    asked = agent.send(text="Reply YES to book.")

    reply = say(agent, "YES", "+1 (415) 555-0142")

    assert (replies_of(agent, run_id="run-1"), reply["in_reply_to"]) == ([reply], asked["id"])
    answers = [agent.send(text=words, in_reply_to=reply["id"]) for words in ("Booked.", "You are booked in!")]
    assert [answer["status"] for answer in answers] == ["sent", "already_sent"]
    assert say(agent, "Thanks")["in_reply_to"] == answers[0]["id"]


def test_replies_are_read_by_run_and_by_cursor(agent):
    agent.send(run_id="one")
    agent.send(run_id="two", to=number(2))
    made = [say(agent, str(index), phone) for index, phone in enumerate([NUMBER, number(2), NUMBER, NUMBER])]

    first = page(agent, "replies", run_id="one", limit=2)
    second = page(agent, "replies", run_id="one", after=first["next_cursor"])

    assert (first["results"], second["results"]) == ([made[0], made[2]], [made[3]])
    assert page(agent, "replies", after=second["next_cursor"]) == {"results": [], "next_cursor": second["next_cursor"]}
    assert (replies_of(agent), replies_of(agent, after=made[1]["id"])) == (made, made[2:])
    assert replies_of(agent, run_id="never") == replies_of(agent, after="now") == []


def test_a_messages_replies_include_those_to_a_message_sent_in_its_place(agent):
    original = agent.send(expires_in=0.001, wait=False)
    work()
    review.resend(stored(original), by="ada", note="", to=NUMBER, text="Again", sender="")
    work()
    agent.send(to=number(2))
    reply = say(agent, "YES")
    say(agent, "NO", number(2))

    assert reading.replies(agent.agent.keys.get(), message_id=stored(original).id)["results"] == [reply]
    Message.objects.filter(id=reply["in_reply_to"]).update(succession=Succession.NEW_WORDING)
    assert reading.replies(agent.agent.keys.get(), message_id=stored(original).id)["results"] == []


def test_a_made_up_reply_reaches_no_other_agent(agent, add_agent, caller):
    other = add_agent(sandbox=True)
    caller.send(text="Real")
    other.send(text="Pretended")

    reply = say(agent, "YES")

    assert (reply["id"], "only in the console" in reply["hint"], Reply.objects.count()) == (None, True, 1)
    assert replies_of(agent) == replies_of(other) == replies_of(caller) == []


def test_a_made_up_stop_stops_only_the_sandbox(agent, caller):
    agent.send()

    say(agent, "STOP")

    assert agent.send(purpose="again", text="Still there?")["code"] == "opted_out"
    assert (caller.send()["status"], OptOut.objects.get().sandbox) == ("sent", True)
    say(agent, "START")
    assert not OptOut.objects.exists()


def test_a_live_key_cannot_make_a_reply(caller):
    caller.send()

    response = caller.post("/v1/sandbox/replies", {"from": NUMBER, "text": "STOP"})

    assert (response.status_code, response.json()["code"]) == (403, "test_key_required")
    assert not Reply.objects.exists()


def test_a_malformed_reply_is_a_400_that_names_its_field(agent):
    for field, value in [("from", None), ("from", "12"), ("text", None), ("text", "a" * 1601), ("text", "\x00")]:
        response = agent.post("/v1/sandbox/replies", {"from": NUMBER, "text": "YES", field: value})
        assert (response.status_code, response.json()["field"]) == (400, field)
