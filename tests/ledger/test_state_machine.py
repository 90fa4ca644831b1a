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
from ledger.actions import agents, approve, cancel, pause, review
from ledger.core import breakers
from ledger.core.book import open_book
from ledger.errors import Invalid, NotPossible
from ledger.models import Agent, Attempt, Message, OptOut, Run, Tally, Template
from ledger.providers import registry
from ledger.providers.base import Outcome
from ledger.providers.reads import Delivery, Receipt
from ledger.receipts.apply import apply_receipt, attempt_in
from ledger.recipients import devices, opt_outs
from ledger.sending import calls, drain, lanes, sweeps
from ledger.sending.admit import admit
from ledger.sending.drafts import Request
from ledger.sending.settle import settle
from ledger.states import NOT_SENT, WENT_OUT, Channel, Halt, Hold, State
from tests.ledger.model_providers import BEHAVIOURS, ModelProvider, World, adapters, provider_id

BUDGET, RECIPIENT_LIMIT, KEY_WINDOW = 4, 3, 300
RUNS, PURPOSES = ["run-1", "run-2"], ["notify", "remind", "thank"]
NUMBERS = ["+14155550142", "+14155550143"]
USER = "user-1"
PLATFORMS = {"phone": "apns", "tablet": "fcm", "watch": "apns"}
BY = "a person"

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


class Ledger(RuleBasedStateMachine):
    @initialize(key_replay=st.booleans(), approval=st.sampled_from([False, False, False, True]), seed=st.integers())
    def begin(self, key_replay, approval, seed):
        empty_the_ledger()
        FrozenTime.moment = datetime(2030, 1, 1, 23, tzinfo=UTC)
        self.world = ModelProvider.world = World()
        registry.get("first").replay_window = KEY_WINDOW * key_replay
        self.agent, _ = agents.add("agent", run_budget=BUDGET, by=BY)
        Agent.objects.update(recipient_limit=RECIPIENT_LIMIT)
        self.key_id = self.agent.keys.get().id
        Template.objects.create(name="note", text="{")
        for name in PLATFORMS:
            self.set_device(name, live=True)
        self.paused, self.opted_out = False, set()
        self.claimed, self.made, self.texts_taken, self.pinned = [], [], [], {}
        self.id_of_key, self.text_of, self.admitted, self.raised = {}, {}, {}, Counter()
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
        with open_book(self.agent.id) as book:
            decisions = admit([(book, request) for request in together])
        for request, decision in zip(together, decisions, strict=True):
            self._note_decision(request, decision)
        self._take([call for decision in decisions for call in decision.calls], behaviours, reach)

    @rule(position=position, behaviours=behaviour_lists, reach=reach)
    def repeat_in_other_words(self, position, behaviours, reach):
        for run_id, purpose, recipient in list(self.id_of_key)[position:][:1]:
            again = {"run_id": run_id, "purpose": purpose, "recipient": recipient, "text": "Again"}
            self.send([again], behaviours, reach)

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
            self._take(list(drain.claim(lane, 100)), behaviours, reach)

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
            with open_book(self.agent.id) as book:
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

    @rule(position=position, mend=st.booleans(), renew=st.booleans(), with_the_rest=st.booleans())
    def replay(self, position, mend, renew, with_the_rest):
        Template.objects.update(text="From a template" if mend else "{")
        for dead in self._choose(position, State.DEAD):
            page = Message.objects.values_list("id", flat=True) if with_the_rest else [dead.id]
            for change in review.replay(page, by=BY, renew_expiry=renew):
                if change.done and change.message.state != State.HELD:
                    self._spend(change.message)

    @rule(position=position, text=st.sampled_from([None, "Corrected"]))
    def resend(self, position, text):
        for original in self._choose(position, State.UNKNOWN, State.DEAD, State.ACCEPTED):
            with suppress(NotPossible, Invalid):
                copy = review.resend(original, by=BY, text=text)
                self.stopped.add(original.id)
                self.text_of[copy.id] = text or original.text
                if copy.state != State.HELD:
                    self.raised[copy.run_id] += 1
                    self._spend(copy)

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
        pause.set_paused(self.agent, paused=paused, by=BY)
        self.paused = paused

    # The promises

    @invariant()
    def promises_hold(self):
        messages = list(Message.objects.select_related("run"))
        leased = set(Attempt.objects.exclude(lease_until=None).values_list("message_id", flat=True))
        assert {*self.id_of_key.values()} <= {message.id for message in messages}
        for message in messages:
            self._check_truth(answers.of_message(message, paused=self.paused), message.id)
            assert message.state != State.QUEUED or message.due_at
            assert message.state != State.SENDING or message.id in leased
            assert message.halt != Halt.INTERNAL_ERROR
        self._check_counts(messages)

    def _check_truth(self, answer, key):
        if answer["status"] == "sent" or answer["state"] == State.UNDELIVERED:
            assert self.world.went_out(key) or key in self.marked_sent, answer
            return
        assert key not in self.known_sent, answer
        if answer["state"] in (State.UNKNOWN, State.SENDING):
            assert self.in_doubt[key], answer
        elif key not in self.marked_not_sent:
            assert not self.world.went_out(key), answer
            assert not self.in_doubt[key], answer

    def _check_counts(self, messages):
        held = Counter(message.run_id for message in messages if message.state == State.HELD)
        for run in Run.objects.all():
            assert (run.limit, run.used, run.held) == (BUDGET + self.raised[run.id], self._used(run.id), held[run.id])
        assert Tally.objects.get().held == held.total()

    def teardown(self):
        """Once all is well again, everything ends in a final state or with a person."""
        if sys.exception() or not hasattr(self, "world"):
            return
        self.switch(paused=False)
        while self.claimed or self.made:
            self.make_a_claimed_call(0, self.chance.choice(list(BEHAVIOURS)), save=True)
            self.save_a_late_answer(0, times=1)
            self.promises_hold()
        for turn in range(12):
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

    # The model's bookkeeping

    def _request(self, *, recipient, text, **fields):
        channel = Channel.PUSH if recipient == USER else Channel.SMS
        template = "" if text else "note"
        return Request(key_id=self.key_id, channel=channel, recipient=recipient, text=text, template=template, **fields)

    def _note_decision(self, request, decision):
        key, message = (request.run_id, request.purpose, request.recipient), decision.message
        assert decision.repeat == (key in self.id_of_key)
        assert self.id_of_key.setdefault(key, message.id) == message.id
        if decision.repeat:
            assert not decision.calls
            return
        self.text_of[message.id] = request.text or "From a template"
        if message.state in (State.QUEUED, State.SENDING):
            self._spend(message)

    def _spend(self, message, lifted=()):
        if message.id not in self.admitted and self._used(message.run_id) == BUDGET + self.raised[message.run_id]:
            assert Hold.BUDGET in lifted, "over budget without a person's say"
            self.raised[message.run_id] += 1
        an_hour_ago = timezone.now() - timedelta(hours=1)
        others = [m for m in self.admitted.values() if m.id != message.id and m.recipient == message.recipient]
        recent = sum(other.admitted_at > an_hour_ago for other in others)
        assert recent < RECIPIENT_LIMIT or Hold.RECIPIENT_LIMIT in lifted, "over the recipient's limit"
        self.admitted[message.id] = message

    def _used(self, run_id):
        return sum(message.run_id == run_id for message in self.admitted.values())

    def _choose(self, position, *states):
        """One message in those states if there is any; otherwise another, for which the move must be harmless."""
        messages = list(Message.objects.order_by("created_at", "run__name", "purpose", "recipient"))
        fitting = [message for message in messages if message.state in states] or messages
        return [fitting[position % len(fitting)]]

    def _take(self, new_calls, behaviours, reach):
        for call in new_calls:
            self._check_permitted(call.outbound)
            assert self.pinned.get((call.outbound.message_id, call.outbound.to), call.provider) is call.provider
            self.in_doubt[call.outbound.message_id].add(call.outbound.attempt_id)
        for index, call in enumerate(new_calls):
            if reach == "claimed":
                self.claimed.append(call)
            else:
                self._make(call, behaviours[index % len(behaviours)], save=reach == "saved")

    def _check_permitted(self, outbound):
        assert not self.paused
        assert outbound.message_id in self.admitted
        assert outbound.message_id not in self.stopped
        assert outbound.to not in self.opted_out
        assert outbound.text == self.text_of[outbound.message_id]
        assert outbound.expires_at > timezone.now() - timedelta(seconds=0.1)

    def _make(self, call, behaviour, save):
        self.world.behaviour = behaviour
        result, key = calls.perform(call), call.outbound.message_id
        assert not result.answer or result.answer.code != "internal_error"
        assert not result.answer or timezone.now() < call.lease_until, "a call without a lease"
        # Only a person who marked a call as not sent, and then replayed the message, has ordered a second.
        ordered_again = key in self.marked_not_sent and Message.objects.get(id=key).round > 0
        assert len(self.world.accepted[key, call.outbound.to]) <= 1 or ordered_again, "a duplicate"
        if result.answer and BEHAVIOURS[behaviour][0] and call.outbound.to in NUMBERS:
            self.texts_taken.append(call.outbound)
        self._save(result) if save else self.made.append(result)

    def _save(self, result):
        outbound, answer = result.call.outbound, result.answer
        first_time = outbound.attempt_id in self.in_doubt[outbound.message_id]
        with open_book(self.agent.id) as book:
            [message] = settle([(book, result)])
        if answer and answer.outcome == Outcome.ACCEPTED:
            assert message.state in WENT_OUT
            self.known_sent.add(message.id)
        if not answer or answer.outcome != Outcome.UNKNOWN:
            self.in_doubt[message.id].discard(outbound.attempt_id)
        if answer and answer.pinned:
            self.pinned.setdefault((message.id, outbound.to), result.call.provider)
        if answer and answer.opted_out and first_time:
            self.opted_out.add(outbound.to)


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
