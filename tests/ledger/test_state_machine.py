"""Any order of the ledger's moves keeps its promises. STATE_MACHINE_EXAMPLES=2000 makes a longer search."""

import os
import random
import sys
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest
from django.db import connection, transaction
from django.utils import timezone
from hypothesis import HealthCheck, Phase
from hypothesis import settings as search
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from api import answers
from ledger import models
from ledger.actions import agents, approve, cancel, clear_opt_out, pause, review
from ledger.core import breakers
from ledger.core.book import open_book, open_books
from ledger.errors import Invalid, NotPossible
from ledger.models import Agent, Attempt, Message, OptOut, Template
from ledger.providers import registry
from ledger.providers.reads import Delivery, Receipt
from ledger.providers.webhooks import Inbound
from ledger.receipts.apply import apply_receipt, attempt_in
from ledger.recipients import devices, opt_outs, possible_opt_outs, replies
from ledger.sending import history, lanes, sweeps
from ledger.sending.admit import admit
from ledger.sending.dispatch import dispatch
from ledger.sending.facts import Facts
from ledger.states import NOT_SENT, Channel, Halt, Hold, State
from tests.ledger.model_ledger import (
    BUDGET,
    BY,
    KEY_WINDOW,
    NUMBERS,
    PLATFORMS,
    PURPOSES,
    RECIPIENT_LIMIT,
    RUNS,
    USER,
    Model,
)
from tests.ledger.model_providers import BEHAVIOURS, ModelProvider, World, adapters, provider_id

# How far a call gets before something else happens. One that stops short may be taken up later, or never.
reach = st.sampled_from(["saved", "saved", "made", "claimed"])
behaviour_lists = st.lists(st.sampled_from(list(BEHAVIOURS)), min_size=1, max_size=3)
# Rules choose by position, so that no draw depends on the ledger and every example can be replayed.
position = st.integers(0, 7)
requests = st.fixed_dictionaries(
    {
        "run_id": st.sampled_from(RUNS),
        "purpose": st.sampled_from(PURPOSES),
        "recipient": st.sampled_from([*NUMBERS, USER]),
        "text": st.sampled_from(["One", "Two", "Three", "Four", "Five", "Six", ""]),
        "expires_in": st.sampled_from([None, None, 60]),
        "wait": st.sampled_from([True, True, False]),
        "agent": st.sampled_from([0, 0, 1]),
        "booked_in": st.sampled_from([None, None, None, 30, 3000]),
        "sensitive": st.sampled_from([False, False, True]),
    }
)


class FrozenTime(datetime):
    moment = None

    @classmethod
    def now(cls, tz=None):
        # Never the same twice, as on a real clock.
        cls.moment += timedelta(microseconds=1)
        return cls.moment


def empty_the_ledger():
    with transaction.atomic(), connection.cursor() as cursor:
        for name in models.__all__:
            cursor.execute(f'DELETE FROM "{getattr(models, name)._meta.db_table}"')


class Ledger(Model, RuleBasedStateMachine):
    @initialize(key_replay=st.booleans(), approval=st.sampled_from([False, False, False, True]), seed=st.integers())
    def begin(self, key_replay, approval, seed):
        empty_the_ledger()
        FrozenTime.moment = datetime(2030, 1, 1, 23, tzinfo=UTC)
        self.world = ModelProvider.world = World()
        registry.get("first").replay_window = KEY_WINDOW * key_replay
        self.agents = [agents.add(name, run_budget=BUDGET, by=BY)[0] for name in ("agent", "colleague")]
        self.agent = self.agents[0]
        Agent.objects.update(recipient_limit=RECIPIENT_LIMIT)
        self.key_ids = {agent.id: agent.keys.get().id for agent in self.agents}
        Template.objects.create(name="note", text="{")
        for name in PLATFORMS:
            self.set_device(name, live=True)
        self.paused, self.opted_out = False, set()
        self.claimed, self.made, self.texts_taken, self.pinned = [], [], [], {}
        self.ids_of_key, self.twins_allowed = defaultdict(list), set()
        self.text_of, self.admitted, self.raised = {}, {}, Counter()
        # By message: its calls that smsguard cannot know to have been refused.
        self.in_doubt = defaultdict(set)
        self.known_sent, self.marked_sent, self.marked_not_sent, self.stopped = set(), set(), set(), set()
        self.chance = random.Random(seed)
        self._get_into_trouble()
        Agent.objects.update(require_approval=approval)

    def _get_into_trouble(self):
        """Most moves need a message in some rare state, which steps from an empty ledger would seldom reach."""
        for run_id, purpose, recipient in self.chance.sample(list(product(RUNS, PURPOSES, [*NUMBERS, USER])), 10):
            asked = {"run_id": run_id, "purpose": purpose, "recipient": recipient, "text": f"{run_id} {purpose}"}
            behaviours = self.chance.choices(list(BEHAVIOURS), k=3)
            self.send([asked], behaviours, self.chance.choice(["saved", "saved", "made", "claimed"]))
        self.time_passes(self.chance.choice([1, 21, 21]), sweep=True)

    # The agent

    @rule(asked=st.lists(requests, min_size=1, max_size=3), behaviours=behaviour_lists, reach=reach)
    def send(self, asked, behaviours, reach):
        together = [self._request(**fields) for fields in asked]
        with open_books({agent_id for agent_id, _ in together}) as books:
            decisions = admit([(books[agent_id], request) for agent_id, request in together])
        for (agent_id, request), decision in zip(together, decisions, strict=True):
            self._note_decision(agent_id, request, decision)
        self._take([call for decision in decisions for call in decision.calls], behaviours, reach)

    @rule(position=position, behaviours=behaviour_lists, reach=reach, why=st.sampled_from(["", "", "It was wrong"]))
    def repeat_in_other_words(self, position, behaviours, reach, why):
        for message in self._choose(position, *State):
            again = self._asked_for(message) | {"text": f"Again {position}", "why_again": why}
            self.send([again], behaviours, reach)

    @rule(position=position, behaviours=behaviour_lists, reach=reach)
    def hand_off(self, position, behaviours, reach):
        """The other agent says the same to the same person."""
        for message in self._choose(position, State.ACCEPTED, State.QUEUED, State.UNKNOWN, State.SENDING):
            twin = {"agent": message.agent_id == self.agent.id, "text": self.text_of[message.id]}
            self.send([self._asked_for(message) | twin], behaviours, reach)

    @rule(position=position, booked_in=st.sampled_from([None, 30]), behaviours=behaviour_lists, reach=reach)
    def replace(self, position, booked_in, behaviours, reach):
        for original in self._choose(position, State.QUEUED, State.HELD, State.DEAD, State.DENIED, State.SENDING):
            instead = {"text": f"Instead {position}", "replaces": original.id, "booked_in": booked_in}
            self.send([self._asked_for(original) | instead], behaviours, reach)

    @rule(position=position, onto=position, behaviours=behaviour_lists, reach=reach)
    def replace_onto_another_key(self, position, onto, behaviours, reach):
        for original in self._choose(position, State.QUEUED, State.HELD, State.DEAD):
            alike = Message.objects.filter(run=original.run_id, channel=original.channel)
            keys = sorted(set(alike.values_list("purpose", "recipient")))
            purpose, recipient = keys[onto % len(keys)]
            instead = {"text": f"Moved {position}", "replaces": original.id, "purpose": purpose, "recipient": recipient}
            self.send([self._asked_for(original) | instead], behaviours, reach)

    @rule(position=position)
    def cancel(self, position):
        for message in self._choose(position, State.QUEUED, State.SENDING, State.UNKNOWN, State.DEAD, State.HELD):
            [change] = cancel.cancel([message.id], by=BY)
            assert change.done == (change.message.state in NOT_SENT)
            self.stopped.add(message.id)

    @rule(name=st.sampled_from(list(PLATFORMS)), live=st.booleans())
    def set_device(self, name, live):
        if live:
            devices.register(self.agent.id, user_id=USER, device_id=name, platform=PLATFORMS[name], token=name)
        else:
            devices.remove(self.agent.id, device_id=name)

    # Time, the worker, and calls that were left hanging

    @rule(seconds=st.sampled_from([1, 11, 21, 21, 61, 1000, 4000, 90_000]), sweep=st.sampled_from([True, True, False]))
    def time_passes(self, seconds, sweep):
        FrozenTime.moment += timedelta(seconds=seconds)
        if sweep:
            sweeps.lapse_leases()
            sweeps.expire()
            assert not Attempt.objects.filter(lease_until__lt=timezone.now() - timedelta(seconds=1)).exists()

    @rule(after=st.sampled_from([0, 5, 21]), behaviours=behaviour_lists, reach=reach, reachable=st.booleans())
    def work(self, after, behaviours, reach, reachable):
        self.time_passes(after, sweep=True)
        self.world.reachable = reachable
        for provider in breakers.claim_reads():
            breakers.probe(provider)
        for lane in lanes.with_work(timezone.now()):
            with open_book(lane.agent_id) as book:
                due = sorted(book.messages(lanes.due(lane, book.now, 100)), key=history.place_in_line)
                facts = Facts(book.transaction, due)
                claimed = [call for message in due for call in dispatch(book, message, facts)]
            self._take(claimed, behaviours, reach)

    @rule(position=position, behaviour=st.sampled_from(list(BEHAVIOURS)), save=st.booleans())
    def make_a_claimed_call(self, position, behaviour, save):
        if self.claimed:
            self._make(self.claimed.pop(position % len(self.claimed)), behaviour, save)

    @rule(position=position, times=st.integers(1, 2))
    def save_a_late_answer(self, position, times):
        for result in [self.made.pop(position % len(self.made))] * times if self.made else ():
            self._save(result)

    @rule(position=position, delivery=st.sampled_from([Delivery.PENDING, Delivery.DELIVERED, Delivery.UNDELIVERED]))
    def receive_a_receipt(self, position, delivery):
        for outbound in self.texts_taken[position:][:1]:
            with open_book(Message.objects.get(id=outbound.message_id).agent_id) as book:
                [message] = book.messages([outbound.message_id])
                receipt = Receipt(provider_id(outbound), delivery, delivery.value)
                apply_receipt(book, message, attempt_in(book, message, outbound.attempt_id), receipt)
            self.known_sent.add(message.id)

    # People

    @rule(position=position, shown_all=st.booleans(), with_the_rest=st.booleans())
    def approve(self, position, shown_all, with_the_rest):
        for held in self._choose(position, State.HELD):
            page = Message.objects.all() if with_the_rest else [held]
            shown = {message.id: (message.holds or [])[: None if shown_all else 1] for message in page}
            for change in approve.approve(shown, by=BY):
                if change.done:
                    self._spend(change.message, lifted=shown[change.message.id])

    @rule(position=position)
    def edit(self, position):
        for held in self._choose(position, State.HELD):
            with suppress(NotPossible):
                edited = approve.approve_edited(held, held.holds or [], text=f"Edited {position}", by=BY)
                self._note_message(edited, f"Edited {position}", freeing=held.id)
                if edited.state != State.HELD:
                    self._spend(edited, lifted=held.holds)

    @rule(position=position)
    def deny(self, position):
        for message in self._choose(position, State.HELD):
            if approve.deny([message.id], by=BY, reason="No.")[0].done:
                self.stopped.add(message.id)

    @rule(position=position, extra=st.integers(1, 2))
    def grant(self, position, extra):
        for message in self._choose(position, State.HELD):
            self.raised[message.run_id] += extra
            shown = list(message.run.messages.filter(state=State.HELD).values_list("id", flat=True))
            for change in approve.grant(message.run, extra, seen_limit=message.run.limit, shown=shown, by=BY):
                if change.done:
                    self._spend(change.message)

    @rule(position=position, sent=st.booleans())
    def mark(self, position, sent):
        for message in self._choose(position, State.UNKNOWN):
            if review.settle_unknown([message.id], sent=sent, by=BY)[0].done:
                (self.marked_sent if sent else self.marked_not_sent).add(message.id)

    @rule(position=position)
    def unmark(self, position):
        for message in self._choose(position, State.ACCEPTED):
            if review.unmark([message.id], by=BY)[0].done:
                self.marked_sent.discard(message.id)

    @rule(position=position, mend=st.booleans(), renew=st.booleans(), with_the_rest=st.booleans())
    def replay(self, position, mend, renew, with_the_rest):
        Template.objects.update(text="From a template" if mend else "{")
        for dead in self._choose(position, State.DEAD):
            page = Message.objects.values_list("id", flat=True) if with_the_rest else [dead.id]
            for change in review.replay(page, by=BY, renew_expiry=renew):
                if change.done and change.message.state != State.HELD:
                    self._spend(change.message)

    @rule(position=position, text=st.sampled_from([None, "Corrected"]), to=st.sampled_from([None, *NUMBERS]))
    def resend(self, position, text, to):
        for original in self._choose(position, State.UNKNOWN, State.DEAD, State.ACCEPTED):
            with suppress(NotPossible, Invalid):
                copy = review.resend(original, by=BY, text=text, to=to if original.channel == Channel.SMS else None)
                self.stopped.add(original.id)
                self._note_message(copy, text or original.text)
                if copy.state != State.HELD:
                    self.raised[copy.run_id] += 1
                    self._spend(copy, lifted=[Hold.LOOK_ALIKE])

    @rule(number=st.sampled_from(NUMBERS), doubt=st.booleans())
    def doubt_consent(self, number, doubt):
        if doubt:
            replies.receive("first", Inbound(str(timezone.now()), number, "I think you have the wrong number"))
        elif shown := list(possible_opt_outs.of_number(number).values_list("id", flat=True)):
            for change in clear_opt_out.clear(shown, by=BY)[1]:
                if change.done:
                    self._spend(change.message)

    @rule(number=st.sampled_from(NUMBERS), out=st.sampled_from([False, False, True]))
    def opt(self, number, out):
        if out:
            opt_outs.add([number], source=OptOut.Source.CONSOLE, by=BY)
            self.opted_out.add(number)
        else:
            opt_outs.lift(opt_outs.of_number(number), by=BY)
            self.opted_out.discard(number)

    @rule(paused=st.sampled_from([False, False, True]))
    def switch(self, paused):
        pause.set_paused(None, paused=paused, by=BY)
        self.paused = paused

    # The promises

    @invariant()
    def promises_hold(self):
        messages = list(Message.objects.select_related("run"))
        leased = set(Attempt.objects.exclude(lease_until=None).values_list("message_id", flat=True))
        assert {key for keys in self.ids_of_key.values() for key in keys} == {message.id for message in messages}
        for message in messages:
            self._check_truth(answers.of_message(message, paused=self.paused), message.id)
            assert message.state != State.QUEUED or message.due_at
            assert message.state != State.SENDING or message.id in leased
            assert message.halt != Halt.INTERNAL_ERROR
            assert not (message.sensitive and message.state in NOT_SENT and message.text), "a secret was kept"
        self._check_counts(messages)

    def teardown(self):
        """Once all is well again, everything ends in a final state or with a person."""
        if sys.exception() or not hasattr(self, "world"):
            return
        self.switch(paused=False)
        while self.claimed or self.made:
            self.make_a_claimed_call(0, self.chance.choice(list(BEHAVIOURS)), save=True)
            self.save_a_late_answer(0, times=1)
            self.promises_hold()
        # Texts to one handset leave one in a turn.
        for turn in range(30):
            self.work(
                after=self.chance.choice([5, 1000]) if turn < 2 else 1000,
                behaviours=["accept"],
                reach="saved",
                reachable=True,
            )
            if not Message.objects.exclude(due_at=None).exists():
                break
        self.promises_hold()
        assert not Message.objects.exclude(due_at=None).exists()
        assert not Message.objects.filter(state__in=[State.QUEUED, State.SENDING]).exists()


@pytest.mark.timeout(0 if "STATE_MACHINE_EXAMPLES" in os.environ else 240)
def test_any_order_of_moves_keeps_the_promises(db, configure, settings, monkeypatch):
    monkeypatch.setattr("django.utils.timezone.datetime", FrozenTime)
    monkeypatch.setattr(registry, "SMS_ADAPTERS", adapters("first", "second"))
    monkeypatch.setattr(registry, "PUSH_ADAPTERS", adapters("apns", "fcm"))
    settings.SMSGUARD_MAX_ATTEMPTS = 3
    configure(MODEL_PROVIDERS="on")
    limits = search(
        max_examples=int(os.environ.get("STATE_MACHINE_EXAMPLES", 40)),
        stateful_step_count=25,
        derandomize=True,
        # Shrinking a failure takes many minutes, so it is left to the longer search.
        phases=list(Phase) if "STATE_MACHINE_EXAMPLES" in os.environ else [Phase.generate],
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Ledger, settings=limits)
