"""Erases one person from every table. Dedupe keys, opt-outs and the bill's figures stay."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from axes.models import AccessAttempt
from django.conf import settings
from django.db.models import Model, QuerySet

from ledger import ids
from ledger.core import progress
from ledger.core.book import Book, for_each, in_books, open_book
from ledger.core.changes import check_note
from ledger.core.content import check_storable
from ledger.errors import Invalid
from ledger.models import Agent, Attempt, Device, Discrepancy, Event, Message, OptOut, Reply, Run, Template
from ledger.recipients import opt_outs, redaction, search
from ledger.recipients.mentions import ERASED, Mentions
from ledger.states import Channel, Halt
from ledger.values import phones

_LABELS = ["step_id", "purpose", "code", "detail"]
_SENT_AS_IS = ["title", "text", "variables", "sender", "device_id"]
_ATTEMPT_FIELDS = ["error_detail", "error_code", "provider_state", "sender"]
# Outside the books. An entry in one of an agent's lists is replaced and not removed: an empty list allows everything.
_OTHER_TABLES: dict[type[Model], list[str]] = {
    Agent: ["allowed_recipients", "allowed_senders", "default_sender"],
    Event: ["note", "data"],
    OptOut: ["note"],
    Reply: ["text"],
    Template: ["title", "text"],
    AccessAttempt: ["get_data", "post_data", "path_info"],
}


@dataclass
class Erasure:
    messages: int = 0
    # Those of the messages that could still have been sent.
    stopped: int = 0
    devices: int = 0
    replies: int = 0
    # Other rows that quoted the number or id.
    mentions: int = 0
    # Other people's unfinished messages that quote it. What was approved is what is sent, so they are left.
    left: int = 0

    def __str__(self) -> str:
        done = (
            f"Erased {self.messages:,} message(s), of which {self.stopped:,} had to be stopped; "
            f"{self.replies:,} received text(s), {self.devices:,} device(s) and {self.mentions:,} other mention(s)."
        )
        left = f" {self.left:,} unfinished message(s) to other people still quote this person; erase again later."
        return done + left if self.left else done


def erase(recipient: str, *, channel: str, by: str, note: str = "") -> Erasure:
    """`recipient` is a number in any spelling, or a push user id. Safe to run again, also after a crash."""
    check_note(note)
    forms, mentions = _identify(recipient, channel)
    theirs = search.to_recipient(channel, forms[0]).values_list("id", flat=True)
    done = Erasure(stopped=sum(for_each(theirs.all(), partial(redaction.stop, reason=Halt.ERASED))))
    done.messages = len(in_books(theirs.all(), partial(_erase_messages, mentions, by)))
    if channel == Channel.SMS:
        done.replies = Reply.objects.filter(number__in=forms).update(number="", text="")
        _erase_opt_out(forms[0])
    else:
        done.devices = _delete_devices(forms[0])
    _erase_mentions(forms, mentions, done)
    Event.objects.create(kind=Event.Kind.ERASED, actor=by, note=mentions.scrub(note), data=asdict(done))
    return done


def messages_to(recipient: str, *, channel: str) -> QuerySet[Message]:
    return search.to_recipient(channel, _identify(recipient, channel)[0][0])


def _identify(recipient: str, channel: str) -> tuple[tuple[str, ...], Mentions]:
    if channel == Channel.SMS:
        try:
            number = phones.identify(recipient, settings.SMSGUARD_DEFAULT_REGION)
        except phones.BadNumber as error:
            raise Invalid("recipient", str(error)) from None
        return phones.spellings(number), Mentions.of_number(number)
    check_storable("recipient", recipient)
    if not 0 < len(user_id := recipient.strip()) <= 200:
        raise Invalid("recipient", "Give the user id, in at most 200 characters.")
    return (user_id,), Mentions.of_user(user_id)


def _erase_messages(mentions: Mentions, by: str, book: Book, messages: list[Message]) -> list[Message]:
    redaction.redact(book, messages, Halt.ERASED)
    Discrepancy.objects.filter(message__in=[message.id for message in messages]).update(masked_recipient="")
    for message in messages:
        message.recipient = message.device_id = ""
        _scrub_message(mentions, book, message)
        book.note(Event.Kind.ERASED, message, by=by)
    for run in book.runs({message.run_id for message in messages}).values():
        _scrub_run(mentions, book, run)
    return messages


def _erase_opt_out(number: str) -> None:
    opt_outs.of_number(number).update(number="", note="")
    about_it = Event.objects.filter(kind__in=[Event.Kind.OPTED_OUT, Event.Kind.OPTED_IN])
    about_it.filter(data__digest=ids.number_digest(number)).update(note="")


def _delete_devices(user_id: str) -> int:
    deleted, theirs = 0, Device.objects.filter(user_id=user_id)
    for agent_id in set(theirs.values_list("agent_id", flat=True)):
        with open_book(agent_id):
            own = theirs.filter(agent_id=agent_id)
            restored = Event.objects.filter(kind=Event.Kind.DEVICE_RESTORED)
            for device_id in own.values_list("id", flat=True):
                restored.filter(data__device=device_id).update(note="")
            deleted += own.delete()[0]
    return deleted


def _erase_mentions(forms: tuple[str, ...], mentions: Mentions, done: Erasure) -> None:
    """Reads whole tables, so the searching is done outside the books."""
    if not mentions.distinct:
        done.mentions = _erase_from_allow_lists(forms[0])
        return
    quoting = {
        *mentions.candidates(Message.objects.all(), _LABELS + _SENT_AS_IS).values_list("id", flat=True),
        *mentions.candidates(Attempt.objects.all(), _ATTEMPT_FIELDS).values_list("message_id", flat=True),
    }
    for changed, left in for_each(quoting, partial(_scrub_message, mentions)):
        done.mentions += changed
        done.left += left
    for run_id, agent_id in mentions.candidates(Run.objects.all(), ["name"]).values_list("id", "agent_id"):
        with open_book(agent_id) as book:
            done.mentions += _scrub_run(mentions, book, book.runs([run_id])[run_id])
    for model, fields in _OTHER_TABLES.items():
        done.mentions += _scrub_table(mentions, model._default_manager.all(), fields)


def _erase_from_allow_lists(user_id: str) -> int:
    listing = [agent for agent in Agent.objects.all() if user_id in agent.allowed_recipients]
    for agent in listing:
        agent.allowed_recipients = [ERASED if entry == user_id else entry for entry in agent.allowed_recipients]
        agent.save(update_fields=["allowed_recipients"])
    return len(listing)


def _scrub_message(mentions: Mentions, book: Book, message: Message) -> tuple[bool, bool]:
    """Returns whether anything changed, and whether anything had to be left."""
    frozen = progress.is_unfinished(book, message) and not message.redacted_at
    changed = _apply(book, message, mentions.changes(message, _LABELS if frozen else _LABELS + _SENT_AS_IS))
    for attempt in book.attempts(message):
        changed |= _apply(book, attempt, mentions.changes(attempt, ["error_detail"] if frozen else _ATTEMPT_FIELDS))
    return changed, frozen and bool(mentions.changes(message, _SENT_AS_IS))


def _scrub_run(mentions: Mentions, book: Book, run: Run) -> bool:
    # An agent finds a run by its id, a digest of the name that it gave. Names need only stay unique.
    changes: dict[str, Any] = {"name": f"erased-{run.id.hex}"} if mentions.changes(run, ["name"]) else {}
    if run.opened_for and run.closes_at and run.closes_at <= book.now:
        changes["opened_for"] = None
    return _apply(book, run, changes)


def _apply(book: Book, row: Message | Attempt | Run, changes: dict[str, Any]) -> bool:
    for field, value in changes.items():
        setattr(row, field, value)
        book.save(row)
    return bool(changes)


def _scrub_table(mentions: Mentions, rows: QuerySet[Any], fields: list[str]) -> int:
    # JSON is stored with escapes, which a search in the database would miss; there are few agents.
    found = rows if rows.model is Agent else mentions.candidates(rows, fields)
    return sum(rows.filter(pk=row.pk).update(**changes) for row in found if (changes := mentions.changes(row, fields)))
