"""What the guards need to know about some messages. Each kind of fact is read on first use, once for all of them."""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum
from functools import cache
from uuid import UUID

from ledger import ids
from ledger.core.book import Transaction
from ledger.models import Device, Message
from ledger.sending import history
from ledger.states import Channel, State
from ledger.values import phones


class Consent(Enum):
    OPTED_OUT = "opted_out"
    # Opted out, and then erased: the number must not be stored again.
    ERASED = "erased"
    IN_DOUBT = "in_doubt"


class Facts:
    """`messages` are those that will probably be asked about. Any other costs reads of its own."""

    def __init__(self, transaction: Transaction, messages: Iterable[Message]) -> None:
        self._transaction, self._expected = transaction, list(messages)
        self._consent: dict[str, list[tuple[Consent, bool]]] = {}
        self._devices: dict[str, list[Device]] = {}
        self._history: dict[tuple[str, str], dict[UUID, Message]] = defaultdict(dict)
        self._history_read_for: set[UUID] = set()

    def consent(self, message: Message) -> list[Consent]:
        """Return what stands against texting this recipient. A test agent heeds the live list as well as its own."""
        if message.channel != Channel.SMS:
            return []
        if message.recipient not in self._consent:
            self._read_consent(self._recipients(message) - self._consent.keys())
        return [said for said, in_sandbox in self._consent[message.recipient] if message.sandbox or not in_sandbox]

    def others(self, message: Message) -> list[Message]:
        """Return the other messages to this person that left within the hour or are still to leave, as they now are."""
        if message.id not in self._history_read_for:
            self._read_history([m for m in (message, *self._expected) if m.id not in self._history_read_for])
        in_hand = self._transaction.rows.in_hand(Message)
        return [in_hand.get(key, other) for key, other in self._history[_person(message)].items() if key != message.id]

    def remember(self, message: Message) -> None:
        """Make a message that was just admitted count against those decided after it."""
        self._history[_person(message)][message.id] = message

    def devices(self, message: Message) -> list[Device]:
        """Return the live devices that a push may go to."""
        if message.recipient not in self._devices:
            self._read_devices(self._recipients(message) - self._devices.keys())
        return [
            device
            for device in self._devices[message.recipient]
            if device.agent_id == message.agent_id
            and message.platform in ("", device.platform)
            and message.device_id in ("", device.device_id)
            and (message.devices is None or device.id in message.devices)
        ]

    def time_zones(self, message: Message) -> tuple[str, ...]:
        if message.channel == Channel.SMS:
            return phones.time_zones(message.recipient)
        return tuple(device.time_zone for device in self.devices(message) if device.time_zone)

    def _recipients(self, message: Message) -> set[str]:
        return {other.recipient for other in (message, *self._expected) if other.channel == message.channel}

    def _read_consent(self, numbers: set[str]) -> None:
        store, digests = self._transaction.store, {number: ids.number_digest(number) for number in numbers}
        by_digest = defaultdict(list)
        for digest, said, in_sandbox in store.query(
            _consent_sql(store.among("text")), [store.pack(digests.values())] * 2
        ):
            by_digest[digest].append((Consent(said), bool(in_sandbox)))
        self._consent |= {number: by_digest[digest] for number, digest in digests.items()}

    def _read_history(self, messages: list[Message]) -> None:
        store = self._transaction.store
        # Another agent may be admitting the same words just now, under its own lock. One of us must see the other.
        store.lock_digests({m.fingerprint for m in messages if m.fingerprint and m.state != State.QUEUED})
        forms = {form for m in messages if m.recipient for form in ids.forms(m.channel, m.recipient)}
        for other in history.read(store, forms, self._transaction.now):
            self._history[_person(other)][other.id] = other
        self._history_read_for.update(message.id for message in messages)

    def _read_devices(self, user_ids: set[str]) -> None:
        self._devices |= {user_id: [] for user_id in user_ids}
        for device in self._transaction.store.select(Device, "user_id", user_ids):
            if device.status == Device.Status.LIVE:
                self._devices[device.user_id].append(device)


def _person(message: Message) -> tuple[str, str]:
    return message.channel, ids.person(message.channel, message.recipient)


@cache
def _consent_sql(among: str) -> str:
    return f"""
        SELECT digest, CASE number WHEN '' THEN '{Consent.ERASED.value}' ELSE '{Consent.OPTED_OUT.value}' END, sandbox
        FROM ledger_optout WHERE digest {among}
        UNION ALL
        SELECT digest, '{Consent.IN_DOUBT.value}', sandbox
        FROM ledger_possibleoptout WHERE digest {among}"""
