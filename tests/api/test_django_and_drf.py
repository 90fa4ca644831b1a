"""What a Django developer expects to work on the API's views, sends included, does."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
from django.core.cache import cache
from django.core.validators import RegexValidator
from django.http import Http404
from django.test import Client
from django.urls import path
from rest_framework import permissions, serializers, throttling
from rest_framework.response import Response

from api.fields import IdField, TextField
from api.serializers import SmsSerializer
from api.shapes import AnswerSerializer, RequestSerializer
from api.views import messages, sending
from api.views.base import AgentView
from ledger.actions import agents
from ledger.models import Run
from tests.api.mcp.calling import Host
from tests.support.caller import request

SEND = "/v1/sms/send"
ROUTES = [
    (sending.SendSms, lambda caller: caller.post(SEND, request())),
    (sending.SendBatch, lambda caller: caller.post("/v1/sms/batch", {"messages": [request()]})),
    (messages.MessageList, lambda caller: caller.get("/v1/messages")),
]


class DenyAll(permissions.BasePermission):
    def has_permission(self, request, view):
        return False


class OneAMinute(throttling.UserRateThrottle):
    rate = "1/minute"


@pytest.mark.parametrize(("view", "call"), ROUTES)
def test_a_permission_class_is_obeyed(caller, monkeypatch, view, call):
    monkeypatch.setattr(view, "permission_classes", [DenyAll])
    refused = call(caller)
    assert (refused.status_code, refused.json()["code"], Run.objects.exists()) == (403, "permission_denied", False)

    monkeypatch.setattr(view, "permission_classes", [permissions.IsAuthenticated])
    assert call(caller).status_code == 200


@pytest.mark.parametrize(("view", "call"), ROUTES)
def test_a_throttle_counts_each_agent_apart(caller, add_agent, monkeypatch, view, call):
    cache.clear()
    monkeypatch.setattr(view, "throttle_classes", [OneAMinute])
    first, second, other = call(caller), call(caller), call(add_agent())

    assert [response.status_code for response in (first, second, other)] == [200, 429, 200]
    assert (second.json()["code"], int(second["Retry-After"]) > 0) == ("throttled", True)


def test_a_validate_method_sees_the_request_and_may_refuse_or_change_a_value(caller, infrai, monkeypatch):
    def validate_text(self, text):
        if "password" in text:
            raise serializers.ValidationError("No passwords.")
        return f"{self.context['request'].auth.agent.name}: {text}"

    monkeypatch.setattr(SmsSerializer, "validate_text", validate_text, raising=False)
    refused = caller.post(SEND, request(text="Your password")).json()

    assert (refused["field"], refused["detail"]) == ("text", "text: No passwords.")
    assert caller.send(text="Hello")["text"] == infrai.accepted[0].text == f"{caller.agent.name}: Hello"


class TicketSerializer(RequestSerializer):
    ticket = IdField(validators=[RegexValidator(r"^T-\d+$")])
    note = TextField(required=False, min_length=3, source="comment")
    priority = serializers.IntegerField(default=3, max_value=5)


@pytest.mark.parametrize("wrong", [{"ticket": "8842"}, {"ticket": 1.5j}, {"note": "a"}, {"priority": 6}, {"other": 1}])
def test_field_validators_run_and_is_valid_reports_them(wrong):
    serializer = TicketSerializer(data={"ticket": "T-1"} | wrong)

    assert (serializer.is_valid(), list(serializer.errors)) == (False, list(wrong))


def test_defaults_and_sources_apply_and_no_call_sees_the_last_ones_fields():
    assert TicketSerializer.read({"ticket": "T-1", "priority": 1}) == {"ticket": "T-1", "priority": 1}
    assert TicketSerializer.read({"ticket": "T-2", "note": "abc"}) == {"ticket": "T-2", "comment": "abc", "priority": 3}


class SettingSerializer(AnswerSerializer):
    value = serializers.IntegerField()
    doubled = serializers.SerializerMethodField()
    note = serializers.CharField(required=False)

    def get_doubled(self, setting):
        return 2 * setting.value


def test_an_answer_is_shaped_alike_by_drfs_way_and_by_the_quick_one():
    setting = SimpleNamespace(value=2, note="")

    assert SettingSerializer(setting).data == SettingSerializer.of(setting) == {"value": 2, "doubled": 4}


class Tickets(AgentView):
    def post(self, request):
        serializer = TicketSerializer(data=request.data)
        serializer.is_valid(raise_exception=True)
        return Response(serializer.validated_data, 201)

    def get(self, request):
        raise Http404


urlpatterns = [path("v1/tickets", Tickets.as_view())]


@pytest.mark.urls(__name__)
def test_a_view_written_as_drf_teaches_works(caller):
    made, refused = (caller.post("/v1/tickets", {"ticket": ticket}) for ticket in ("T-1", "1"))

    assert (made.status_code, made.json()) == (201, {"ticket": "T-1", "priority": 3})
    assert (refused.status_code, refused.json()["field"]) == (400, "ticket")
    assert caller.get("/v1/tickets").json()["code"] == "not_found"


class Stamp:
    def __init__(self, get_response):
        self.get_response = get_response

    def __call__(self, request):
        response = self.get_response(request)
        response["X-Stamp"] = f"{request.viewed} {len(request.body) > 0}"
        return response

    def process_view(self, request, view, args, kwargs):
        request.viewed = request.path


def test_added_middleware_sees_sends_wherever_it_stands(caller, settings):
    stock = settings.MIDDLEWARE
    for position in range(len(stock) + 1):
        settings.MIDDLEWARE = [*stock[:position], f"{__name__}.Stamp", *stock[position:]]

        assert caller.post(SEND, request())["X-Stamp"] == f"{SEND} True"
        assert Host(caller).post("ping")["X-Stamp"] == "/mcp True"


SERVED_WITH_A_GATE = """
from wsgiref.util import setup_testing_defaults
from django.conf import settings
from django.http import HttpResponse

gate = lambda get_response: lambda request: HttpResponse(status=418)
settings.MIDDLEWARE = [*settings.MIDDLEWARE, "__main__.gate"]
from smsguard.wsgi import application

environ = {"REQUEST_METHOD": "POST", "PATH_INFO": "/v1/sms/send"}
setup_testing_defaults(environ)
application(environ, lambda status, headers: print(status[:3]))
"""


def test_the_servers_entry_point_runs_middleware_for_sends_too():
    assert subprocess.run([sys.executable, "-c", SERVED_WITH_A_GATE], capture_output=True, text=True).stdout == "418\n"


def test_machines_need_no_https_known_host_or_csrf_token_and_get_no_cookie(caller, settings):
    settings.SECURE_SSL_REDIRECT = True
    client = Client(enforce_csrf_checks=True, headers=caller.headers | {"Host": "web:8000", "Accept": "*/*"})
    sent = client.post(SEND, request(), "application/json")
    others = [client.get("/healthz"), client.post("/mcp", {}, "application/json"), client.get("/v1/nothing")]

    assert (sent.status_code, dict(sent.cookies)) == (200, {})
    assert [response.status_code for response in others] == [200, 400, 404]
    assert Client().get("/admin/").status_code == 301


def test_senders_keys_are_not_looked_up_for_each_call(add_agent, monkeypatch):
    callers, find_key, looked_up = [add_agent(sandbox=True) for _ in range(3)], agents.find_key, []
    monkeypatch.setattr(agents, "find_key", lambda secret: looked_up.append(secret) or find_key(secret))
    for caller in callers * 3:
        caller.send()

    assert looked_up == [caller.key for caller in callers]
