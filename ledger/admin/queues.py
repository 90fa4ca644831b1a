"""The queues of messages that a person reviews, each grouped by cause."""

from typing import NamedTuple

from django.http import HttpRequest, HttpResponse

from ledger.admin import bulk, filters, pages
from ledger.providers import registry
from ledger.reconcile import reading
from ledger.reports import waiting
from ledger.states import State


class ReviewQueue(NamedTuple):
    state: State
    title: str
    next_step: str


KINDS = [
    ReviewQueue(
        State.UNKNOWN, "Unknown", "These may have gone out. Look in the provider's log, then say which it was."
    ),
    ReviewQueue(State.DEAD, "Dead letters", "These did not go out. Fix the cause, then replay them."),
    ReviewQueue(
        State.UNDELIVERED, "Undelivered", "The provider took these and could not deliver them. Check the number."
    ),
    ReviewQueue(State.REJECTED, "Rejected", "These did not go out. Open one to resend it with another number or text."),
    ReviewQueue(
        State.EXPIRED, "Expired", "These waited too long and did not go out. Open one to resend it if it still matters."
    ),
]


def queues(request: HttpRequest) -> HttpResponse:
    traffic = filters.traffic_of(request)
    found = [(kind, waiting.queue(kind.state, **traffic), bulk.for_state(request, kind.state)) for kind in KINDS]
    filled = [(kind, queue, actions) for kind, queue, actions in found if queue.messages]
    evidence = {provider.label: reading.evidence(provider.name) for provider in registry.configured().values()}
    return pages.render(request, "console/queues.html", "Review", queues=filled, evidence=evidence)
