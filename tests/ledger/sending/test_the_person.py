"""Whatever the keys are, a person gets a text once, and an agent's texts in order."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection

from ledger.actions import approve, cancel, pause
from ledger.core.book import open_book
from ledger.models import Message, OptOut
from ledger.providers.webhooks import Inbound
from ledger.recipients import opt_outs, privacy, replies
from ledger.sending.admit import admit
from ledger.sending.drafts import Request
from ledger.states import Channel
from tests.fakes.script import drop, hold, refuse
from tests.support.caller import NUMBER, number, request, stored, work
from tests.support.dump import tables_holding

BUSY = refuse("RATE_LIMIT_USER", retry_after=5)


def texts(fake):
    return [sent.text for sent in fake.accepted]


class TestLookAlikes:
    def test_a_second_live_agent_is_held_and_told_nothing_of_the_first(self, caller, add_agent):
        first, second = caller.send(run_id="first-agents-run"), add_agent().send()

        assert (second["status"], second["reason"]) == ("held", "look_alike")
        assert not any(fact in str(second) for fact in (first["id"], first["run_id"], caller.agent.name))

    def test_test_agents_neither_hold_nor_are_held(self, add_agent, infrai):
        senders = [add_agent(sandbox=True), add_agent(), add_agent(sandbox=True)]

        assert [sender.send()["status"] for sender in senders] == ["sent"] * 3

    def test_of_agents_in_separate_transactions_at_once_only_one_gets_through(self, add_agent, infrai):
        agents = [add_agent().agent for _ in range(4)]
        together = Barrier(len(agents))

        def ask(agent, to):
            fields = {"channel": Channel.SMS, "run_id": to, "purpose": "notify", "text": "Hello", "wait": False}
            asked = Request(key_id=agent.keys.get().id, recipient=to, **fields)
            together.wait(60)
            with open_book(agent.id) as book:
                [decision] = admit([(book, asked)])
            connection.close()
            return decision.message.state

        with ThreadPoolExecutor(len(agents)) as pool:
            for index in range(5):
                states = pool.map(ask, agents, [number(index)] * len(agents))
                assert sorted(states) == ["held", "held", "held", "queued"]

    def test_the_window_runs_from_when_the_first_left(self, caller, clock):
        pause.set_paused(None, paused=True, by="olga")
        caller.send(expires_in=5 * 86400)
        clock.advance(days=3)
        pause.set_paused(None, paused=False, by="olga")
        work()
        clock.advance(minutes=9)
        assert caller.send(run_id="rerun")["reason"] == "look_alike"
        clock.advance(minutes=2)

        assert caller.send(run_id="later")["status"] == "sent"

    @pytest.mark.parametrize(
        ("one", "other", "status"),
        [
            ("Error rate 1.5%", "Error rate 15%", "sent"),
            ("Balance -$50", "Balance $50", "sent"),
            ("Balance: $-50", "Balance: $50", "sent"),
            ("See you 1/12", "See you 11/2", "sent"),
            ("Take 1-2 tablets", "Take 12 tablets", "sent"),
            ("Take 1/2 tablet", "Take 1.2 tablet", "sent"),
            ("Dose .5 mg", "Dose 5 mg", "sent"),
            ("Up by 15", "Up by 15%", "sent"),
            ("You owe $1,000.", "you owe $1000", "held"),
            ("Call (415) 555-0199", "Call 415 555 0199!", "held"),
            ("Ticket-8842 is open", "Ticket 8842 is open", "held"),
            ("Wait...5 minutes", "Wait 5 minutes", "held"),
        ],
    )
    def test_other_figures_are_another_text(self, caller, one, other, status):
        caller.send(text=one)

        assert caller.send(text=other, run_id="another")["status"] == status

    def test_an_urgent_page_may_be_repeated_as_a_new_step_within_the_limits(self, caller, infrai):
        caller.change(urgent_purposes=["page"], recipient_limit=3)
        infrai.queue(drop())
        answers = [caller.send(purpose="page", step_id=step) for step in "12"]
        answers += [
            caller.send(purpose="page", run_id="rerun"),
            *(caller.send(purpose="page", step_id=s) for s in "34"),
        ]

        assert [a.get("reason", a["status"]) for a in answers] == [
            "unknown",
            "sent",
            "look_alike",
            "sent",
            "recipient_limit",
        ]


class TestOrder:
    def test_a_later_text_waits_for_one_that_was_refused_for_now(self, caller, infrai, clock):
        infrai.queue(BUSY)
        caller.send(step_id="1", text="db-1 is DOWN")
        later = caller.send(step_id="2", text="db-1 has RECOVERED")
        assert (later["status"], later["code"], len(infrai.calls)) == ("queued", "in_line", 1)
        clock.advance(6)
        work(2)

        assert texts(infrai) == ["db-1 is DOWN", "db-1 has RECOVERED"]

    def test_a_batch_leaves_in_its_order_through_refusals(self, caller, infrai, clock):
        parts = [f"Part {n} of 4" for n in (1, 2, 3, 4)]
        infrai.queue(BUSY, BUSY)
        caller.post("/v1/sms/batch", {"messages": [request(step_id=part, text=part) for part in parts]})
        for _ in range(7):
            work()
            clock.advance(6)

        assert texts(infrai) == parts

    def test_cancelling_one_in_the_middle_keeps_the_rest_in_order(self, caller, infrai, clock):
        infrai.queue(BUSY)
        answers = [caller.send(step_id=text, text=text) for text in ("One", "Two", "Three")]
        cancel.cancel([stored(answers[1]).id], by="olga")
        work()
        clock.advance(6)
        work(2)

        assert texts(infrai) == ["One", "Three"]

    @pytest.mark.parametrize("behaviour", [refuse("SENDER_NOT_REGISTERED"), drop()], ids=["dead", "unknown"])
    def test_one_that_has_stopped_does_not_block(self, caller, infrai, behaviour):
        infrai.queue(behaviour)
        caller.send()

        assert caller.send(step_id="2", text="The second")["status"] == "sent"

    def test_nor_does_one_that_is_held_or_booked_or_another_agents(self, caller, add_agent, clock):
        add_agent().send(text="Another agent's", wait=False)
        caller.send(step_id="booked", text="Booked", send_at=(clock.now() + timedelta(hours=1)).isoformat())
        assert caller.send(step_id="held", text="Another agent's")["status"] == "held"

        assert caller.send()["status"] == "sent"

    def test_an_urgent_text_passes_the_others_and_keeps_its_order_among_urgent_ones(self, caller, infrai):
        caller.change(urgent_purposes=["page"])
        caller.send(wait=False)
        passed = caller.send(purpose="page", step_id="1", text="Page 1")
        caller.send(purpose="page", step_id="2", text="Page 2", wait=False)

        assert (passed["status"], caller.send(purpose="page", step_id="3", text="Page 3")["code"]) == (
            "sent",
            "in_line",
        )

    def test_a_call_in_flight_blocks_once_a_repeat_of_it_has_had_its_answer(self, caller, infrai):
        infrai.queue(hold())
        with ThreadPoolExecutor() as pool:
            pool.submit(caller.send)
            infrai.wait_for_calls(1)
            answers = [caller.send(), caller.send(step_id="2", text="The second")]
            infrai.release()

        assert [answer["state"] for answer in answers] == ["sending", "queued"]

    def test_calls_made_side_by_side_do_not_wait_for_each_other(self, caller, infrai):
        infrai.queue(hold())
        with ThreadPoolExecutor() as pool:
            first = pool.submit(caller.send)
            infrai.wait_for_calls(1)
            second = caller.send(step_id="2", text="The second")
            infrai.release()

        assert (first.result()["status"], second["status"]) == ("sent", "sent")


@pytest.mark.parametrize("to", ["+881631234567", "+870773111632"])
def test_a_number_of_no_country_is_refused_unless_the_agent_allows_it(caller, to):
    assert caller.send(to=to)["code"] == "country_not_allowed"
    caller.change(allow_non_geographic=True)

    assert caller.send(to=to, run_id="allowed")["status"] == "sent"


def test_a_refusal_does_not_store_an_erased_persons_number_again(caller):
    opt_outs.add([NUMBER], source=OptOut.Source.CONSOLE, by="olga")
    privacy.erase(NUMBER, channel="sms", by="olga")
    answer = caller.send(run_id=f"chat-{NUMBER}")

    assert (answer["status"], answer["code"], tables_holding(NUMBER[2:])) == ("rejected", "opted_out", set())


def test_nobody_can_approve_a_text_past_a_possible_opt_out(caller, infrai):
    replies.receive("twilio", Inbound("reply-1", NUMBER, "I think you have the wrong number"))
    held = stored(caller.send())
    [change] = approve.approve({held.id: held.holds}, by="ann")

    assert (held.code, change.done, Message.objects.get().state) == ("possible_opt_out", False, "held")
