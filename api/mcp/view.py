"""/mcp: the key and the size of the body are checked before the SDK sees anything."""

from django.http import HttpRequest, HttpResponse
from django.urls import re_path
from django.views.decorators.csrf import csrf_exempt

from api import bodies, errors
from api.authentication import SenderAuthentication


class _Authentication(SenderAuthentication):
    remember_for = 2


@csrf_exempt
def endpoint(request: HttpRequest) -> HttpResponse:
    key = _Authentication().identify(request.META.get("HTTP_AUTHORIZATION", ""))
    if request.method != "POST":
        # A stateless server has nothing to stream and no session to end.
        response = errors.respond(405, "method_not_allowed", "This MCP server is stateless, and takes only POST.")
        response["Allow"] = "POST"
        return response
    body = bodies.read_bytes(request)
    # The SDK is large, and a server that nobody calls through MCP should not carry it.
    from api.mcp.server import transport

    return transport.serve(request, body, key=key, environ=request.META)


urlpatterns = [re_path(r"^mcp/?$", endpoint)]
