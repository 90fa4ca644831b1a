"""The short crash run, and the proof that its count can fail."""

from types import SimpleNamespace

import pytest

from tests.crash.client import number
from tests.crash.judge import judge
from tests.crash.run import DELETE_THE_CLAIM, CrashRun, Plan
from tests.crash.traffic import BUDGET, Heard
from tests.fakes.script import Acceptance


def broken(verdict):
    return {promise: cases for promise, cases in verdict.broken.items() if cases}


def test_two_servers_and_two_workers_keep_every_promise_under_kills_with_failover(processes, add_agent):
    run = CrashRun(Plan(messages=330, kills=4, pauses=1, providers=("twilio", "infrai")), processes, add_agent().key)

    verdict = run.play()

    assert broken(verdict) == {}
    assert verdict.states["held"] == 330 // (BUDGET + 1)
    assert min(verdict.acceptances["twilio"], verdict.acceptances["infrai"], verdict.unanswered["twilio"]) > 0
    assert verdict.unsettled["twilio"] == 0


def test_the_run_fails_when_the_claim_is_deleted_on_error(processes, add_agent):
    # Many lost answers, because one becomes a duplicate only if the agent happens to ask again after it.
    plan = Plan(messages=220, lost_answers=15, settings=DELETE_THE_CLAIM)
    verdict = CrashRun(plan, processes, add_agent().key).play()

    assert verdict.duplicates
    assert verdict.lost


def told(state, index=0):
    return Heard({"id": index, "to": number(index), "text": "Hello", "state": state, "request_id": None}, 10, 20)


def provider(*indexes, text="Hello"):
    return SimpleNamespace(accepted=[Acceptance("id", number(index), text, time=5) for index in indexes])


@pytest.mark.parametrize(
    ("promise", "final", "fakes"),
    [
        ("duplicates", [told("accepted")], [provider(0), provider(0)]),
        ("lost", [told("sending")], [provider()]),
        ("budget_overruns", [told("accepted", i) for i in range(BUDGET + 1)], [provider(*range(BUDGET + 1))]),
        ("false_answers", [told("accepted")], [provider()]),
        ("false_answers", [told("accepted")], [provider(0, text="Other words")]),
        ("false_answers", [told("rejected")], [provider(0)]),
    ],
)
def test_the_judge_catches_each_broken_promise(promise, final, fakes):
    assert list(broken(judge(len(final), [], final, dict(enumerate(fakes))))) == [promise]
