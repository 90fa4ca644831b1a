"""Providers that live in the test's process and keep their own account of what went out."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import timedelta

from django.utils import timezone

from ledger.providers.base import Answer, Outcome, Provider, ProviderError, TokenVerdict

# Each is whether the message goes out, and what smsguard is told.
BEHAVIOURS = {
    "accept": (True, Answer(Outcome.ACCEPTED)),
    "accept_then_fail": (True, Answer(Outcome.UNKNOWN, "http_500")),
    "refuse_for_now": (False, Answer(Outcome.RETRY, "busy")),
    "time_out": (False, Answer(Outcome.UNKNOWN, "timeout")),
    "not_enabled": (False, Answer(Outcome.FIXABLE, "sender")),
    "refuse_with_a_wait": (False, Answer(Outcome.RETRY, "slow_down", retry_after=30, isolated=True)),
    "refuse_under_this_key": (False, Answer(Outcome.RETRY, "vendor_down", pinned=True)),
    "no_credit": (False, Answer(Outcome.CONFIG, "credit")),
    "reject": (False, Answer(Outcome.PERMANENT, "bad_number")),
    "recipient_is_gone": (False, Answer(Outcome.PERMANENT, "gone", opted_out=True)),
}


@dataclass
class World:
    behaviour: str = "accept"
    reachable: bool = True

    def __post_init__(self):
        # By message id and address: the provider and the time of each acceptance.
        self.accepted = defaultdict(list)

    def went_out(self, message_id):
        return any(times for (key, _), times in self.accepted.items() if key == message_id)


def provider_id(outbound):
    return f"{outbound.message_id}{outbound.to}"


class ModelProvider(Provider):
    required_settings = ("MODEL_PROVIDERS",)
    world = None

    @classmethod
    def configure(cls, context):
        return cls()

    def ping(self):
        if not self.world.reachable:
            raise ProviderError("It is down.")

    def send(self, outbound):
        goes_out, answer = BEHAVIOURS[self.world.behaviour]
        earlier = self.world.accepted[outbound.message_id, outbound.to]
        remembered_since = timezone.now() - timedelta(seconds=self.replay_window)
        replayed = any(name == self.name and at > remembered_since for name, at in earlier)
        if goes_out and not replayed:
            earlier.append((self.name, timezone.now()))
        if answer.outcome == Outcome.ACCEPTED:
            return replace(answer, message_ids=(provider_id(outbound),), idempotent_replay=replayed)
        if answer.opted_out and self.name in ("apns", "fcm"):
            return replace(answer, opted_out=False, token=TokenVerdict.DEAD)
        return answer


def adapters(*names):
    return tuple(type(name, (ModelProvider,), {"name": name, "label": name}) for name in names)
