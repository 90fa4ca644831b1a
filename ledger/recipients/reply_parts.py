"""Joins the parts of a long reply, where a provider posts each by itself and in any order."""

from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from ledger.core.content import storable
from ledger.models import ReplyPart
from ledger.providers.webhooks import Inbound, InboundPart

# After this long, what has come is read without the rest.
PATIENCE = timedelta(seconds=30)
# Longer than any provider goes on posting a webhook again.
REMEMBERED_FOR = timedelta(days=7)
MISSING = " […] "
_SAME_REPLY = ("provider", "number", "to", "reference", "total")


class Joined(NamedTuple):
    provider: str
    # It has the id of its first part, so that two requests which both join it store one reply.
    inbound: Inbound
    is_whole: bool
    part_ids: list[int]


def add(provider: str, inbound: Inbound, place: InboundPart) -> Joined | None:
    """Keep a part, and return its reply if that is now whole."""
    content = {"number": inbound.phone, "to": inbound.to, "text": inbound.text, "sent_at": inbound.sent_at}
    position = {"reference": storable(place.reference, 255), "position": place.number, "total": place.total}
    part, _ = ReplyPart.objects.get_or_create(
        content | position, provider=provider, provider_message_id=inbound.message_id
    )
    joined = _join(part) if part.number else None
    return joined if joined and joined.is_whole else None


def overdue() -> Iterator[Joined]:
    """Yield each reply that has waited too long for a part. The caller marks it as joined before taking the next."""
    late = ReplyPart.objects.filter(number__gt="", received_at__lte=timezone.now() - PATIENCE)
    for part in late.order_by("id"):
        if joined := _join(part):
            yield joined


def mark_joined(joined: Joined) -> None:
    ReplyPart.objects.filter(id__in=joined.part_ids).update(number="", text="")


def forget_old() -> None:
    ReplyPart.objects.filter(received_at__lt=timezone.now() - REMEMBERED_FOR).delete()


def _join(part: ReplyPart) -> Joined | None:
    """Return what there is of this part's reply, or nothing if that has been read meanwhile."""
    siblings = ReplyPart.objects.filter(**{name: getattr(part, name) for name in _SAME_REPLY})
    # Where a reference has been used again, the later part in one position is left for a reply of its own.
    by_position = {sibling.position: sibling for sibling in siblings.order_by("-id")}
    if not by_position:
        return None
    parts = [by_position[position] for position in sorted(by_position)]
    positions = sorted({*range(1, part.total + 1), *by_position})
    text = "".join(by_position[position].text if position in by_position else MISSING for position in positions)
    inbound = Inbound(parts[0].provider_message_id, part.number, text, sent_at=parts[0].sent_at, to=part.to)
    return Joined(part.provider, inbound, len(parts) == len(positions), [one.id for one in parts])
