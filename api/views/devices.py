from typing import Any

from django.http import HttpResponse
from rest_framework.exceptions import NotFound
from rest_framework.request import Request

from api import answers, bodies
from api.serializers import DeviceQuerySerializer, DeviceRemovalSerializer, DeviceSerializer
from api.views.base import AgentView
from ledger.recipients import devices


class DeviceList(AgentView):
    def post(self, request: Request) -> HttpResponse:
        device, created = devices.register(self.key.agent_id, **DeviceSerializer.read(bodies.read_body(request)))
        return bodies.respond(answers.of_device(device), 201 if created else 200)

    def get(self, request: Request) -> HttpResponse:
        found = devices.live(self.key.agent_id, **DeviceQuerySerializer.read(request.query_params.dict()))
        return bodies.respond({"results": [answers.of_device(device) for device in found]})


class DeviceDetail(AgentView):
    def delete(self, request: Request, device_id: str) -> HttpResponse:
        asked: dict[str, Any] = {**request.query_params.dict(), "device_id": device_id}
        if not devices.remove(self.key.agent_id, **DeviceRemovalSerializer.read(asked)):
            raise NotFound("This agent has no such device.")
        return HttpResponse(status=204)
