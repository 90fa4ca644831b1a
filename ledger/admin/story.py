"""A message's life in plain words: whether it left, and each thing that happened to it."""

from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from ledger.models import Attempt, Device, Event, Message
from ledger.states import Halt, Hold, State
from ledger.templatetags.console import money, provider_name
from ledger.values.plurals import counted

Kind, Outcome = Event.Kind, Attempt.Outcome

_VERDICTS = {
    State.HELD: "No, not yet. It waits for a person to approve it.",
    State.QUEUED: "No, not yet. It is queued, and smsguard will send it.",
    State.SENDING: "It is leaving now. A call to the provider is in flight.",
    State.ACCEPTED: "Yes, it left. {provider} accepted it, and has not confirmed delivery.",
    State.DELIVERED: "Yes, it left, and {provider} says that it was delivered.",
    State.UNDELIVERED: "Yes, it left, but {provider} could not deliver it.",
    State.UNKNOWN: "It may have left. {provider} was called and gave no usable answer.",
    State.DEAD: "No, it did not leave. It is a dead letter, which an operator can replay.",
    State.REJECTED: "No, it did not go out. It was rejected.",
    State.DENIED: "No, it did not leave. A person denied it.",
    State.EXPIRED: "No, it did not leave. It expired first.",
    State.CANCELLED: "No, it did not go out. It was cancelled.",
}
_BY_A_PERSON = {
    "marked_sent": "Yes, a person found that it left. {provider} has not confirmed that.",
    "marked_not_sent": "No, a person found that it did not leave. {provider} has not confirmed that.",
}
_CALLS = {
    Outcome.PENDING: ("{provider} is being called", "info"),
    Outcome.ACCEPTED: ("{provider} accepted it", "good"),
    Outcome.RETRY: ("{provider} did not take it this time", "warn"),
    Outcome.PERMANENT: ("{provider} rejected it", "bad"),
    Outcome.FIXABLE: ("{provider} refused it, for a cause that an operator can fix", "bad"),
    Outcome.CONFIG: ("{provider} refused the account's credentials or credit", "bad"),
    Outcome.UNKNOWN: ("{provider} gave no usable answer", "warn"),
    Outcome.SKIPPED: ("{provider} was not called after all", ""),
}
_DEEDS = {
    Kind.REWORDED: ("The agent repeated it in other words, which were not sent", ""),
    Kind.HELD: ("Held for a person", "warn"),
    Kind.APPROVED: ("Approved by {actor}", "good"),
    Kind.DENIED: ("Denied by {actor}", "bad"),
    Kind.HALTED: ("Stopped", "bad"),
    Kind.CANCELLED: ("Cancellation asked by {actor}", ""),
    Kind.LAPSED: ("The call's answer was lost", "warn"),
    Kind.FINDING: ("Something does not add up", "warn"),
    Kind.REVIEWED: ("Marked as reviewed by {actor}", ""),
    Kind.REPLAYED: ("Replayed by {actor}", "info"),
    Kind.MARKED_SENT: ("Marked as sent by {actor}", "good"),
    Kind.MARKED_NOT_SENT: ("Marked as not sent by {actor}", ""),
    Kind.RESENT: ("Resent as a new message by {actor}", "info"),
    Kind.ERASED: ("The recipient's data was erased by {actor}", ""),
}
_RECEIPT_TONES = {"delivered": "good", "undelivered": "bad"}
_NAMES = {Event.BY_AGENT: "the agent", Event.BY_SMSGUARD: "smsguard", Event.BY_COMMAND: "the command line"}


class Entry(NamedTuple):
    at: datetime
    title: str
    tone: str = ""
    detail: str = ""
    # Someone's own words.
    quote: str = ""
    attempt: Attempt | None = None


def verdict(message: Message) -> str:
    """Answers "did this leave our system?"."""
    if message.sandbox:
        return f"No. This is a test message, which reaches no real phone. In the sandbox it is {message.state}."
    words = _BY_A_PERSON.get(message.code) or _VERDICTS[State(message.state)]
    return words.format(provider=provider_name(message.provider))


def timeline(
    message: Message, events: Sequence[Event], attempts: Sequence[Attempt], devices: dict[int, Device]
) -> list[Entry]:
    entries = [] if message.predecessor_id else [Entry(message.created_at, f"{message.agent.name} asked for it")]
    entries += [_of_event(message, event) for event in events]
    entries += [_of_attempt(attempt, devices.get(attempt.target)) for attempt in attempts]
    if message.last_repeat_at:
        title = f"The agent repeated the call {counted(message.repeats, 'time')} in all"
        entries.append(Entry(message.last_repeat_at, title, detail="No repeat sent anything."))
    if message.redacted_at:
        entries.append(Entry(message.redacted_at, "Its text was removed"))
    return sorted(entries, key=attrgetter("at"))


def _of_event(message: Message, event: Event) -> Entry:
    if event.kind == Kind.RESENT and event.data.get("copy") == str(message.id):
        return Entry(event.at, f"Ordered as a resend by {event.actor}", quote=event.note)
    if event.kind == Kind.RECEIPT:
        delivery = event.data.get("delivery") or ""
        said = ", ".join(filter(None, [event.data.get("state"), event.data.get("code")]))
        title = f"Receipt: {delivery or 'not delivered yet'}"
        return Entry(event.at, title, _RECEIPT_TONES.get(delivery, ""), said and f"The provider said: {said}.")
    words, tone = _DEEDS.get(Kind(event.kind), (f"{event.get_kind_display()} by {{actor}}", ""))
    return Entry(event.at, words.format(actor=_NAMES.get(event.actor, event.actor)), tone, _detail(event), event.note)


def _detail(event: Event) -> str:
    if event.kind == Kind.HELD:
        return " ".join(f"{Hold(hold).label}." for hold in event.data["holds"])
    if event.kind == Kind.HALTED:
        return str(Halt(event.data["reason"]).label)
    if event.data.get("grant"):
        return "By granting the run extra sends."
    return str(event.data.get("summary", ""))


def _of_attempt(attempt: Attempt, device: Device | None) -> Entry:
    words, tone = _CALLS[Outcome(attempt.outcome)]
    facts = [
        device and f"device {device.device_id}",
        attempt.latency_ms is not None and f"{attempt.latency_ms:,} ms",
        attempt.error_code,
        attempt.idempotent_replay and "the provider's record of an earlier call, not a new send",
        attempt.cost_micros is not None and f"cost {money(attempt.cost_micros, attempt.currency)}",
    ]
    title = words.format(provider=provider_name(attempt.provider))
    detail = " · ".join(str(fact) for fact in facts if fact)
    return Entry(attempt.started_at, title, tone, detail, attempt.error_detail, attempt)
