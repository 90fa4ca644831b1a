"""The arguments of each tool, as hosts and models really send them."""

from typing import Any

from rest_framework import serializers

from api.fields import IdField, PhoneField, TextField
from api.serializers import LaterOrAgainSerializer, WaitSerializer
from api.shapes import Json, RequestSerializer
from ledger.core import content
from ledger.states import Channel

# Hosts add these to every call, so no model could take them out.
_ADDED_BY_HOSTS = {
    *("toolCallId", "tool", "sessionId", "action", "chatInput"),  # n8n
    "task_progress",  # Cline
    "wait_for_previous",  # Gemini CLI
    "security_context",  # CrewAI
}
# A model's own idea of the key.
_SET_BY_THE_HOST = {"run_id", "step_id"}
_IGNORED = _ADDED_BY_HOSTS | _SET_BY_THE_HOST
_NOTHING = {"", "null", "none", "nil", "undefined", "n/a"}


class ToolSerializer(RequestSerializer):
    """Refuses any other extra argument, since a model may have meant "do not send yet" by it."""

    def run_validation(self, data: Any = None) -> Any:
        meant = {
            name: value for name, value in data.items() if name not in _IGNORED and not self._is_filler(name, value)
        }
        return super().run_validation(meant)

    def _is_filler(self, name: str, value: Any) -> bool:
        """Models fill an optional argument with a word for nothing."""
        field = self.fields.get(name)
        return bool(field and not field.required and isinstance(value, str) and value.strip().lower() in _NOTHING)


class SendSerializer(ToolSerializer, LaterOrAgainSerializer):
    to = PhoneField()
    text = TextField()
    in_reply_to = serializers.UUIDField(required=False)

    def validate(self, attrs: Json) -> Json:
        content.check(Channel.SMS, "", attrs["text"])
        return attrs


class SendWithPurposeSerializer(SendSerializer):
    purpose = IdField()


class LookupSerializer(ToolSerializer, WaitSerializer):
    id = IdField()


class ListingSerializer(ToolSerializer):
    cursor = serializers.UUIDField(required=False)


class RepliesSerializer(ToolSerializer, WaitSerializer):
    id = IdField(required=False)
    after = IdField(required=False)
