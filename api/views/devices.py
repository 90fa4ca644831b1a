from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.exceptions import NotFound
from rest_framework.request import Request

from api import answers, bodies
from api.serializers import DeviceQuerySerializer, DeviceRemovalSerializer, DeviceSerializer
from api.views.base import AgentView
from ledger.recipients import devices


@extend_schema(tags=["Devices"])
class DeviceList(AgentView):
    @extend_schema(
        "registerDevice", request=DeviceSerializer, responses=dict.fromkeys((200, 201), answers.DeviceSerializer)
    )
    def post(self, request: Request) -> HttpResponse:
        """Register or refresh a device

        The answer is 201 for a new device. A token that another user or device of this agent holds leaves that one.
        """
        device, created = devices.register(self.key.agent_id, **self.read_body(DeviceSerializer))
        return bodies.respond(answers.DeviceSerializer.of(device), 201 if created else 200)

    @extend_schema("listDevices", parameters=[DeviceQuerySerializer], responses=answers.DeviceListSerializer)
    def get(self, request: Request) -> HttpResponse:
        """List a user's live devices

        Whole tokens are never shown.
        """
        found = devices.live(self.key.agent_id, **self.read_query(DeviceQuerySerializer))
        return bodies.respond(answers.DeviceListSerializer.of(results=found))


@extend_schema(tags=["Devices"])
class DeviceDetail(AgentView):
    @extend_schema("removeDevice", parameters=[OpenApiParameter("user_id", str)], responses={204: None})
    def delete(self, request: Request, device_id: str) -> HttpResponse:
        """Remove a device

        Its token is forgotten at once. `user_id` is needed only if several users have this `device_id`.
        """
        if not devices.remove(self.key.agent_id, **self.read_query(DeviceRemovalSerializer, device_id=device_id)):
            raise NotFound("This agent has no such device.")
        return HttpResponse(status=204)
