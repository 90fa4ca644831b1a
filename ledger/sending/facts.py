"""What the guards need to know about some messages, each kind read once for all of them, on first use."""

from collections import Counter, defaultdict
from datetime import timedelta
from functools import cached_property

from ledger import ids
from ledger.core.book import Book
from ledger.models import Device, Message
from ledger.states import Channel
from ledger.values import phones

RECIPIENT_WINDOW = timedelta(hours=1)
LOOK_ALIKE_WINDOW = timedelta(minutes=10)
# A message that still waits goes on counting, or a night's worth would reach one person all at once.
WAITING_WINDOW = timedelta(days=1)


class Facts:
    def __init__(self, book: Book, messages: list[Message]) -> None:
        self.book = book
        self.agent = book.agent
        self.daily_limit, self.recipient_limit = book.agent.limit("daily_limit"), book.agent.limit("recipient_limit")
        self._messages = messages

    def has_opted_out(self, message: Message) -> bool:
        return message.recipient in self._opted_out

    def sends_this_hour(self, message: Message) -> int:
        """Those other than this message, which a replay finds among them."""
        return self._history[0][_person(message)] - self._is_counted(message)

    def has_look_alike(self, message: Message) -> bool:
        return message.fingerprint in self._history[1]

    def segments_to_spend(self, message: Message) -> int:
        """A replay has already been counted, unless that was on another day."""
        return 0 if message.admitted_at and message.admitted_at.date() == self.book.tally.day else message.segments

    def remember(self, message: Message) -> None:
        """Make a message that was just admitted count against those decided after it."""
        counts, fingerprints = self._history
        counts[_person(message)] += not self._is_counted(message)
        fingerprints.add(message.fingerprint)

    def devices(self, message: Message) -> list[Device]:
        """The live devices that a push may go to."""
        return [
            device
            for device in self._devices[message.recipient]
            if message.platform in ("", device.platform)
            and message.device_id in ("", device.device_id)
            and (message.devices is None or device.id in message.devices)
        ]

    def time_zones(self, message: Message) -> tuple[str, ...]:
        if message.channel == Channel.SMS:
            return phones.time_zones(message.recipient)
        return tuple(device.time_zone for device in self.devices(message) if device.time_zone)

    def _is_counted(self, message: Message) -> bool:
        return message.admitted_at is not None and message.admitted_at > self.book.now - RECIPIENT_WINDOW

    def _recipients(self, channel: Channel) -> set[str]:
        return {m.recipient for m in self._messages if m.channel == channel and m.recipient}

    @cached_property
    def _opted_out(self) -> set[str]:
        digests = {number: ids.number_digest(number) for number in self._recipients(Channel.SMS)}
        found = self.book.store.opted_out(digests.values(), sandbox=self.agent.sandbox)
        return {number for number, digest in digests.items() if digest in found}

    @cached_property
    def _history(self) -> tuple[Counter[str], set[int | None]]:
        counts: Counter[str] = Counter()
        fingerprints: set[int | None] = set()
        people = {form: _person(m) for m in self._messages for form in ids.forms(m.channel, m.recipient)}
        for recipient, fingerprint, count in self.book.store.recent_sends(
            self.agent.id,
            people,
            {message.fingerprint for message in self._messages if message.fingerprint is not None},
            since=self.book.now - RECIPIENT_WINDOW,
            waiting_since=self.book.now - WAITING_WINDOW,
            alike_since=self.book.now - LOOK_ALIKE_WINDOW,
        ):
            counts[people[recipient]] += count
            fingerprints.add(fingerprint)
        return counts, fingerprints - {None}

    @cached_property
    def _devices(self) -> dict[str, list[Device]]:
        by_user = defaultdict(list)
        for device in self.book.store.select(Device, "user_id", self._recipients(Channel.PUSH)):
            if device.agent_id == self.agent.id and device.status == Device.Status.LIVE:
                by_user[device.user_id].append(device)
        return by_user


def _person(message: Message) -> str:
    return ids.person(message.channel, message.recipient)
