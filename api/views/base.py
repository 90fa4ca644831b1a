from typing import Any, cast

from django.http import HttpResponseBase
from rest_framework.request import Request
from rest_framework.views import APIView

from ledger.models import ApiKey


class AgentView(APIView):
    """A route for agents. It has nothing to negotiate, version or throttle, and its handlers render their own JSON."""

    http_method_names = ["get", "post", "delete"]
    default_response_headers = {}

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        self.format_kwarg = None
        # It points back at this view and request, which could then be freed only by the garbage collector.
        request.parser_context = {}
        self.perform_authentication(request)

    def finalize_response(self, request: Request, response: HttpResponseBase, *args: Any, **kwargs: Any) -> Any:
        if response.status_code == 405:
            response["Allow"] = ", ".join(self.allowed_methods)
        return response

    @property
    def key(self) -> ApiKey:
        return cast(ApiKey, self.request.auth)
