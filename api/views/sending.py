from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema, inline_serializer
from rest_framework.fields import ListField
from rest_framework.request import Request

from api import bodies, capacity, errors
from api.answers import DryRunSerializer, ErrorSerializer, MessageSerializer
from api.authentication import SenderAuthentication
from api.serializers import PushSerializer, SendSerializer, SmsSerializer
from api.views.base import AgentView
from ledger.errors import Invalid, KeyRevoked, LedgerError
from ledger.sending import drafts, send
from ledger.sending.decision import Decision

LARGEST_BATCH = 100
LARGEST_BATCH_BODY = 1024 * 1024

_ANSWER = PolymorphicProxySerializer("SendAnswer", [MessageSerializer, DryRunSerializer], None)
_ITEMS = ListField(child=SmsSerializer(), min_length=1, max_length=LARGEST_BATCH)
_BATCH = inline_serializer("Batch", {"messages": _ITEMS})
_RESULTS = PolymorphicProxySerializer(
    component_name="BatchResult",
    serializers=[MessageSerializer, ErrorSerializer],
    resource_type_field_name=None,
    many=True,
)


class SendView(AgentView):
    authentication_classes = [SenderAuthentication]

    def send(self, serializer: type[SendSerializer]) -> HttpResponse:
        key, body = self.key, bodies.read_body(self.request)
        asked, dry_run = serializer.read_request(body, key_id=key.id, request=self.request, view=self)
        with capacity.place(self.key.agent_id):
            if dry_run:
                return bodies.respond(DryRunSerializer.of(send.rehearse(key.agent_id, asked)))
            return bodies.respond(MessageSerializer.of(send.send(key.agent_id, asked)))

    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, KeyRevoked):
            SenderAuthentication.forget(self.key)
        return super().handle_exception(exc)


class SendSms(SendView):
    @extend_schema("sendSms", request=SmsSerializer, responses=_ANSWER, tags=["Sending"])
    def post(self, request: Request) -> HttpResponse:
        """Send a text, at most once

        The agent, `run_id`, `step_id`, `purpose`, `in_reply_to` and recipient make the key; the text does not. A later
        call with the same key sends nothing, and reports what became of the first.
        """
        return self.send(SmsSerializer)


class SendPush(SendView):
    @extend_schema("sendPush", request=PushSerializer, responses=_ANSWER, tags=["Sending"])
    def post(self, request: Request) -> HttpResponse:
        """Notify a user's devices, each at most once

        One message, one key and one budget slot, with an attempt for each live device.
        """
        return self.send(PushSerializer)


class SendBatch(SendView):
    @extend_schema(
        "sendSmsBatch",
        request=_BATCH,
        responses=inline_serializer("BatchAnswer", {"results": _RESULTS}),
        tags=["Sending"],
    )
    def post(self, request: Request) -> HttpResponse:
        """Send up to 100 texts

        Admits the items together and in order, without waiting for the provider. A malformed item gets an error in
        its place, and the others go ahead. There is no dry run.
        """
        items = [self._read(item) for item in _batch(bodies.read_body(request, LARGEST_BATCH_BODY))]
        sound = [item for item in items if isinstance(item, drafts.Request)]
        with capacity.place(self.key.agent_id):
            decided = iter(send.send_batch(self.key.agent_id, sound))
        outcomes = [item if isinstance(item, LedgerError) else next(decided) for item in items]
        return bodies.respond({"results": [_result(outcome) for outcome in outcomes]})

    def _read(self, item: Any) -> drafts.Request | LedgerError:
        try:
            asked, dry_run = SmsSerializer.read_request(item, key_id=self.key.id, request=self.request, view=self)
        except Invalid as error:
            return error
        return Invalid("dry_run", "A batch has no dry run; use /v1/sms/send for that.") if dry_run else asked


def _batch(body: Any) -> list[Any]:
    if not isinstance(body, dict) or body.keys() != {"messages"} or not isinstance(body["messages"], list):
        raise Invalid("messages", 'The body must be {"messages": [...]}, with a send in each item and nothing else.')
    if not 1 <= len(body["messages"]) <= LARGEST_BATCH:
        raise Invalid("messages", f"messages has {len(body['messages']):,} items; a batch takes 1 to {LARGEST_BATCH}.")
    return body["messages"]


def _result(outcome: Decision | LedgerError) -> dict[str, Any]:
    if isinstance(outcome, KeyRevoked):
        raise outcome
    return errors.describe(outcome).body() if isinstance(outcome, LedgerError) else MessageSerializer.of(outcome)
