"""Pages of events and replies, with waiting, for REST and MCP alike."""

from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import UUID

from rest_framework.exceptions import APIException

from ledger import ids
from ledger.feed import cursors, topics, waiting
from ledger.feed import events as feed_events
from ledger.feed import replies as feed_replies
from ledger.models import ApiKey

PAGE = 100
LARGEST_PAGE = 1000


class Gone(APIException):
    status_code = 410


def events(key: ApiKey, *, after: str | None = None, limit: int = PAGE, wait: float = 0) -> dict[str, Any]:
    try:
        return _first_page(key, topics.ANYTHING, wait, after, partial(feed_events.page, limit=limit))
    except cursors.CursorTooOld as error:
        raise Gone(str(error), "cursor_too_old") from None


def replies(
    key: ApiKey,
    *,
    run_id: str | None = None,
    message_id: UUID | None = None,
    after: str | None = None,
    limit: int = PAGE,
    wait: float = 0,
) -> dict[str, Any]:
    """Return the agent's replies, oldest first. `run_id` and `message_id` each narrow them."""
    run = None if run_id is None else ids.run_key(key.agent_id, run_id)
    read = partial(feed_replies.page, limit=limit, run_id=run, message_id=message_id)
    return _first_page(key, topics.replies(run), wait, after, read)


def _first_page(
    key: ApiKey, topic: topics.Topic, wait: float, after: str | None, read: Callable[..., feed_events.Page]
) -> dict[str, Any]:
    """Return the first page that has results, or an empty one when the time is up."""
    for latest in waiting.chances(key, topic, wait):
        page = read(key.agent_id, after, latest=latest)
        if page.results:
            break
        # `now` must keep meaning the moment of the call.
        after = page.next_cursor
    return page._asdict()
