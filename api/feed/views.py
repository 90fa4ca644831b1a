from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request

from api import bodies
from api.answers import ErrorSerializer
from api.authentication import SenderAuthentication
from api.feed import reading, serializers
from api.feed.base import WaitingView
from api.views.base import AgentView
from ledger.feed import replies

UNMATCHED = "This agent has not texted that number in the last 7 days, so the reply is only in the console."


class _FeedView(WaitingView):
    # It remembers keys. Each read checks the key again, in the query that finds the end of the feed.
    authentication_classes = [SenderAuthentication]


@extend_schema(tags=["Events and replies"])
class EventList(_FeedView):
    @extend_schema(
        "listEvents",
        parameters=[serializers.EventQuerySerializer],
        responses={200: serializers.EventPageSerializer, 410: ErrorSerializer},
    )
    def get(self, request: Request) -> HttpResponse:
        """Follow this agent's events

        Oldest first. Give each answer's `next_cursor` as the next call's `after`, and you get every event once.
        The answer is 410 if retention has deleted events that follow the cursor.
        """
        return bodies.respond(reading.events(self.key, **self.read_query(serializers.EventQuerySerializer)))


@extend_schema(tags=["Events and replies"])
class ReplyList(_FeedView):
    @extend_schema(
        "listReplies", parameters=[serializers.ReplyQuerySerializer], responses=serializers.ReplyPageSerializer
    )
    def get(self, request: Request) -> HttpResponse:
        """Read what people have texted back

        Oldest first. A reply belongs to the latest text that went to that person within 7 days.
        """
        return bodies.respond(reading.replies(self.key, **self.read_query(serializers.ReplyQuerySerializer)))


@extend_schema(tags=["Events and replies"])
class SandboxReplies(AgentView):
    @extend_schema(
        "createSandboxReply",
        request=serializers.SandboxReplySerializer,
        responses={201: serializers.SandboxReplyAnswerSerializer, 403: ErrorSerializer},
    )
    def post(self, request: Request) -> HttpResponse:
        """Play a person who texts back

        For test keys only. The reply is treated as a real one is, but can reach only this agent.
        """
        if not self.key.agent.sandbox:
            detail = "Only a test key can make a reply. Create one with `smsguard agent add NAME --test`."
            raise PermissionDenied(detail, "test_key_required")
        fields = self.read_body(serializers.SandboxReplySerializer)
        reply = replies.simulate(self.key.agent_id, fields["from"], fields["text"], to=fields.get("to", ""))
        return bodies.respond(reply if reply["id"] else reply | {"hint": UNMATCHED}, 201)
