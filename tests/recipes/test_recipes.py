import pytest

from ledger.models import Message
from tests.clients.gate import BAD_GATEWAY, HANG_UP, LOSE_ANSWER
from tests.recipes.hosts import ASK, FunctionCalling, LangGraph, OpenAIAgents, PydanticAI, VercelAI
from tests.support.caller import NUMBER

FRAMEWORKS = [LangGraph, OpenAIAgents, PydanticAI]
TICKET = "ticket-8842"
FIRST = {"to": NUMBER, "text": "Ticket 8842 is escalated."}
REWORDED = {"to": "+1 (415) 555-0142", "text": "We have passed your ticket on!"}


@pytest.fixture(params=[*FRAMEWORKS, FunctionCalling, VercelAI])
def host(request):
    return VercelAI(request.getfixturevalue("built")) if request.param is VercelAI else request.param()


def statuses(answers):
    return [answer["status"] for answer in answers]


def test_a_reworded_second_call_sends_nothing(host, live):
    first, second = host.run(TICKET, [FIRST], [REWORDED])

    assert (statuses([first, second]), live.texts) == (["sent", "already_sent"], [FIRST["text"]])
    assert (second["run_id"], second["purpose"], second["text"]) == (TICKET, "escalation", FIRST["text"])


def test_parallel_calls_send_one_text(host, live):
    answers = host.run(TICKET, [FIRST | {"text": f"Wording {index}"} for index in range(4)])

    assert [answer["text"] for answer in answers] == live.texts * 4


@pytest.mark.parametrize("host", FRAMEWORKS, indirect=True)
def test_a_resume_after_an_interrupt_sends_nothing_more(host, live):
    answers = host.run(TICKET, [FIRST, ASK], [REWORDED])

    assert (host.resumes, answers[-1]["status"], live.texts) == (1, "already_sent", [FIRST["text"]])


def test_a_history_compacted_to_nothing_sends_nothing_more_but_another_ticket_does(host, live):
    answers = host.run(TICKET, [FIRST]) + host.run(TICKET, [REWORDED]) + host.run("ticket-9000", [REWORDED])

    assert (statuses(answers), len(live.texts)) == (["sent", "already_sent", "sent"], 2)


def test_the_model_is_offered_nothing_that_makes_a_key_of_its_own(host):
    host.run(TICKET)

    assert [name for name in host.arguments if name != "in_reply_to"] == ["to", "text", "why_again"]


@pytest.mark.parametrize("host", [LangGraph, OpenAIAgents, FunctionCalling, VercelAI], indirect=True)
def test_ids_that_the_model_makes_up_change_nothing(host, live):
    known = dict.fromkeys(("run_id", "step_id", "purpose"), "other")
    unknown = dict.fromkeys(("runId", "stepId", "ticket"), "other")
    answers = host.run(TICKET, [FIRST], [REWORDED | known], [REWORDED | unknown])

    # A framework drops the arguments that it does not know, and the client's own tools refuse them.
    assert statuses(answers) == ["sent", "already_sent", "already_sent" if type(host) in FRAMEWORKS else "not_sent"]
    assert Message.objects.count() == 1


def test_an_unreachable_server_is_tried_again_and_a_lost_answer_sends_once(host, live, gate):
    gate.faults.extend([HANG_UP, LOSE_ANSWER, BAD_GATEWAY])

    assert (statuses(host.run(TICKET, [FIRST])), live.texts) == (["already_sent"], [FIRST["text"]])


def test_a_server_that_never_answers_is_not_reported_as_sent_or_unsent(host, live, gate):
    gate.faults.extend([HANG_UP] * 6)
    [answer] = host.run(TICKET, [FIRST])

    assert (answer["status"], "may or may not" in answer["hint"], live.texts) == ("unconfirmed", True, [])


def test_the_model_reads_what_was_wrong_with_its_call(host):
    [answer] = host.run(TICKET, [FIRST | {"to": "555-0142"}])

    assert (answer["status"], answer["field"]) == ("not_sent", "to")


def test_a_correction_goes_to_a_person(host, live):
    _, second = host.run(TICKET, [FIRST], [REWORDED | {"why_again": "The first had the wrong ticket."}])

    assert (second["status"], second["reason"], live.texts) == ("held", "new_wording", [FIRST["text"]])
