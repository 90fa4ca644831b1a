from typing import Any, cast

from django.http import HttpResponseBase
from rest_framework.request import Request
from rest_framework.views import APIView

from api import bodies
from api.shapes import Json, RequestSerializer
from ledger.models import ApiKey


class AgentView(APIView):
    """A DRF view for agents. A handler returns `bodies.respond(…)`, or DRF's Response at a little more cost."""

    http_method_names = ["get", "post", "delete"]
    # DRF works out `Allow` for every answer, and only a 405 needs it.
    default_response_headers = property(lambda view: {})

    @property
    def key(self) -> ApiKey:
        return cast(ApiKey, self.request.auth)

    def read_body(self, serializer: type[RequestSerializer]) -> Json:
        return serializer.read(bodies.read_body(self.request), request=self.request, view=self)

    def read_query(self, serializer: type[RequestSerializer], **from_path: str) -> Json:
        return serializer.read(self.request.query_params.dict() | from_path, request=self.request, view=self)

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        finished: HttpResponseBase = super().finalize_response(request, response, *args, **kwargs)
        if finished.status_code == 405:
            finished["Allow"] = ", ".join(self.allowed_methods)
        # It points back at this view and request, which could then be freed only by the garbage collector.
        request.parser_context = {}
        return finished
