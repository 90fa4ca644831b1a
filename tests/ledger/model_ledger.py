"""The state machine's own account of what the ledger was asked and allowed, and the checks against it."""

from collections import Counter
from datetime import timedelta

from django.utils import timezone

from ledger.core.book import open_book
from ledger.models import FeedEntry, Message, Run, Tally
from ledger.providers.base import Outcome
from ledger.recipients import possible_opt_outs
from ledger.sending import calls
from ledger.sending.drafts import Request
from ledger.sending.settle import settle
from ledger.states import NOT_SENT, WENT_OUT, Channel, Halt, Hold, State
from tests.ledger.model_providers import BEHAVIOURS

BUDGET, RECIPIENT_LIMIT, KEY_WINDOW = 4, 3, 300
RUNS, PURPOSES = ["run-1", "run-2"], ["notify", "remind", "thank"]
NUMBERS = ["+14155550142", "+14155550143"]
USER = "user-1"
PLATFORMS = {"phone": "apns", "tablet": "fcm", "watch": "apns"}
BY = "a person"


class Model:
    def _request(self, *, recipient, text, agent=0, booked_in=None, **fields):
        agent_id, channel = self.agents[agent].id, Channel.PUSH if recipient == USER else Channel.SMS
        fields |= {"key_id": self.key_ids[agent_id], "template": "" if text else "note"}
        send_at = booked_in and timezone.now() + timedelta(seconds=booked_in)
        return agent_id, Request(channel=channel, recipient=recipient, text=text, send_at=send_at, **fields)

    def _asked_for(self, message):
        agent = message.agent_id != self.agent.id
        return {"agent": agent, "run_id": message.run.name, "purpose": message.purpose, "recipient": message.recipient}

    def _note_decision(self, agent_id, request, decision):
        message = decision.message
        earlier = self.ids_of_key[agent_id, request.run_id, request.purpose, request.recipient]
        if decision.repeat:
            assert not decision.calls
            assert message.id in earlier or request.replaces
            return
        if not decision.stored:
            return
        if request.replaces:
            assert not self.in_doubt[request.replaces] or request.replaces in self.marked_not_sent
            if request.replaces not in earlier:
                rivals = Message.objects.filter(id__in=earlier).exclude(state__in=NOT_SENT)
                assert not rivals.exists(), "a replacement onto a key that has a text"
                self._free_replaced(run=message.run_id)
        elif earlier:
            assert not message.admitted_at, "a second text without a person's say"
        self._note_message(message, request.text or "From a template", freeing=request.replaces)
        if message.admitted_at:
            self._spend(message)

    def _note_message(self, message, text, freeing=None):
        self.ids_of_key[message.agent_id, message.run.name, message.purpose, message.recipient].append(message.id)
        self.text_of[message.id] = text
        if freeing:
            self.stopped.add(freeing)
            self.admitted.pop(freeing, None)

    def _free_replaced(self, **conditions):
        """A wording that another has stopped gives its slot back, once it is known not to have left."""
        for message in Message.objects.filter(halt=Halt.REPLACED, state__in=NOT_SENT, **conditions):
            self.admitted.pop(message.id, None)

    def _spend(self, message, lifted=()):
        if message.predecessor_id:
            self._free_replaced(run=message.run_id, purpose=message.purpose, recipient=message.recipient)
        if message.id not in self.admitted and self._used(message.run_id) == BUDGET + self.raised[message.run_id]:
            assert Hold.BUDGET in lifted, "over budget without a person's say"
            self.raised[message.run_id] += 1
        an_hour_ago, same = timezone.now() - timedelta(hours=1), (message.agent_id, message.recipient)
        others = [m for m in self.admitted.values() if m.id != message.id and (m.agent_id, m.recipient) == same]
        recent = [other.id for other in others if other.admitted_at > an_hour_ago and not other.send_at]
        counting = Message.objects.filter(id__in=recent).exclude(state=State.HELD).exclude(halt=Halt.REPLACED).count()
        assert counting < RECIPIENT_LIMIT or message.send_at or Hold.RECIPIENT_LIMIT in lifted, "over the hour's limit"
        if Hold.LOOK_ALIKE in lifted:
            self.twins_allowed.add(message.id)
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
        message = Message.objects.get(id=outbound.message_id)
        assert not message.send_at or message.send_at <= timezone.now()
        if message.channel == Channel.SMS and message.state == State.SENDING:
            self._check_the_person(message)

    def _check_the_person(self, message):
        assert not possible_opt_outs.of_number(message.recipient).exists()
        theirs = Message.objects.filter(recipient=message.recipient).exclude(id=message.id)
        queued = theirs.filter(agent=message.agent_id, state=State.QUEUED)
        assert not queued.filter(admitted_at__lt=message.admitted_at).exists(), "out of order"
        lately = theirs.filter(left_at__gt=timezone.now() - timedelta(minutes=9)).exclude(id__in=self.marked_not_sent)
        for twin in lately.exclude(state=State.UNDELIVERED):
            same = self.text_of[twin.id] == self.text_of[message.id]
            same &= twin.agent_id == message.agent_id or not (twin.sensitive or message.sensitive)
            assert not same or {twin.id, message.id} & self.twins_allowed, "the same text twice"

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
        with open_book(result.call.agent_id) as book:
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
        self._free_replaced()
        held = Counter(message.run_id for message in messages if message.state == State.HELD)
        for run in Run.objects.all():
            assert (run.limit, run.used, run.held) == (BUDGET + self.raised[run.id], self._used(run.id), held[run.id])
        for tally in Tally.objects.all():
            own = [message for message in messages if message.agent_id == tally.agent_id]
            assert tally.held == sum(message.state == State.HELD for message in own)
            for day, used in tally.days.items():
                assert used["spent"] == sum(m.charged_micros for m in own if str(m.charged_on) == day) >= 0
        moves = FeedEntry.objects.filter(type__startswith="message.").order_by("sequence")
        last_heard = dict(moves.values_list("message", "type"))
        assert last_heard == {m.id: f"message.{m.state}".replace("sending", "queued") for m in messages}
