from django.http import HttpResponse
from rest_framework.request import Request

from api import answers, bodies, reading
from api.serializers import MessageQuerySerializer
from api.views.base import AgentView
from ledger.actions import cancel, pause
from ledger.models import Event


class MessageList(AgentView):
    def get(self, request: Request) -> HttpResponse:
        return bodies.respond(reading.page(self.key.agent, MessageQuerySerializer.read(request.query_params.dict())))


class MessageDetail(AgentView):
    def get(self, request: Request, id: str) -> HttpResponse:
        return bodies.respond(reading.detail(self.key.agent, id))


class MessageCancel(AgentView):
    def post(self, request: Request, id: str) -> HttpResponse:
        [change] = cancel.cancel([reading.message(self.key.agent, id).id], by=Event.BY_AGENT)
        answer = answers.with_attempts(change.message, paused=pause.is_paused(self.key.agent))
        if not change.done:
            answer["hint"] = f"It was not cancelled. {change.obstacle} {answer['hint']}"
        return bodies.respond(answer | {"cancelled": change.done})


class RunDetail(AgentView):
    def get(self, request: Request, run_id: str) -> HttpResponse:
        return bodies.respond(reading.run(self.key.agent, run_id))
