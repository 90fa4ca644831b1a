from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from api import answers, bodies, reading
from api.feed.base import WaitingView
from api.serializers import MessageQuerySerializer, WaitSerializer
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
class MessageDetail(WaitingView):
    @extend_schema("getMessage", parameters=[WaitSerializer], responses=answers.MessageDetailSerializer)
    def get(self, request: Request, id: str) -> HttpResponse:
        """Look up a message

        `id` is that of an answer, not the provider's `message_id`. If an approver edited the message, the answer
        is about their version.
        """
        return bodies.respond(reading.detail(self.key, id, **self.read_query(WaitSerializer)))


@extend_schema(tags=["Messages"])
class MessageCancel(AgentView):
    @extend_schema("cancelMessage", request=None, responses=answers.CancellationSerializer)
    def post(self, request: Request, id: str) -> HttpResponse:
        """Cancel a message that has not gone out

        A call in flight cannot be recalled, but no retry follows it. A provider that has the text, and can cancel,
        is asked to. The key stays claimed.
        """
        [change] = cancel.cancel([reading.message(self.key.agent, id).id], by=Event.BY_AGENT)
        found = reading.look_up(change.message, obstacle=change.obstacle)
        return bodies.respond(answers.CancellationSerializer.of(found))


@extend_schema(tags=["Messages"])
class RunDetail(AgentView):
    @extend_schema("getRun", responses=answers.RunSerializer)
    def get(self, request: Request, run_id: str) -> HttpResponse:
        """Look up a run"""
        return bodies.respond(answers.RunSerializer.of(**reading.totals(reading.run(self.key.agent, run_id))))


class RunCancel(RunDetail):
    @extend_schema("cancelRun", request=None, responses=answers.RunCancellationSerializer, tags=["Messages"])
    def post(self, request: Request, run_id: str) -> HttpResponse:
        """Cancel all that a run has waiting

        That is every message that is held, queued, booked for later or a dead letter. The run can still send new ones.
        """
        run = reading.run(self.key.agent, run_id)
        changes = cancel.cancel_run(run, by=Event.BY_AGENT)
        answer = answers.RunCancellationSerializer.of(
            cancelled=[change.message.id for change in changes if change.done],
            too_late=[change.message.id for change in changes if not change.done],
            **reading.totals(run),
        )
        return bodies.respond(answer)

    @extend_schema(exclude=True)
    def get(self, request: Request, run_id: str) -> HttpResponse:
        """A run's own id may end as this route does."""
        return super().get(request, f"{run_id}/cancel")
