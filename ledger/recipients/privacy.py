"""Erases one person from every table. Dedupe keys, opt-outs and the bill's figures stay."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet

from ledger import ids
from ledger.core.book import Book, for_each, in_books, open_book
from ledger.core.changes import check_note
from ledger.core.content import check_storable
from ledger.errors import Invalid, NotPossible
from ledger.models import Agent, ConsentRecord, Device, Discrepancy, Event, Message, Reply, ReplyPart
from ledger.recipients import opt_outs, possible_opt_outs, redaction, scrubbing, search
from ledger.recipients.mentions import ERASED, Mentions, NumberMentions, UserMentions
from ledger.states import WAITING, Channel, Halt, State
from ledger.values import phones
from ledger.values.plurals import counted

_MAY_BE_UNFINISHED = Q(state__in=[*WAITING, State.SENDING, State.UNKNOWN]) | Q(channel=Channel.PUSH)
_CONSENT_EVENTS = [Event.Kind.OPTED_OUT, Event.Kind.OPTED_IN, Event.Kind.POSSIBLE_OPT_OUT, Event.Kind.OPT_OUT_CLEARED]


@dataclass
class Erasure:
    messages: int = 0
    # Those of the messages that could still have been sent.
    stopped: int = 0
    # Messages to other numbers that one of theirs took the place of, and which had the same or an earlier text.
    copies: int = 0
    devices: int = 0
    replies: int = 0
    # Other rows that quoted the number or id.
    mentions: int = 0
    # Other people's unfinished messages that quote it.
    left: int = 0
    # Whether an undecided possible opt-out became an opt-out, since nobody can judge it without its words.
    opted_out: bool = False

    def __str__(self) -> str:
        sentences = [
            f"Erased {counted(self.messages, 'message')}, of which {self.stopped:,} had to be stopped; "
            f"{counted(self.replies, 'received text')}, {counted(self.devices, 'device')} "
            f"and {counted(self.mentions + self.copies, 'other mention')}."
        ]
        if self.opted_out:
            sentences.append("A reply that may have asked us to stop now counts as an opt-out.")
        if self.left:
            sentences.append(
                f"This person is still quoted in {counted(self.left, 'unfinished message')} to other people; "
                "erase again later."
            )
        return " ".join(sentences)


def erase(recipient: str, *, channel: str, by: str, note: str = "", agents: Collection[Agent] | None = None) -> Erasure:
    """Erase a phone number, in any spelling, or a push user id. This is safe to run again, also after a crash.

    A number is one person to every agent. A user id is not, so `agents` must say whose user is meant
    wherever more than one has that id.
    """
    check_note(note)
    name = _identify(recipient, channel)
    mentions = NumberMentions(name) if channel == Channel.SMS else UserMentions(name)
    theirs = messages_to(name, channel=channel, agents=agents)
    done = Erasure()
    if channel == Channel.SMS:
        _erase_messages(theirs, mentions, by, done)
        _erase_replies_and_consent(name, by, done)
        done.mentions, done.left = scrubbing.scrub_everywhere(mentions)
    else:
        _erase_user(name, _chosen(name, agents), theirs, mentions, by, done)
    Event.objects.create(kind=Event.Kind.ERASED, actor=by, note=mentions.scrub(note), data=asdict(done))
    return done


def messages_to(recipient: str, *, channel: str, agents: Collection[Agent] | None = None) -> QuerySet[Message]:
    """Return the messages that `erase` would erase, and raise what it would raise."""
    name = _identify(recipient, channel)
    theirs = search.to_recipient(channel, name)
    if channel == Channel.PUSH:
        return theirs.filter(agent__in=_chosen(name, agents))
    if agents is not None:
        raise Invalid("agent", "A phone number is erased for every agent, so name none.")
    return theirs


def agents_with_user(user_id: str) -> list[Agent]:
    """Return the agents that have a message, a device or an allow-list entry for this user id."""
    having = {
        *search.to_recipient(Channel.PUSH, user_id).values_list("agent_id", flat=True).distinct(),
        *Device.objects.filter(user_id=user_id).values_list("agent_id", flat=True),
    }
    return [one for one in Agent.objects.order_by("name") if one.id in having or user_id in one.allowed_recipients]


def _chosen(user_id: str, agents: Collection[Agent] | None) -> list[Agent]:
    if agents is not None:
        return list(agents)
    having = agents_with_user(user_id)
    if len(having) > 1:
        names = ", ".join(agent.name for agent in having)
        raise Invalid("agent", f"These agents each have a user with that id: {names}. Say whose user to erase.")
    return having


def _identify(recipient: str, channel: str) -> str:
    if channel == Channel.SMS:
        try:
            return phones.identify(recipient, settings.SMSGUARD_DEFAULT_REGION)
        except phones.BadNumber as error:
            raise Invalid("recipient", str(error)) from None
    check_storable("recipient", recipient)
    user_id = recipient.strip()
    if not 0 < len(user_id) <= 200:
        raise Invalid("recipient", "Give the user id, in at most 200 characters.")
    return user_id


def _erase_messages(theirs: QuerySet[Message], mentions: Mentions, by: str, done: Erasure) -> None:
    unfinished = theirs.filter(_MAY_BE_UNFINISHED).values_list("id", flat=True)
    done.stopped = sum(for_each(unfinished, partial(redaction.stop, reason=Halt.ERASED)))
    own = dict(theirs.values_list("id", "predecessor_id"))
    # First, because they can be found only while their successors still have a recipient.
    done.copies = len(in_books(_earlier_copies(own), partial(_erase_words, by)))
    done.messages = len(in_books(own, partial(_erase_recipient, mentions, by)))


def _earlier_copies(predecessors: Mapping[UUID, UUID | None]) -> set[UUID]:
    """Follow each chain back through messages to other recipients, such as a resend's first, mistyped number."""
    copies: set[UUID] = set()
    earlier = set(predecessors.values())
    while unseen := {key for key in earlier if key and key not in predecessors and key not in copies}:
        copies |= unseen
        earlier = set(Message.objects.filter(id__in=unseen).values_list("predecessor_id", flat=True))
    return copies


def _erase_words(by: str, book: Book, messages: list[Message]) -> list[Message]:
    redaction.redact(book, messages, Halt.ERASED)
    for message in messages:
        book.note(Event.Kind.ERASED, message, by=by)
    return messages


def _erase_recipient(mentions: Mentions, by: str, book: Book, messages: list[Message]) -> list[Message]:
    _erase_words(by, book, messages)
    Discrepancy.objects.filter(message__in=[message.id for message in messages]).update(masked_recipient="")
    for message in messages:
        message.recipient = message.device_id = ""
        scrubbing.scrub_message(mentions, book, message)
    for run in book.runs({message.run_id for message in messages}).values():
        scrubbing.scrub_run(mentions, book, run)
    return messages


def _erase_replies_and_consent(number: str, by: str, done: Erasure) -> None:
    for sandbox in (False, True):
        undecided = list(possible_opt_outs.of_number(number).filter(sandbox=sandbox).values_list("id", flat=True))
        with suppress(NotPossible):
            possible_opt_outs.confirm(undecided, by=by)
            done.opted_out = True
    spellings, digest = phones.spellings(number), ids.number_digest(number)
    done.replies = Reply.objects.filter(number__in=spellings).update(number="", text="")
    ReplyPart.objects.filter(number__in=spellings).update(number="", text="")
    opt_outs.of_number(number).update(number="", note="")
    ConsentRecord.objects.filter(digest=digest).update(note="")
    for event in Event.objects.filter(kind__in=_CONSENT_EVENTS, data__digest=digest):
        event.data.pop("number", None)
        Event.objects.filter(id=event.id).update(note="", data=event.data)


def _erase_user(
    user_id: str, agents: list[Agent], theirs: QuerySet[Message], mentions: Mentions, by: str, done: Erasure
) -> None:
    is_shared = any(agent not in agents for agent in agents_with_user(user_id))
    _erase_messages(theirs, mentions, by, done)
    for agent in agents:
        done.devices += _delete_devices(agent, user_id)
        done.mentions += _erase_from_allow_list(agent, user_id)
    if mentions.distinct:
        scrubbed = scrubbing.scrub_everywhere(mentions, [agent.id for agent in agents] if is_shared else None)
        done.mentions += scrubbed.rows
        done.left = scrubbed.left


def _delete_devices(agent: Agent, user_id: str) -> int:
    with open_book(agent.id):
        devices = Device.objects.filter(agent=agent, user_id=user_id)
        restored = Event.objects.filter(kind=Event.Kind.DEVICE_RESTORED)
        for device_id in devices.values_list("id", flat=True):
            restored.filter(data__device=device_id).update(note="")
        return devices.delete()[0]


def _erase_from_allow_list(agent: Agent, user_id: str) -> int:
    if user_id not in agent.allowed_recipients:
        return 0
    entries = [ERASED if entry == user_id else entry for entry in agent.allowed_recipients]
    return Agent.objects.filter(id=agent.id).update(allowed_recipients=entries)
