"""Replies that may be requests to stop. Each holds its sender's texts until a person confirms or clears it."""

from collections.abc import Collection
from dataclasses import replace

from django.db import transaction
from django.db.models import QuerySet

from ledger import ids
from ledger.core import progress
from ledger.core.book import Book, for_each
from ledger.core.changes import check_note
from ledger.errors import NotPossible
from ledger.models import ConsentRecord, Message, OptOut, PossibleOptOut, Reply
from ledger.recipients import opt_outs
from ledger.recipients.opt_outs import Origin
from ledger.states import Hold, State


def waiting(sandbox: bool = False) -> QuerySet[PossibleOptOut]:
    return PossibleOptOut.objects.filter(sandbox=sandbox)


def of_number(number: str) -> QuerySet[PossibleOptOut]:
    return PossibleOptOut.objects.filter(digest=ids.number_digest(number))


def insert(reply: Reply, origin: Origin) -> None:
    """Queue the reply for a person, inside the caller's transaction, unless its sender has opted out already."""
    if opt_outs.of_number(reply.number).filter(sandbox=reply.sandbox).exists():
        return
    digest = ids.number_digest(reply.number)
    PossibleOptOut.objects.create(digest=digest, sandbox=reply.sandbox, reply=reply)
    origin.record(ConsentRecord.Kind.POSSIBLE, digest).save()
    opt_outs.audit(ConsentRecord.Kind.POSSIBLE, origin, reply.number)


def hold_waiting(number: str, *, sandbox: bool) -> None:
    """Hold what already waits for the number, so that it shows as held now and not only when it is due."""

    def hold(book: Book, message: Message) -> None:
        if message.state in (State.QUEUED, State.HELD) and of_number(number).filter(sandbox=sandbox).exists():
            progress.hold_waiting(book, message, Hold.POSSIBLE_OPT_OUT)

    for_each(opt_outs.waiting_for([number], sandbox=sandbox), hold)


def confirm(shown: Collection[int], *, by: str, note: str = "") -> Reply:
    """Suppress the sender of these possible opt-outs, and return their latest reply among them.

    The request is the person's own, so their START to the same number of ours lifts it.
    """
    check_note(note)
    with transaction.atomic():
        replies = _take(shown)
        origins = [_origin(reply, by, note) for reply in replies]
        number = replies[-1].number
        opt_outs.announce([number], origins[-1])
        for origin in origins:
            opt_outs.insert([number], origin)
        opt_outs.audit(ConsentRecord.Kind.OPTED_OUT, origins[-1], number)
    opt_outs.stop_waiting([number], sandbox=origins[-1].sandbox)
    return replies[-1]


@transaction.atomic
def dismiss(shown: Collection[int], *, by: str, note: str = "") -> Reply:
    """Record that these were no requests to stop, and return the latest reply. This releases no held text."""
    check_note(note)
    reply = _take(shown)[-1]
    origin = replace(_origin(reply, by, note), source=OptOut.Source.CONSOLE)
    origin.record(ConsentRecord.Kind.CLEARED, ids.number_digest(reply.number)).save()
    opt_outs.audit(ConsentRecord.Kind.CLEARED, origin, reply.number)
    return reply


def _take(shown: Collection[int]) -> list[Reply]:
    """Remove one handset's rows from the queue. Of two people who decide at once, the second is refused."""
    rows = list(PossibleOptOut.objects.filter(id__in=shown).select_for_update().order_by("id"))
    if not rows:
        raise NotPossible("This possible opt-out has been decided already, so nothing was changed.")
    if len({(row.digest, row.sandbox) for row in rows}) > 1:
        raise NotPossible("Decide one person's possible opt-outs at a time.")
    PossibleOptOut.objects.filter(id__in=[row.id for row in rows]).delete()
    return [row.reply for row in rows]


def _origin(reply: Reply, by: str, note: str) -> Origin:
    return Origin(OptOut.Source.REPLY, by, note, reply.sandbox, reply.provider, reply.to, reply.id)
