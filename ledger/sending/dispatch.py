"""Turns due messages into calls: checks the guards once more, picks a provider and records the attempt."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ledger import deadlines, ids
from ledger.core import progress, store
from ledger.core.book import Book
from ledger.core.breakers import Breakers, Slot
from ledger.models import Attempt, Device, Message
from ledger.providers import registry
from ledger.providers.base import Outbound, Provider
from ledger.sending import guards, waits
from ledger.sending.facts import Facts
from ledger.states import IN_LINE, Channel, Halt, Hold, State

LONGEST_WAIT_FOR_BREAKER = timedelta(seconds=30)
_WAITS = (waits.wait_for_its_time, waits.wait_for_a_person, waits.wait_in_line)


@dataclass(frozen=True, slots=True)
class Call:
    """Permission to call a provider once, valid only after its book has committed."""

    agent_id: int
    provider: Provider
    outbound: Outbound
    lease_until: datetime


def dispatch(book: Book, message: Message, facts: Facts) -> list[Call]:
    """Record an attempt for each of the message's targets that may be called now, and return those calls."""
    if message.due_at is None or message.due_at > book.now:
        return []
    refusal = guards.refusal(book, message, facts)
    if refusal:
        progress.halt_and_note(book, message, refusal)
        return []
    if book.paused or any(put_off(book, message, facts) for put_off in _WAITS):
        return []
    if message.code in (Hold.QUIET_HOURS, IN_LINE):
        progress.conclude(book, message)
    addresses = _addresses(book, message, facts)
    if not addresses:
        progress.halt_and_note(book, message, Halt.NO_PROVIDER)
        return []
    return _call_waiting_targets(book, message, addresses)


def provider_for(device: Device, *, sandbox: bool) -> Provider | None:
    return registry.sandbox() if sandbox else registry.get(device.platform)


def _addresses(book: Book, message: Message, facts: Facts) -> dict[int, tuple[str, str]]:
    """For each target that can be reached: its number or token, and the provider that a first call uses."""
    if message.channel == Channel.SMS:
        return {progress.THE_PHONE: (message.recipient, progress.ANY_PROVIDER)}
    reachable = {
        device.id: (device.token, provider.name)
        for device in facts.devices(message)
        if (provider := provider_for(device, sandbox=message.sandbox))
    }
    # Fixed at the first call, and from then on it only loses devices that are gone and got nothing.
    settled = [t for t, p in progress.by_target(book, message).items() if p.state != State.QUEUED]
    if reachable:
        message.devices = sorted({*reachable, *settled})
    return reachable


def _call_waiting_targets(book: Book, message: Message, addresses: dict[int, tuple[str, str]]) -> list[Call]:
    calls: list[Call] = []
    waits: list[datetime] = []
    for target, standing in progress.by_target(book, message).items():
        if target not in addresses or not standing.next_calls:
            continue
        address, first_provider = addresses[target]
        options = {first_provider or name: at for name, at in standing.next_calls.items()}
        if not any(map(registry.get, options)):
            progress.halt_and_note(book, message, Halt.NO_PROVIDER)
            return calls
        choice = _choose(book, message, options)
        if isinstance(choice, datetime):
            waits.append(choice)
        else:
            calls.append(_begin(book, message, target, address, *choice))
    if calls or not waits:
        progress.conclude(book, message)
    if waits and min(waits) > book.now:
        message.due_at = min(waits)
    return calls


def _choose(book: Book, message: Message, options: dict[str, datetime]) -> tuple[Provider, Slot] | datetime:
    """The provider to call now, or the time to look again."""
    later = []
    for name, ready_at in options.items():
        provider = registry.get(name)
        if not provider:
            continue
        if ready_at > book.now:
            later.append(ready_at)
            continue
        slot = book.breakers.take(name)
        if slot in (Slot.SEND, Slot.PROBE):
            return provider, slot
        if slot == Slot.TOO_SOON and _sets_the_pace(book, message, provider):
            # A busy provider is no reason to fail over. Its pace is the lane's, so the message keeps its place.
            return book.now
        outage = book.now - (book.breakers.opened_at(name) or book.now)
        later.append(book.now + min(timedelta(seconds=0.5) + outage / 10, LONGEST_WAIT_FOR_BREAKER))
    return min(later)


def lane_providers(channel: str, breakers: Breakers, chosen: Sequence[str] = ()) -> list[Provider]:
    """Return those that a new message could go to now: for texts, each up to the first whose breaker is closed."""
    if channel == Channel.PUSH:
        return registry.for_push()
    providers = progress.sms_providers(chosen)
    closed = (place for place, provider in enumerate(providers, 1) if not breakers.opened_at(provider.name))
    return providers[: next(closed, None)]


def _sets_the_pace(book: Book, message: Message, provider: Provider) -> bool:
    usable = lane_providers(message.channel, book.breakers, book.agent.providers)
    return [other for other in usable if not book.breakers.opened_at(other.name)] == [provider]


def _begin(book: Book, message: Message, target: int, address: str, provider: Provider, slot: Slot) -> Call:
    attempts = book.attempts(message)
    earlier = [attempt for attempt in attempts if attempt.target == target]
    lease_until = book.now + deadlines.lease()
    attempt = store.table(Attempt).new(
        id=ids.new_id(),
        message_id=message.id,
        number=len(attempts) + 1,
        round=message.round,
        channel=message.channel,
        target=target,
        provider=provider.name,
        sender=_sender(book, message, provider, earlier),
        probe=slot == Slot.PROBE,
        started_at=book.now,
        lease_until=lease_until,
    )
    attempts.append(attempt)
    book.save(attempt)
    outbound = Outbound(
        message_id=message.id,
        attempt_id=attempt.id,
        to=address,
        text=message.text,
        title=message.title,
        sender=attempt.sender,
        expires_at=message.expires_at,
        earlier_calls=len(earlier),
        sensitive=message.sensitive,
    )
    return Call(message.agent_id, provider, outbound, lease_until)


def _sender(book: Book, message: Message, provider: Provider, earlier: list[Attempt]) -> str:
    for attempt in earlier:
        if attempt.pinned or (attempt.outcome == Attempt.Outcome.UNKNOWN and not attempt.verdict):
            # The provider may know this key, and would refuse it with any other content.
            return attempt.sender
    if message.channel == Channel.PUSH:
        return ""
    if message.in_reply_to and message.sender:
        return message.sender
    # The agent's default is read now, so that mending it mends the dead letters that it caused.
    asked = message.sender or book.agent.default_sender
    if provider in progress.sms_providers(book.agent.providers)[1:]:
        # A sender that the agent names belongs to the first provider's account.
        return provider.default_sender or asked
    return asked or provider.default_sender
