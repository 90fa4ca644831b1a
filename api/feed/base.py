from contextlib import nullcontext
from typing import Any

from django.http import HttpRequest, HttpResponseBase

from api.views.base import AgentView
from ledger.feed import turns


class WaitingView(AgentView):
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        """Serve a crowd of calls with `wait=` a few at a time."""
        with turns.taken() if request.GET.get("wait") else nullcontext():
            return super().dispatch(request, *args, **kwargs)
