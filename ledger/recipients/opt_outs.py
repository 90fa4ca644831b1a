"""The one suppression list, across agents and purposes.

A handset can be on it for several requests at once, each with its ConsentRecord. It stays on until all are lifted.
"""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from ledger import ids
from ledger.core import progress
from ledger.core.book import LONGEST_REST, Book, for_each
from ledger.core.changes import check_note
from ledger.models import ConsentRecord, Event, Message, OptOut, PossibleOptOut
from ledger.recipients import conversations
from ledger.recipients.in_bulk import among, insert_copies
from ledger.states import WAITING, Channel, Halt
from ledger.values import phones

NUMBERS_PER_TRANSACTION = 1000
# This changes nothing. It locks a row that exists, so that no START can lift it unaware of a new request.
_OR_LOCK = "ON CONFLICT (digest, sandbox) DO UPDATE SET sandbox = excluded.sandbox"
_AUDITED_AS = {
    ConsentRecord.Kind.OPTED_OUT: Event.Kind.OPTED_OUT,
    ConsentRecord.Kind.LIFTED: Event.Kind.OPTED_IN,
    ConsentRecord.Kind.POSSIBLE: Event.Kind.POSSIBLE_OPT_OUT,
    ConsentRecord.Kind.CLEARED: Event.Kind.OPT_OUT_CLEARED,
}


@dataclass(frozen=True)
class Origin:
    """Who changed a handset's consent, and how. The fields are those of ConsentRecord."""

    source: str
    actor: str
    note: str = ""
    sandbox: bool = False
    provider: str = ""
    our_number: str = ""
    reply_id: int | None = None
    blocked_by_provider: bool = False
    at: datetime = field(default_factory=timezone.now)

    def record(self, kind: ConsentRecord.Kind, digest: str) -> ConsentRecord:
        return ConsentRecord(kind=kind, digest=digest, stands=kind == ConsentRecord.Kind.OPTED_OUT, **vars(self))


def add(numbers: Collection[str], *, source: OptOut.Source, by: str, note: str = "", sandbox: bool = False) -> int:
    """Suppress E.164 numbers, and stop whatever waits for them. Return how many were not suppressed before."""
    check_note(note)
    origin = Origin(source, by, note, sandbox)
    # In the order of the indexes, so that each transaction writes few of their pages.
    handsets = [number for _, number in sorted(_by_digest(numbers).items())]
    added = 0
    for batch in _batches(handsets):
        with transaction.atomic():
            announce(batch, origin)
            added += insert(batch, origin)
            if len(handsets) == 1:
                audit(ConsentRecord.Kind.OPTED_OUT, origin, batch[0])
        stop_waiting(batch, sandbox=sandbox)
    if len(handsets) > 1:
        data = {"count": len(handsets), "new": added, "source": source}
        Event.objects.create(kind=Event.Kind.OPTED_OUT, actor=by, note=note, data=data)
    return added


def add_from_provider(number: str, provider: str, *, sandbox: bool, erased: bool = False, sender: str = "") -> bool:
    """Record that a provider refuses to text this number from `sender`, and return whether that is a new opt-out.

    This is safe inside a book. Messages that wait for the number are stopped when they next come up.
    """
    # A sender can also be a provider's id for a pool, and then we do not know which of our numbers is blocked.
    our_number = sender if sender.removeprefix("+").isdecimal() else ""
    origin = Origin(OptOut.Source.PROVIDER, Event.BY_PROVIDER, "", sandbox, provider, our_number, None, True)
    same = standing(ids.number_digest(number), sandbox).filter(provider=provider, our_number=our_number)
    if same.filter(source=origin.source).exists():
        return False
    is_new = bool(insert([number], origin))
    if erased:
        of_number(number).update(number="")
    audit(ConsentRecord.Kind.OPTED_OUT, origin, number)
    return is_new


def announce(numbers: list[str], origin: Origin) -> None:
    """Tell agents of those numbers that are not yet suppressed.

    Call this before `insert`: a book locks its agent and then an opt-out, so the other order could deadlock.
    """
    digests = _by_digest(numbers)
    known = OptOut.objects.filter(digest__in=among(digests), sandbox=origin.sandbox).values_list("digest", flat=True)
    new = [digests[digest] for digest in digests.keys() - set(known)]
    conversations.announce_opt_outs(new, sandbox=origin.sandbox, source=origin.source)


def insert(numbers: list[str], origin: Origin) -> int:
    """Add a request to stop for each number, inside the caller's transaction. Return how many had none."""
    digests = dict(sorted(_by_digest(numbers).items()))
    first = {"source": origin.source, "actor": origin.actor, "note": origin.note, "created_at": origin.at}
    insert_copies(OptOut(sandbox=origin.sandbox, **first), digests, "digest", "number", on_conflict=_OR_LOCK)
    earlier = ConsentRecord.objects.filter(digest__in=among(digests), sandbox=origin.sandbox, stands=True)
    known = set(earlier.values_list("digest", flat=True))
    insert_copies(origin.record(ConsentRecord.Kind.OPTED_OUT, digest=""), digests, "digest")
    return len(digests) - len(known)


def stop_waiting(numbers: list[str], *, sandbox: bool) -> None:
    """Reject what waits for these suppressed numbers, which also settles any possible opt-out of theirs."""
    for_each(waiting_for(numbers, sandbox=sandbox), _stop)
    PossibleOptOut.objects.filter(digest__in=among(_by_digest(numbers)), sandbox=sandbox).delete()


def waiting_for(numbers: list[str], *, sandbox: bool) -> list[UUID]:
    """Return the unsent messages to these handsets. The sandbox's list concerns only test agents' messages."""
    spellings = {spelling for number in numbers for spelling in phones.spellings(number)}
    found = Message.objects.filter(state__in=WAITING, channel=Channel.SMS, recipient__in=among(spellings))
    return list((found.filter(sandbox=True) if sandbox else found).values_list("id", flat=True))


@transaction.atomic
def lift(opt_outs: QuerySet[OptOut], *, by: str, note: str = "") -> int:
    """End every request behind these opt-outs, on an operator's word. Return how many opt-outs that was."""
    check_note(note)
    found = list(opt_outs.select_for_update())
    for opt_out in found:
        _remove(opt_out, Origin(OptOut.Source.CONSOLE, by, note, opt_out.sandbox))
    return len(found)


def withdraw(number: str, requests: Q, origin: Origin) -> bool:
    """End those of a person's own requests that match, inside the caller's transaction.

    Return whether the number is still suppressed.
    """
    opt_out = of_number(number).filter(sandbox=origin.sandbox).select_for_update().first()
    if opt_out is None:
        return False
    theirs = standing(opt_out.digest, origin.sandbox)
    if not theirs.filter(requests, at__lte=origin.at).update(stands=False) or theirs.exists():
        return True
    _remove(opt_out, origin)
    return False


def of_number(number: str) -> QuerySet[OptOut]:
    return OptOut.objects.filter(digest=ids.number_digest(number))


def standing(digest: str, sandbox: bool) -> QuerySet[ConsentRecord]:
    return ConsentRecord.objects.filter(digest=digest, sandbox=sandbox, stands=True)


def audit(kind: ConsentRecord.Kind, origin: Origin, number: str, digest: str = "") -> None:
    """Put the change in the audit log with whose it is. An erased number is not written down again."""
    data = {"digest": digest or ids.number_digest(number), "source": origin.source}
    if number and not of_number(number).filter(number="").exists():
        data["number"] = number
    if origin.sandbox:
        data["list"] = "sandbox"
    Event.objects.create(kind=_AUDITED_AS[kind], actor=origin.actor, note=origin.note, data=data)


def _remove(opt_out: OptOut, origin: Origin) -> None:
    standing(opt_out.digest, opt_out.sandbox).update(stands=False)
    origin.record(ConsentRecord.Kind.LIFTED, opt_out.digest).save()
    audit(ConsentRecord.Kind.LIFTED, origin, opt_out.number, opt_out.digest)
    opt_out.delete()


def _by_digest(numbers: Collection[str]) -> dict[str, str]:
    return {ids.number_digest(number): number for number in numbers}


def _batches(numbers: list[str]) -> Iterator[list[str]]:
    busy_for = 0.0
    for start in range(0, len(numbers), NUMBERS_PER_TRANSACTION):
        # Senders poll for SQLite's one lock, and get it only if it is left free for a while.
        if connection.vendor == "sqlite":
            time.sleep(min(busy_for, LONGEST_REST))
        started = time.monotonic()
        yield numbers[start : start + NUMBERS_PER_TRANSACTION]
        busy_for = time.monotonic() - started


def _stop(book: Book, message: Message) -> None:
    if message.state in WAITING:
        progress.halt_and_note(book, message, Halt.OPTED_OUT)
