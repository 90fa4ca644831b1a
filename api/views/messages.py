from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from api import answers, bodies, reading
from api.serializers import MessageQuerySerializer
from api.views.base import AgentView
from ledger.actions import cancel
from ledger.models import Event


@extend_schema(tags=["Messages"])
class MessageList(AgentView):
    @extend_schema("listMessages", parameters=[MessageQuerySerializer], responses=answers.MessagePageSerializer)
    def get(self, request: Request) -> HttpResponse:
        """List this agent's messages

        Newest first. Filters combine.
        """
        return bodies.respond(reading.page(self.key.agent, self.read_query(MessageQuerySerializer)))


@extend_schema(tags=["Messages"])
class MessageDetail(AgentView):
    @extend_schema("getMessage", responses=answers.MessageDetailSerializer)
    def get(self, request: Request, id: str) -> HttpResponse:
        """Look up a message

        `id` is that of an answer, not the provider's `message_id`.
        """
        return bodies.respond(reading.detail(self.key.agent, id))


@extend_schema(tags=["Messages"])
class MessageCancel(AgentView):
    @extend_schema("cancelMessage", request=None, responses=answers.CancellationSerializer)
    def post(self, request: Request, id: str) -> HttpResponse:
        """Cancel a message that has not gone out

        A call in flight cannot be recalled, but no retry follows it. A provider that has the text, and can cancel,
        is asked to. The key stays claimed.
        """
        agent = self.key.agent
        [change] = cancel.cancel([reading.message(agent, id).id], by=Event.BY_AGENT)
        found = reading.look_up(agent, change.message, obstacle=change.obstacle)
        return bodies.respond(answers.CancellationSerializer.of(found))


@extend_schema(tags=["Messages"])
class RunDetail(AgentView):
    @extend_schema("getRun", responses=answers.RunSerializer)
    def get(self, request: Request, run_id: str) -> HttpResponse:
        """Look up a run"""
        return bodies.respond(reading.run(self.key.agent, run_id))
