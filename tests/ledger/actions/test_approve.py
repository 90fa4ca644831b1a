from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from ledger.actions import approve
from ledger.errors import NotPossible
from ledger.models import Event, Run, Tally
from ledger.states import Hold
from tests.support.caller import stored, work


def ids_of(*answers):
    return [stored(answer).id for answer in answers]


@pytest.fixture
def held(caller):
    caller.change(run_budget=0)
    return caller.send()


def approve_for(answer, *shown):
    [change] = approve.approve({stored(answer).id: shown}, by="ann")
    return change


def at_once(act, times=4):
    def attempt(_):
        try:
            return act()
        except NotPossible:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(attempt, range(times)))


def test_an_approved_message_goes_out_by_itself_with_its_frozen_text(caller, infrai, held):
    caller.send(text="Other words")
    assert approve_for(held, "budget").done
    work()

    assert [sent.text for sent in infrai.accepted] == [held["text"]]
    assert (caller.send()["status"], caller.send()["budget"]) == ("already_sent", {"limit": 1, "used": 1})
    assert (Run.objects.get().held, Tally.objects.get().held) == (0, 0)


def test_approvers_at_once_give_one_send(infrai, held):
    changes = at_once(lambda: approve_for(held, "budget"))
    work()

    assert sum(change.done for change in changes) == 1
    assert (len(infrai.calls), Run.objects.get().limit, Event.objects.filter(kind="approved").count()) == (1, 1, 1)


def test_an_approval_lifts_only_the_holds_that_were_shown(caller, infrai, held):
    caller.change(daily_limit=0)
    change = approve_for(held, "budget")
    work()

    assert (change.done, stored(held).holds, infrai.calls) == (False, ["budget", "daily_limit"], [])
    assert approve_for(held, "budget", "daily_limit").done


def test_approving_twins_together_sends_one_and_asks_again_about_the_other(caller, held):
    twin = caller.send(step_id="again")
    changes = approve.approve({stored(a).id: ["budget"] for a in (held, twin)}, by="ann")

    assert [change.done for change in changes] == [True, False]
    assert "look_alike" in stored(twin).holds


def test_the_agent_reads_why_it_was_denied(caller, held):
    approve.deny([stored(held).id], by="ann", reason="We called them instead.")
    answer = caller.send()

    assert (answer["status"], answer["code"], answer["detail"]) == ("rejected", "denied", "We called them instead.")
    assert not approve_for(held, "budget").done


def test_expiry_is_checked_at_the_click(caller, held, clock):
    clock.advance(hours=25)

    assert not approve_for(held, "budget").done
    assert (caller.look(held)["code"], Run.objects.get().used) == ("expired", 0)


def test_expiry_is_checked_again_at_dispatch(caller, infrai, held, clock):
    approve_for(held, "budget")
    clock.advance(hours=25)
    work()

    assert (caller.look(held)["state"], infrai.calls) == ("expired", [])


def test_a_hold_that_nobody_decides_expires(caller, held, clock):
    clock.advance(hours=25)
    work()

    assert (caller.look(held)["state"], Tally.objects.get().held) == ("expired", 0)


def test_a_grant_releases_the_oldest_unexpired_holds(caller, clock):
    caller.change(run_budget=0)
    answers = [caller.send_another(expires_in=seconds) for seconds in (10, 99, 99, 99)]
    clock.advance(20)
    approve.grant(Run.objects.get(), 2, seen_limit=0, shown=ids_of(*answers), by="ann")

    assert [stored(answer).state for answer in answers] == ["expired", "queued", "queued", "held"]


def test_grants_at_once_count_once_and_leave_the_rest_for_later_calls(caller, held):
    run = Run.objects.get()
    at_once(lambda: approve.grant(run, 2, seen_limit=0, shown=ids_of(held), by="ann"))

    assert [caller.send_another()["status"] for _ in range(2)] == ["sent", "budget_exhausted"]


def test_a_grant_lifts_no_hold_but_the_budget(caller, clock):
    caller.change(run_budget=1)
    caller.send()
    twin = caller.send(step_id="again")
    clock.advance(hours=2)

    [change] = approve.grant(Run.objects.get(), 1, seen_limit=1, shown=ids_of(twin), by="ann")
    assert (change.done, change.obstacle) == (False, f"{Hold.LOOK_ALIKE.label}.")
    assert (caller.look(twin)["status"], caller.look(twin)["reason"]) == ("held", "look_alike")
