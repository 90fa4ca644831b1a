"""What an agent is told about a message, a run or a device."""

from datetime import datetime
from typing import Any, NamedTuple, cast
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

from api import hints, standing
from api.fields import MomentField, MoneyField
from api.shapes import AnswerSerializer, Json
from api.standing import Lookup, Standing
from ledger.models import Attempt, Message, Run
from ledger.models.devices import Platform
from ledger.sending.decision import Decision
from ledger.states import IN_LINE, NOT_SENT, Channel, Hold, State, Succession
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


class BudgetSerializer(AnswerSerializer):
    limit = IntegerField(help_text="Messages that the run may send.")
    used = IntegerField(help_text="Slots that it has spent.")


class Budget(NamedTuple):
    limit: int
    used: int


class MessageSerializer(AnswerSerializer):
    """What has become of a message."""

    status = ChoiceField(STATUSES, help_text="What to tell the agent.")
    id = UUIDField(allow_null=True, help_text="smsguard's id. Null for a call that was only counted.")
    state = ChoiceField(State.values, source="message.state", help_text="The message's state in the ledger.")
    repeat = BooleanField(source="decision.repeat", help_text="An earlier call had already claimed this key.")
    text_differs = BooleanField(source="decision.text_differs", help_text="This call's other words are not sent.")
    channel = ChoiceField(Channel.values, source="message.channel")
    run_id = CharField(source="decision.run.name")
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
    budget = BudgetSerializer()
    sandbox = BooleanField(source="message.sandbox", help_text="True for a test agent, which reaches no real device.")
    sensitive = BooleanField(source="message.sensitive", help_text="Its words show in no answer.")
    metadata = DictField(child=CharField(), source="message.metadata", allow_null=True, help_text="As it was given.")
    created_at = MomentField(source="message.created_at")
    expires_at = MomentField(source="message.expires_at", help_text="After this it is not sent.")
    decided_by = CharField(source="message.decided_by", allow_null=True, help_text="Who approved, edited or denied it.")
    reason = ChoiceField(Hold.values, required=False, help_text="Why it waits for a person.")
    code = CharField(source="message.code", required=False, help_text="Why it has not gone out or arrived.")
    detail = CharField(required=False, help_text="`code` in words.")
    next_step = CharField(required=False, help_text="What can be done about a provider's error.")
    send_at = MomentField(source="message.send_at", required=False, help_text="The time that was booked.")
    due_at = MomentField(required=False, help_text="When a queued message is next tried.")
    in_reply_to = UUIDField(source="message.in_reply_to", required=False, help_text="The reply that it answers.")
    in_place_of = UUIDField(source="message.predecessor_id", required=False, help_text="The message before it.")
    succession = ChoiceField(Succession.values, source="message.succession", required=False, help_text="Why.")
    followed_by = UUIDField(source="message.successor_id", required=False, help_text="The message after it.")
    resent_as = UUIDField(required=False, help_text="`followed_by`, where an operator resent it.")
    not_replaced = BooleanField(required=False, help_text="`replaces` came too late, and nothing new was made.")
    hint = CharField(help_text="A few sentences that tell a model what happened and what to do next.")

    def to_representation(self, instance: Decision) -> Json:
        return super().to_representation(standing.of(instance))

    def get_status(self, at: Standing) -> str:
        status = _STATUS_OF_STATE[at.message.state]
        if status == "held" and at.message.code == Hold.BUDGET:
            return "budget_exhausted"
        return "already_sent" if status == "sent" and at.decision.repeat else status

    def get_id(self, at: Standing) -> UUID | None:
        return at.message.id if at.decision.stored else None

    def get_to(self, at: Standing) -> Any:
        return at.message.recipient if at.message.channel == "sms" else empty

    def get_user_id(self, at: Standing) -> Any:
        return at.message.recipient if at.message.channel == "push" else empty

    def get_title(self, at: Standing) -> Any:
        if at.message.channel != "push":
            return empty
        return None if at.message.sensitive else at.message.title

    def get_text(self, at: Standing) -> str | None:
        return None if at.message.sensitive else at.message.text

    def get_encoding(self, at: Standing) -> Any:
        return at.message.encoding if at.message.channel == "sms" else empty

    def get_segments(self, at: Standing) -> int | None:
        return at.message.segments if at.message.channel == "sms" else None

    def get_cost_usd(self, at: Standing) -> int | None:
        return at.message.cost_micros if at.message.currency == "USD" else None

    def get_budget(self, at: Standing) -> Budget:
        return Budget(at.decision.budget_limit, at.decision.budget_used)

    def get_reason(self, at: Standing) -> str | None:
        return at.message.code if at.message.state == "held" else None

    def get_due_at(self, at: Standing) -> datetime | None:
        # A text that is in line leaves when the one before it has, whatever its own time says.
        return at.message.due_at if at.message.state == "queued" and at.message.code != IN_LINE else None

    def get_not_replaced(self, at: Standing) -> bool | None:
        return at.decision.not_replaced or None

    def get_resent_as(self, at: Standing) -> UUID | None:
        return at.message.successor_id if at.followed_as == "resend" else None

    def get_hint(self, at: Standing) -> str:
        return hints.hint(at)


def of_message(message: Message, *, paused: bool) -> Json:
    return MessageSerializer.of(Lookup(message, message.run, paused))


class DryRunSerializer(MessageSerializer):
    """What a real call would hear now."""

    status = ChoiceField(["dry_run"])
    would = ChoiceField(["send", *STATUSES], help_text="`send`, or the status that a real call would get.")
    non_gsm_characters = ListField(child=CharField(), required=False, help_text="SMS: those that force UCS-2.")

    def get_status(self, at: Standing) -> str:
        return "dry_run"

    def get_id(self, at: Standing) -> UUID | None:
        return at.message.id if at.decision.repeat else None

    def get_would(self, at: Standing) -> str:
        return "send" if not at.decision.repeat and at.message.state == State.QUEUED else super().get_status(at)

    def get_budget(self, at: Standing) -> Budget:
        # The decision's own figures count the slot that the rehearsal spent.
        stored = Run.objects.filter(id=at.decision.run.id).values_list("limit", "used").first()
        return Budget(*stored) if stored else Budget(at.decision.budget_limit, 0)

    def get_non_gsm_characters(self, at: Standing) -> list[str] | None:
        shown = at.message.channel == Channel.SMS and not at.message.sensitive
        return segments.non_gsm_characters(at.message.text) if shown else None

    def get_hint(self, at: Standing) -> str:
        return hints.dry_run(at, self.get_would(at))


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

    attempts = AttemptSerializer(many=True, source="decision.attempts")


class CancellationSerializer(MessageDetailSerializer):
    """A message after an attempt to stop it."""

    cancelled = BooleanField(help_text="True if it did not go out, and now never will.")

    def get_cancelled(self, at: Standing) -> bool:
        return at.message.state in NOT_SENT

    def get_hint(self, at: Standing) -> str:
        obstacle = cast(Lookup, at.decision).obstacle
        return f"It was not cancelled. {obstacle} {hints.hint(at)}" if obstacle else hints.hint(at)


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


class RunCancellationSerializer(RunSerializer):
    """A run after an attempt to stop all that it had waiting."""

    cancelled = ListField(child=UUIDField(), help_text="The messages that this call stopped.")
    too_late = ListField(child=UUIDField(), help_text="Those that it tried to stop, and that may have gone out.")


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
