"""What an agent is told about a message, a run or a device."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from rest_framework.fields import (
    BooleanField,
    CharField,
    ChoiceField,
    DictField,
    IntegerField,
    ListField,
    UUIDField,
    empty,
)

from api import hints
from api.fields import MomentField, MoneyField
from api.shapes import AnswerSerializer, Json
from ledger.models import Attempt, Message
from ledger.models.devices import Platform
from ledger.sending.admit import Decision
from ledger.states import Channel, Hold, State
from ledger.values import segments

STATUSES = ["sent", "already_sent", "queued", "held", "budget_exhausted", "unknown", "failed", "rejected"]
_STATUS_OF_STATE: dict[str, str] = {
    State.HELD: "held",
    State.QUEUED: "queued",
    State.SENDING: "queued",
    State.ACCEPTED: "sent",
    State.DELIVERED: "sent",
    State.UNKNOWN: "unknown",
    State.DEAD: "failed",
    State.UNDELIVERED: "failed",
    State.REJECTED: "rejected",
    State.DENIED: "rejected",
    State.EXPIRED: "rejected",
    State.CANCELLED: "rejected",
}


def status_of(decision: Decision) -> str:
    message = decision.message
    status = _STATUS_OF_STATE[message.state]
    if status == "held" and message.code == Hold.BUDGET:
        return "budget_exhausted"
    return "already_sent" if status == "sent" and decision.repeat else status


@dataclass
class Lookup(Decision):
    """A message that was read or cancelled, with what only those answers show."""

    attempts: Sequence[Attempt] = ()
    # Why a cancellation failed, if one did.
    obstacle: str = ""


class BudgetSerializer(AnswerSerializer):
    limit = IntegerField(help_text="Messages that the run may send.")
    used = IntegerField(help_text="Slots that it has spent.")


class MessageSerializer(AnswerSerializer):
    """What has become of a message."""

    status = ChoiceField(STATUSES, help_text="What to tell the agent.")
    id = UUIDField(allow_null=True, help_text="smsguard's id. Null for a call that was only counted.")
    state = ChoiceField(State.values, source="message.state", help_text="The message's state in the ledger.")
    repeat = BooleanField(help_text="An earlier call had already claimed this key.")
    text_differs = BooleanField(help_text="This call's wording differs from the message's, and is not sent.")
    channel = ChoiceField(Channel.values, source="message.channel")
    run_id = CharField(source="run.name")
    step_id = CharField(source="message.step_id", allow_null=True)
    purpose = CharField(source="message.purpose", help_text="As it was first spelt.")
    to = CharField(required=False, allow_null=True, help_text="SMS: the recipient in E.164. Null once erased.")
    user_id = CharField(required=False, allow_null=True, help_text="Push: the recipient. Null once erased.")
    title = CharField(required=False, allow_null=True, help_text="Push only.")
    text = CharField(allow_null=True, help_text="Null if sensitive or redacted, or until a template has rendered.")
    encoding = CharField(required=False, allow_null=True, help_text="SMS: `GSM-7` or `UCS-2`.")
    segments = IntegerField(required=False, help_text="SMS: billed parts.")
    message_id = CharField(source="message.provider_message_id", allow_null=True, help_text="The provider's id.")
    request_id = CharField(source="message.request_id", allow_null=True, help_text="The provider's id for the call.")
    cost_usd = MoneyField(allow_null=True, help_text="Null if not yet priced, or priced in another currency.")
    budget = BudgetSerializer(source="run")
    sandbox = BooleanField(source="message.sandbox", help_text="True for a test agent, which reaches no real device.")
    created_at = MomentField(source="message.created_at")
    reason = ChoiceField(Hold.values, required=False, help_text="Why it waits for a person.")
    code = CharField(source="message.code", required=False, help_text="Why it has not gone out or arrived.")
    detail = CharField(required=False, help_text="`code` in words.")
    due_at = MomentField(required=False, help_text="When a queued message is next tried.")
    resent_as = UUIDField(source="message.successor_id", required=False, help_text="What a person sent in its place.")
    hint = CharField(help_text="A few sentences that tell a model what happened and what to do next.")

    def get_status(self, decision: Decision) -> str:
        return status_of(decision)

    def get_id(self, decision: Decision) -> UUID | None:
        return decision.message.id if decision.stored else None

    def get_to(self, decision: Decision) -> Any:
        return decision.message.recipient if decision.message.channel == "sms" else empty

    def get_user_id(self, decision: Decision) -> Any:
        return decision.message.recipient if decision.message.channel == "push" else empty

    def get_title(self, decision: Decision) -> Any:
        message = decision.message
        if message.channel != "push":
            return empty
        return None if message.sensitive else message.title

    def get_text(self, decision: Decision) -> str | None:
        return None if decision.message.sensitive else decision.message.text

    def get_encoding(self, decision: Decision) -> Any:
        return decision.message.encoding if decision.message.channel == "sms" else empty

    def get_segments(self, decision: Decision) -> int | None:
        return decision.message.segments if decision.message.channel == "sms" else None

    def get_cost_usd(self, decision: Decision) -> int | None:
        return decision.message.cost_micros if decision.message.currency == "USD" else None

    def get_reason(self, decision: Decision) -> str | None:
        return decision.message.code if decision.message.state == "held" else None

    def get_detail(self, decision: Decision) -> str | None:
        return decision.message.detail if decision.message.code else None

    def get_due_at(self, decision: Decision) -> datetime | None:
        return decision.message.due_at if decision.message.state == "queued" else None

    def get_hint(self, decision: Decision) -> str:
        return hints.hint(decision)


def of_message(message: Message, *, paused: bool) -> Json:
    return MessageSerializer.of(Lookup(message, message.run, paused))


class DryRunSerializer(MessageSerializer):
    """What a real call would hear now."""

    status = ChoiceField(["dry_run"])
    would = ChoiceField(["send", *STATUSES], help_text="`send`, or the status that a real call would get.")
    non_gsm_characters = ListField(child=CharField(), required=False, help_text="SMS: those that force UCS-2.")
    budget = BudgetSerializer()

    def get_status(self, decision: Decision) -> str:
        return "dry_run"

    def get_id(self, decision: Decision) -> UUID | None:
        return decision.message.id if decision.repeat else None

    def get_would(self, decision: Decision) -> str:
        return "send" if not decision.repeat and decision.message.state == State.QUEUED else status_of(decision)

    def get_budget(self, decision: Decision) -> Any:
        run = decision.run
        return type(run)(limit=run.limit, used=run.used - (self.get_would(decision) == "send"))

    def get_non_gsm_characters(self, decision: Decision) -> list[str] | None:
        message = decision.message
        return segments.non_gsm_characters(self.get_text(decision) or "") if message.channel == Channel.SMS else None

    def get_hint(self, decision: Decision) -> str:
        return hints.dry_run(decision, self.get_would(decision))


class AttemptSerializer(AnswerSerializer):
    """One call to a provider."""

    number = IntegerField()
    channel = ChoiceField(Channel.values)
    provider = CharField()
    device_id = CharField(source="device_name", allow_null=True, help_text="Push only.")
    outcome = ChoiceField(Attempt.Outcome.values)
    error_code = CharField(allow_null=True)
    message_id = CharField(source="provider_message_id", allow_null=True)
    request_id = CharField(allow_null=True)
    idempotent_replay = BooleanField(help_text="The provider said that it had seen this message before.")
    provider_state = CharField(allow_null=True, help_text="In the provider's own words.")
    latency_ms = IntegerField(allow_null=True)
    segments = IntegerField(allow_null=True)
    cost = MoneyField(source="cost_micros", allow_null=True, help_text="Null means not yet priced, never free.")
    currency = CharField(allow_null=True)
    started_at = MomentField()


class MessageDetailSerializer(MessageSerializer):
    """What has become of a message, with every call to a provider."""

    attempts = AttemptSerializer(many=True)


class CancellationSerializer(MessageDetailSerializer):
    """A message after an attempt to stop it."""

    cancelled = BooleanField(help_text="True if it did not go out, and now never will.")

    def get_cancelled(self, lookup: Lookup) -> bool:
        return not lookup.obstacle

    def get_hint(self, decision: Decision) -> str:
        obstacle = decision.obstacle if isinstance(decision, Lookup) else ""
        return f"It was not cancelled. {obstacle} {hints.hint(decision)}" if obstacle else hints.hint(decision)


class MessagePageSerializer(AnswerSerializer):
    """Messages, newest first."""

    results = MessageSerializer(many=True)
    next_cursor = UUIDField(allow_null=True, help_text="Null on the last page.")


class RunSerializer(AnswerSerializer):
    """A run's budget, messages and cost."""

    run_id = CharField(source="run.name")
    budget = BudgetSerializer(source="run")
    states = DictField(child=IntegerField(), help_text="How many of its messages are in each state.")
    cost_usd = MoneyField(help_text="The sum of the prices known in US dollars.")
    unpriced = IntegerField(help_text="Texts that went out and are not in `cost_usd`.")
    calls_only_counted = IntegerField(source="run.overflow", help_text="Calls past the bounds on runaway agents.")
    created_at = MomentField(source="run.created_at")


class DeviceSerializer(AnswerSerializer):
    """A device that can be notified."""

    user_id = CharField()
    device_id = CharField()
    platform = ChoiceField(Platform.values)
    token_end = CharField(help_text="The token's last few characters.")
    time_zone = CharField(allow_null=True)
    registered_at = MomentField()


class DeviceListSerializer(AnswerSerializer):
    """A user's live devices, newest first."""

    results = DeviceSerializer(many=True)


class ErrorSerializer(AnswerSerializer):
    """A call that failed."""

    status = ChoiceField(["error"])
    code = CharField(help_text="For programs.")
    detail = CharField(help_text="The cause and the fix, for a person or a model.")
    field = CharField(allow_null=True, help_text="The field at fault.")
