"""What the feed's tests share."""

from itertools import count

from ledger.feed import posting
from ledger.providers.webhooks import Inbound
from ledger.recipients import replies
from tests.support.caller import NUMBER

_serial = count()


def page(caller, route="events", **query):
    response = caller.get(f"/v1/{route}", **query)
    assert response.status_code == 200, response.content
    return response.json()


def events_of(caller, type=None):
    return [event for event in page(caller, limit=1000)["results"] if type in (None, event["type"])]


def replies_of(caller, **query):
    return page(caller, "replies", **query)["results"]


def text_back(text="YES", *, phone=NUMBER, to="", provider="infrai"):
    """A real person's reply."""
    replies.receive(provider, Inbound(f"inbound-{next(_serial)}", phone, text, to=to))


def post_due(turns=1):
    for _ in range(turns):
        with posting.Poster() as poster:
            poster.tick()
