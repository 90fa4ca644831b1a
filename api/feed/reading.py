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
    start = feed_events.start_of(key.agent_id, after)
    try:
        return _first_page(key, topics.ANYTHING, wait, partial(feed_events.page, key.agent_id, start, limit))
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
    start = feed_replies.start_of(key.agent_id, after)
    read = partial(feed_replies.page, key.agent_id, start, limit, run_id=run, message_id=message_id)
    return _first_page(key, topics.replies(run), wait, read)


def _first_page(key: ApiKey, topic: topics.Topic, wait: float, read: Callable[[], feed_events.Page]) -> dict[str, Any]:
    return waiting.wait_for(key, topic, wait, read=read, enough=lambda page: bool(page.results))._asdict()
