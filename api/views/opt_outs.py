from django.conf import settings
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from api import bodies
from api.fields import TextField
from api.shapes import AnswerSerializer, RequestSerializer
from api.views.base import AgentView
from ledger.core.changes import LONGEST_NOTE
from ledger.models import OptOut
from ledger.recipients import opt_outs
from ledger.values import phones


class NewOptOutSerializer(RequestSerializer):
    to = TextField(help_text="The person's phone number, in any spelling.")
    note = TextField(required=False, max_length=LONGEST_NOTE, help_text="How they asked. Staff see it on their page.")

    def validate_to(self, typed: str) -> str:
        try:
            return phones.identify(typed, settings.SMSGUARD_DEFAULT_REGION)
        except phones.BadNumber as error:
            raise serializers.ValidationError(str(error)) from None


class OptOutSerializer(AnswerSerializer):
    to = serializers.CharField(help_text="The number, in E.164 form.")
    opted_out = serializers.BooleanField(help_text="Always true.")


@extend_schema(tags=["Opt-outs"])
class OptOutList(AgentView):
    @extend_schema("recordOptOut", request=NewOptOutSerializer, responses=dict.fromkeys((200, 201), OptOutSerializer))
    def post(self, request: Request) -> HttpResponse:
        """Record an opt-out

        No agent can text the number afterwards, and whatever waits for it is stopped. The answer is 201 if the number
        had not opted out before. No key can lift an opt-out. A test key's opt-out binds only test agents.
        """
        asked, agent = self.read_body(NewOptOutSerializer), self.key.agent
        added = opt_outs.add(
            [asked["to"]],
            source=OptOut.Source.AGENT,
            by=f"(agent {agent.name})",
            note=asked.get("note", ""),
            sandbox=agent.sandbox,
        )
        return bodies.respond(OptOutSerializer.of(to=asked["to"], opted_out=True), 201 if added else 200)
