"""Machines authenticate with a key or a signature, so sessions, CSRF and static files would only cost them time."""

from collections.abc import Callable
from functools import lru_cache

from django.http import HttpRequest, HttpResponseBase
from django.urls import Resolver404, ResolverMatch, resolve

from api import errors

Handler = Callable[[HttpRequest], HttpResponseBase]

MACHINE_PATHS = ("/v1/", "/mcp", "/webhooks/", "/healthz", "/metrics")


def bypass_browser_middleware(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        return serve_machine(request) if request.path_info.startswith(MACHINE_PATHS) else get_response(request)

    return middleware


def serve_machine(request: HttpRequest) -> HttpResponseBase:
    try:
        match = request.resolver_match = _resolve(request.path_info)
        response: HttpResponseBase = match.func(request, *match.args, **match.kwargs)
        return response.render() if hasattr(response, "render") else response
    except Resolver404:
        return errors.respond(404, "not_found", "There is no such route; /docs/ lists them.")
    except Exception as error:
        return errors.handle(error, {})


@lru_cache(maxsize=64)
def _resolve(path: str) -> ResolverMatch:
    return resolve(path)
