"""What each request may hold."""

from typing import Any, ClassVar

from rest_framework import serializers

from api import unfilled
from api.fields import (
    IdField,
    MetadataField,
    PhoneField,
    SecondsField,
    TextField,
    TimeField,
    TimeZoneField,
    VariablesField,
)
from api.shapes import RequestSerializer
from ledger import ids
from ledger.core import content
from ledger.errors import Invalid
from ledger.feed.waiting import LONGEST_WAIT
from ledger.models.devices import Platform
from ledger.sending.drafts import Request
from ledger.sending.schedule import RECIPIENTS_ZONE
from ledger.states import Channel, State

LONGEST_EXPIRY = 30 * 24 * 3600
LARGEST_PAGE = 200
LONGEST_REASON = 300


class HostIdsSerializer(RequestSerializer):
    """The fields of the key that the host sets."""

    run_id = IdField(
        validators=[unfilled.check_run_or_step],
        help_text="The host's id for this piece of work, such as a ticket. Never from the model.",
    )
    step_id = IdField(
        required=False,
        validators=[unfilled.check_run_or_step],
        help_text="From the host, where one run should send twice for one purpose.",
    )
    purpose = IdField(validators=[unfilled.check_name], help_text="Why it is sent, from the host or a closed list.")


class LaterOrAgainSerializer(RequestSerializer):
    """The fields of a send that a model may fill in, beside its recipient and words."""

    why_again = TextField(
        required=False,
        max_length=LONGEST_REASON,
        help_text="Why other words should follow a message that this key already has. A person reviews them.",
    )
    send_at = TimeField(required=False, help_text="RFC 3339, up to 35 days ahead; or a local time, with `time_zone`.")
    time_zone = TimeZoneField(
        RECIPIENTS_ZONE, required=False, help_text="Where `send_at` is local: IANA, or `recipient`."
    )

    def validate_why_again(self, reason: str) -> str:
        return reason.strip()


class SendSerializer(HostIdsSerializer, LaterOrAgainSerializer):
    channel: ClassVar[Channel]
    recipient_field: ClassVar[str]

    text = TextField(required=False, help_text="Sent exactly as given. Give this or `template`.")
    template = IdField(required=False, help_text="The name of a template that an operator has saved.")
    variables = VariablesField(required=False, help_text="The template's variables, as strings or numbers.")
    expires_in = SecondsField(
        required=False,
        min_value=0.001,
        max_value=LONGEST_EXPIRY,
        help_text="Seconds after which it is not sent.",
    )
    wait = serializers.BooleanField(
        required=False, help_text="False answers `queued` without waiting for the provider."
    )
    dry_run = serializers.BooleanField(required=False, help_text="True says what would happen, and claims nothing.")
    metadata = MetadataField(required=False, help_text="Your own strings, which come back in answers and events.")
    replaces = serializers.UUIDField(required=False, help_text="The `id` of a waiting message that this one replaces.")
    sensitive = serializers.BooleanField(required=False, help_text="True hides its words, and soon forgets them.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not ids.fold_purpose(attrs["purpose"]):
            raise Invalid("purpose", "purpose needs a word, such as escalation.")
        if attrs.get("template"):
            if attrs.get("text") or attrs.get("title"):
                raise Invalid("template", "Give either a template or the words themselves, not both.")
        elif "text" not in attrs:
            raise Invalid("text", "text is required, unless a template is named.")
        elif attrs.get("variables"):
            raise Invalid("variables", "variables need a template; text is sent exactly as given.")
        else:
            content.check(self.channel, attrs.get("title", ""), attrs["text"])
        return attrs

    @classmethod
    def read_request(cls, data: Any, *, key_id: int, **context: Any) -> tuple[Request, bool]:
        """Return the ledger's request, and whether it is a dry run."""
        fields = cls.read(data, **context)
        dry_run, recipient = fields.pop("dry_run", False), fields.pop(cls.recipient_field)
        return Request(key_id=key_id, channel=cls.channel, recipient=recipient, **fields), dry_run


class SmsSerializer(SendSerializer):
    """A text of up to 1,600 characters. Give either `text` or `template`."""

    channel = Channel.SMS
    recipient_field = "to"

    to = PhoneField(help_text="A phone number with its country code, in any usual spelling.")
    sender = IdField(required=False, help_text="A sender name or number that the provider's account has.")
    in_reply_to = serializers.UUIDField(required=False, help_text="The `id` of the reply that it answers, once.")


class PushSerializer(SendSerializer):
    """A notification. Give either `text` or `template`."""

    channel = Channel.PUSH
    recipient_field = "user_id"

    user_id = IdField(validators=[unfilled.check_name], help_text="Every live device of this user gets it.")
    title = TextField(required=False)
    platform = serializers.ChoiceField(Platform.values, required=False, help_text="Only devices of this platform.")
    device_id = IdField(required=False, help_text="Only this device.")


class DeviceSerializer(RequestSerializer):
    """A device to notify, with the token that its platform issued."""

    user_id = IdField(validators=[unfilled.check_name])
    device_id = IdField(validators=[unfilled.check_name])
    platform = serializers.ChoiceField(Platform.values)
    token = TextField(max_length=1024)
    time_zone = TimeZoneField(required=False, help_text="An IANA name, for quiet hours.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        token = attrs["token"] = attrs["token"].strip()
        if not token or not token.isascii() or not token.isprintable() or " " in token:
            raise Invalid("token", "token must be the provider's token as it was issued: ASCII with no spaces.")
        if attrs["platform"] == Platform.APNS:
            # It is hexadecimal, and one device under two spellings would be notified twice.
            attrs["token"] = token.lower()
        return attrs


class DeviceQuerySerializer(RequestSerializer):
    user_id = IdField()


class DeviceRemovalSerializer(RequestSerializer):
    device_id = IdField()
    user_id = IdField(required=False, help_text="Needed only if several users have this device_id.")


class MessageQuerySerializer(RequestSerializer):
    run_id = IdField(required=False)
    to = TextField(required=False, max_length=200, help_text="A phone number in any spelling.")
    user_id = IdField(required=False)
    purpose = IdField(required=False, help_text="As it was first spelt, in any case.")
    channel = serializers.ChoiceField(Channel.values, required=False)
    state = serializers.ChoiceField(State.values, required=False)
    limit = serializers.IntegerField(required=False, min_value=1, max_value=LARGEST_PAGE, help_text="50 by default.")
    cursor = serializers.UUIDField(required=False, help_text="The `next_cursor` of the page before.")


class WaitSerializer(RequestSerializer):
    wait = SecondsField(
        required=False,
        min_value=0,
        max_value=LONGEST_WAIT,
        help_text="Seconds to wait while the message is held, queued or sending.",
    )
