"""The one suppression list, across agents and purposes."""

from collections.abc import Collection
from itertools import islice

from django.db import transaction
from django.db.models import QuerySet

from ledger import ids
from ledger.core import progress
from ledger.core.book import Book, for_each
from ledger.models import Event, Message, OptOut
from ledger.states import WAITING, Channel, Halt
from ledger.values import phones

_LOT = 2000


def add(numbers: Collection[str], *, source: OptOut.Source, by: str, note: str = "") -> int:
    """Suppress E.164 numbers, and stop whatever waits for them. Returns how many were new."""
    added, remaining = 0, iter(numbers)
    while lot := list(islice(remaining, _LOT)):
        with transaction.atomic():
            if new := _insert(lot, source=source, by=by, note=note, sandbox=False):
                _record(Event.Kind.OPTED_OUT, new, by=by, note=note, source=source)
        added += len(new)
        _stop_waiting(lot)
    return added


def add_from_provider(number: str, provider: str, *, sandbox: bool, erased: bool = False) -> None:
    """Safe inside a book. Messages that wait for the number are stopped when they next come up."""
    _insert([number], source=OptOut.Source.PROVIDER, by=Event.BY_PROVIDER, note=provider, sandbox=sandbox)
    if erased:
        of_number(number).update(number="")


def lift(opt_outs: QuerySet[OptOut], *, by: str, note: str = "") -> int:
    with transaction.atomic():
        digests = list(opt_outs.values_list("digest", flat=True))
        if digests:
            opt_outs.delete()
            _record(Event.Kind.OPTED_IN, digests, by=by, note=note)
    return len(digests)


def of_number(number: str) -> QuerySet[OptOut]:
    return OptOut.objects.filter(digest=ids.number_digest(number))


def _insert(numbers: list[str], *, source: OptOut.Source, by: str, note: str, sandbox: bool) -> list[str]:
    by_digest = {ids.number_digest(number): number for number in numbers}
    known = OptOut.objects.filter(digest__in=by_digest, sandbox=sandbox)
    new = sorted(by_digest.keys() - set(known.values_list("digest", flat=True)))
    rows = [OptOut(digest=d, number=by_digest[d], sandbox=sandbox, source=source, actor=by, note=note) for d in new]
    OptOut.objects.bulk_create(rows, ignore_conflicts=True)
    if source in (OptOut.Source.CONSOLE, OptOut.Source.IMPORT):
        # START lifts what a reply or its provider made, and must not undo this second, separate request.
        known.filter(source__in=[OptOut.Source.REPLY, OptOut.Source.PROVIDER]).update(
            source=source, actor=by, note=note
        )
    return new


def _record(kind: Event.Kind, digests: list[str], *, by: str, note: str, **data: str) -> None:
    subject = {"digest": digests[0]} if len(digests) == 1 else {}
    Event.objects.create(kind=kind, actor=by, note=note, data={"count": len(digests), **subject, **data})


def _stop_waiting(numbers: list[str]) -> None:
    spellings = {spelling for number in numbers for spelling in phones.spellings(number)}
    found = Message.objects.filter(state__in=WAITING, channel=Channel.SMS, recipient__in=spellings)
    for_each(found.values_list("id", flat=True), _stop)


def _stop(book: Book, message: Message) -> None:
    if message.state in WAITING:
        progress.halt_and_note(book, message, Halt.OPTED_OUT)
