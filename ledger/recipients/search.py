"""Finds messages from whatever a person has at hand. Each look-up uses an index, and none reads a text."""

from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet

from ledger import ids
from ledger.core.content import storable
from ledger.models import Attempt, Message, OptOut, Part, Reply, Run
from ledger.states import Channel
from ledger.values import phones

LONGEST_TERM = 255
MOST_BY_ID = 500
NEEDS_AREA_CODE = "If that is a phone number, it needs its area code: search finds only whole numbers."


@dataclass(frozen=True)
class Found:
    # Pairs of channel and recipient, also of people who only replied or opted out.
    recipients: list[tuple[str, str]]
    runs: list[Run]
    message_ids: set[UUID]
    # What to tell the person where nothing was found.
    advice: str = ""

    def condition(self) -> Q:
        names = [name for _, name in self.recipients]
        return Q(recipient__in=names) | Q(run__in=self.runs) | Q(id__in=self.message_ids)


def find(typed: str) -> Found:
    term = storable(typed.strip(), LONGEST_TERM + 1)
    if not term:
        return Found([], [], set())
    runs = list(Run.objects.filter(name=term).select_related("agent"))
    is_local = phones.lacks_area_code(term, settings.SMSGUARD_DEFAULT_REGION)
    return Found(_recipients(term), runs, _message_ids(term), NEEDS_AREA_CODE if is_local else "")


def _recipients(term: str) -> list[tuple[str, str]]:
    numbers = phones.search_candidates(term)
    messaged = Message.objects.filter(recipient__in=[term, *numbers]).values_list("recipient", flat=True).distinct()
    names = set(messaged)
    known = names.intersection(numbers) | set(Reply.objects.filter(number__in=numbers).values_list("number", flat=True))
    if numbers:
        known.update(opt_outs_among(numbers).exclude(number="").values_list("number", flat=True))
    users = [(Channel.PUSH.value, name) for name in names - known]
    return [(Channel.SMS.value, number) for number in sorted(known)] + users


def opt_outs_among(numbers: list[str]) -> QuerySet[OptOut]:
    return OptOut.objects.filter(digest__in={ids.number_digest(number) for number in numbers})


def _message_ids(term: str) -> set[UUID]:
    found = set()
    # Each index is partial, and is used only when the query repeats its condition.
    attempts = Q(provider_message_id=term, provider_message_id__gt="") | Q(request_id=term, request_id__gt="")
    with suppress(ValueError):
        found.add(UUID(term))
        attempts |= Q(id=UUID(term))
    found.update(Attempt.objects.filter(attempts).values_list("message_id", flat=True)[:MOST_BY_ID])
    found.update(Part.objects.filter(provider_message_id=term).values_list("attempt__message_id", flat=True))
    return found


def to_recipient(channel: str, recipient: str) -> QuerySet[Message]:
    return Message.objects.filter(channel=channel, recipient__in=ids.forms(channel, recipient))
