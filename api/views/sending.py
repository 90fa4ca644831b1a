from typing import Any, ClassVar

from django.http import HttpResponse
from rest_framework.request import Request

from api import answers, bodies, capacity, errors
from api.authentication import SenderAuthentication
from api.serializers import PushSerializer, SendSerializer, SmsSerializer
from api.views.base import AgentView
from ledger.errors import Invalid, KeyRevoked, LedgerError
from ledger.sending import drafts, send
from ledger.sending.admit import Decision

LARGEST_BATCH = 100
LARGEST_BATCH_BODY = 1024 * 1024


class SendView(AgentView):
    authentication_classes = [SenderAuthentication]
    form: ClassVar[type[SendSerializer]]

    def post(self, request: Request) -> HttpResponse:
        asked, dry_run = self.form.read_request(bodies.read_body(request), key_id=self.key.id)
        with capacity.place():
            if dry_run:
                return bodies.respond(answers.of_dry_run(send.rehearse(self.key.agent_id, asked)))
            return bodies.respond(answers.of_decision(send.send(self.key.agent_id, asked)))


class SendSms(SendView):
    form = SmsSerializer


class SendPush(SendView):
    form = PushSerializer


class SendBatch(AgentView):
    authentication_classes = [SenderAuthentication]

    def post(self, request: Request) -> HttpResponse:
        items = [self._read(item) for item in _batch(bodies.read_body(request, LARGEST_BATCH_BODY))]
        with capacity.place():
            decided = iter(send.send_batch(self.key.agent_id, [i for i in items if isinstance(i, drafts.Request)]))
        outcomes = [item if isinstance(item, LedgerError) else next(decided) for item in items]
        return bodies.respond({"results": [_result(outcome) for outcome in outcomes]})

    def _read(self, item: Any) -> drafts.Request | LedgerError:
        try:
            asked, dry_run = SmsSerializer.read_request(item, key_id=self.key.id)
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
    return errors.describe(outcome).body() if isinstance(outcome, LedgerError) else answers.of_decision(outcome)
