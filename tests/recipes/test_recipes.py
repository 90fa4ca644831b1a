import re
from types import SimpleNamespace

import pytest

from ledger.models import Message
from tests.recipes.conftest import RECIPES
from tests.recipes.gate import BAD_GATEWAY, HANG_UP, LOSE_ANSWER
from tests.recipes.hosts import ASK, FunctionCalling, LangGraph, Node, OpenAIAgents, PydanticAI
from tests.support.caller import NUMBER

FRAMEWORKS = [LangGraph, OpenAIAgents, PydanticAI]
TICKET = "ticket-8842"
FIRST = {"to": NUMBER, "text": "Ticket 8842 is escalated."}
REWORDED = {"to": "+1 (415) 555-0142", "text": "We have passed your ticket on!"}


@pytest.fixture(params=[*FRAMEWORKS, FunctionCalling, Node])
def host(request, gate, monkeypatch):
    monkeypatch.setattr("guarded_sms.time", SimpleNamespace(sleep=lambda seconds: None))
    return request.param()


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


@pytest.mark.parametrize("host", [*FRAMEWORKS, FunctionCalling], indirect=True)
def test_the_model_is_offered_only_the_recipient_and_the_text(host):
    host.run(TICKET)

    assert host.arguments == ["to", "text"]


@pytest.mark.parametrize("host", [LangGraph, OpenAIAgents, FunctionCalling, Node], indirect=True)
def test_ids_that_the_model_makes_up_change_nothing(host, live):
    made_up = dict.fromkeys(("run_id", "runId", "step_id", "stepId", "purpose", "ticket"), "other")

    assert statuses(host.run(TICKET, [FIRST], [REWORDED | made_up])) == ["sent", "already_sent"]
    assert Message.objects.count() == 1


def test_an_unreachable_server_is_tried_again_and_a_lost_answer_sends_once(host, live, gate):
    gate.faults.extend([HANG_UP, LOSE_ANSWER, BAD_GATEWAY])

    assert (statuses(host.run(TICKET, [FIRST])), live.texts) == (["already_sent"], [FIRST["text"]])


def test_a_server_that_stays_unreachable_is_not_reported_as_sent_or_unsent(host, live, gate):
    gate.refuse_connections()
    [answer] = host.run(TICKET, [FIRST])

    assert (answer["status"], "may or may not" in answer["hint"], live.texts) == ("unconfirmed", True, [])


def test_the_model_reads_what_was_wrong_with_its_call(host):
    [answer] = host.run(TICKET, [FIRST | {"to": "555-0142"}])

    assert (answer["status"], answer["field"]) == ("error", "to")


def test_the_page_shows_every_recipe_as_it_is():
    page = RECIPES.with_suffix(".md").read_text()
    shown = dict(re.findall(r"\]\(recipes/([\w.]+)\)\n\n```\w+\n(.*?)```", page, re.DOTALL))

    assert shown == {path.name: path.read_text() for path in RECIPES.iterdir() if path.is_file()}
