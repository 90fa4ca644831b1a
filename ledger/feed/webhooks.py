"""What an operator does with an agent's webhook: set it, remove it, see how it fares, and replay what it missed."""

from datetime import datetime
from typing import NamedTuple

import httpx
from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from ledger.errors import Invalid, NotPossible
from ledger.feed import endpoint, outbox, topics
from ledger.models import Agent, Event, Webhook, WebhookPost
from ledger.values.plurals import counted

LONGEST_URL = 2000
_HEALTHY = {"failing_since": None, "failed_at": None, "error": "", "delivered_at": None}


class Backlog(NamedTuple):
    """The events that a webhook has not taken."""

    waiting: int
    given_up: int


def set_address(agent: Agent, url: str, *, by: str, note: str = "") -> str:
    """Post the agent's events to `url` from now on, and return a new signing secret.

    Events that an earlier address had not taken go to the new one at once.
    """
    url, secret = check_url(url), endpoint.new_secret()
    address = {"url": url, "secret": secret, "set_at": timezone.now()}
    with transaction.atomic():
        first = address | {"position": topics.positions([agent.id])[agent.id]}
        webhook, _ = Webhook.objects.update_or_create(agent=agent, defaults=address | _HEALTHY, create_defaults=first)
        _make_due(webhook.posts.all())
        _note(agent, f"webhook set to {shown_address(webhook)}", by, note)
    return secret


def remove(agent: Agent, *, by: str, note: str = "") -> None:
    """Stop posting, and drop the posts that were still owed. Their events stay in the feed."""
    with transaction.atomic():
        _locked(agent).delete()
        _note(agent, "webhook removed", by, note)


def replay(agent: Agent, *, by: str, note: str = "") -> int:
    """Try every event that the webhook has not taken again now, and for three more days. Return how many."""
    with transaction.atomic():
        count = _make_due(_locked(agent).posts.all())
        _note(agent, f"webhook replayed, with {counted(count, 'event')}", by, note)
    return count


def backlog(webhook: Webhook) -> Backlog:
    counts = webhook.posts.aggregate(waiting=Count("due_at"), given_up=Count("pk", filter=Q(due_at=None)))
    not_yet_queued = topics.positions([webhook.pk])[webhook.pk] - webhook.position
    return Backlog(counts["waiting"] + not_yet_queued, counts["given_up"])


def in_trouble(now: datetime) -> QuerySet[Webhook]:
    """Return the webhooks that are down, or that hold events which were given up."""
    given_up = WebhookPost.objects.filter(webhook=OuterRef("pk"), due_at=None)
    troubled = Q(failing_since__lte=now - outbox.DOWN_AFTER) | Exists(given_up)
    return Webhook.objects.filter(troubled).select_related("agent")


def shown_address(webhook: Webhook) -> str:
    """Return the address without its login, path or query, any of which may hold a secret."""
    url = httpx.URL(webhook.url)
    return f"{url.scheme}://{url.netloc.decode()}{'' if url.raw_path == b'/' else '/…'}"


def check_url(typed: str) -> str:
    """Return the address without outer white space. Raises Invalid."""
    address = typed.strip()
    if len(address) > LONGEST_URL:
        raise Invalid("url", f"The webhook's address has {len(address):,} characters; the most is {LONGEST_URL:,}.")
    if not address.isprintable() or " " in address or not _is_http(address):
        raise Invalid("url", "The webhook needs an http or https address, such as https://example.com/smsguard.")
    return address


def _is_http(address: str) -> bool:
    try:
        url = httpx.URL(address)
        return url.scheme in ("http", "https") and bool(url.host) and (url.port is None or 0 < url.port < 65536)
    except httpx.InvalidURL, ValueError:
        return False


def _locked(agent: Agent) -> Webhook:
    webhook = Webhook.objects.select_for_update().filter(agent=agent).first()
    if webhook is None:
        raise NotPossible(f"{agent.name} has no webhook.")
    return webhook


def _make_due(posts: QuerySet[WebhookPost]) -> int:
    now = timezone.now()
    return posts.update(due_at=now, give_up_at=now + outbox.RETRY_FOR, failures=0)


def _note(agent: Agent, change: str, by: str, note: str = "") -> None:
    Event.objects.create(kind=Event.Kind.CHANGED, agent=agent, actor=by, note=note, data={"change": change})
