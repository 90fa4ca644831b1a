"""The short crash run, and the proof that its count can fail."""

from types import SimpleNamespace

import pytest

from tests.crash.client import number
from tests.crash.followers import missed_by_webhook, missed_in_feed
from tests.crash.judge import judge
from tests.crash.run import DELETE_THE_CLAIM, CrashRun, Plan
from tests.crash.traffic import BUDGET, Heard
from tests.fakes.script import Acceptance, Call


def broken(verdict):
    return {promise: cases for promise, cases in verdict.broken.items() if cases}


def test_two_servers_and_two_workers_keep_every_promise_under_kills_with_failover(processes):
    run = CrashRun(Plan(messages=330, kills=4, pauses=1, agents=2, providers=("twilio", "infrai")), processes)

    verdict = run.play()

    assert broken(verdict) == {}
    assert verdict.states["held"] == 330 // (BUDGET + 1)
    assert min(verdict.acceptances["twilio"], verdict.acceptances["infrai"], verdict.unanswered["twilio"]) > 0
    assert verdict.unsettled["twilio"] == 0


def test_the_run_fails_when_the_claim_is_deleted_on_error(processes):
    # Many lost answers, because one becomes a duplicate only if the agent happens to ask again after it.
    plan = Plan(messages=220, lost_answers=15, following=0, settings=DELETE_THE_CLAIM)
    verdict = CrashRun(plan, processes).play()

    assert verdict.duplicates
    assert verdict.lost


def told(state, index=0):
    return Heard(
        {
            "id": index,
            "to": number(index),
            "text": "Hello",
            "state": state,
            "request_id": None,
            "attempts": [{"started_at": "1970-01-01T00:00:04Z"}],
        },
        10,
        20,
    )


def provider(*indexes, text="Hello", refused_at=()):
    accepted = [Acceptance("id", number(index), text, time=5) for index in indexes]
    return SimpleNamespace(accepted=accepted, calls=accepted + [Call(number(0), text, time=at) for at in refused_at])


@pytest.mark.parametrize(
    ("promise", "final", "fakes"),
    [
        ("duplicates", [told("accepted")], [provider(0), provider(0)]),
        ("lost", [told("sending")], [provider()]),
        ("budget_overruns", [told("accepted", i) for i in range(BUDGET + 1)], [provider(*range(BUDGET + 1))]),
        ("false_answers", [told("accepted")], [provider()]),
        ("false_answers", [told("accepted")], [provider(0, text="Other words")]),
        ("false_answers", [told("rejected")], [provider(0)]),
        ("unreached_unknowns", [told("unknown")], [provider()]),
        ("unreached_unknowns", [told("unknown")], [provider(refused_at=[3])]),
    ],
)
def test_the_judge_catches_each_broken_promise(promise, final, fakes):
    assert list(broken(judge(len(final), [], final, dict(enumerate(fakes))))) == [promise]


def event(sequence, state):
    return {"id": f"evt_1_{sequence}_0", "data": {"id": 0, "state": state}}


def test_the_judge_catches_an_event_that_is_skipped_repeated_or_never_written():
    queued, accepted = event(1, "queued"), event(2, "accepted")
    answers = [told("sending").answer, told("accepted").answer]

    assert missed_in_feed([queued, accepted], answers) == []
    assert missed_in_feed([queued, event(3, "accepted")], answers) == [3]
    assert missed_in_feed([queued, queued, accepted], answers) == [1]
    assert missed_in_feed([queued], answers) == [(0, "accepted")]
    assert missed_by_webhook([queued, accepted], [queued, queued]) == [accepted["id"]]
