"""A message's life in plain words: whether it left, and each thing that happened to it."""

from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from ledger.core import progress
from ledger.models import Attempt, Device, Event, Message
from ledger.states import Halt, Hold, State, Succession
from ledger.templatetags.console import actor_name, money, provider_name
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
    progress.MARKED_SENT: "Yes, a person found that it left. {provider} has not confirmed that.",
    progress.MARKED_NOT_SENT: "No, a person found that it did not leave. {provider} has not confirmed that.",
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
    Kind.UNMARKED: ("{actor} took back the finding that it was sent", "warn"),
    Kind.EDITED: ("Edited into a new message, and approved, by {actor}", "info"),
    Kind.REPLACED: ("The host replaced it with a new message", "info"),
    Kind.ERASED: ("The recipient's data was erased by {actor}", ""),
}
_RECEIPT_TONES = {"delivered": "good", "undelivered": "bad"}
# How a successor's timeline begins, how its page points back, and how its predecessor's page points forward.
_SUCCESSIONS: dict[str, tuple[str, str, str]] = {
    Succession.RESEND: ("Ordered as a resend", "It is an operator's resend of", "An operator resent it as"),
    Succession.EDIT: ("Made as an edit of a held text", "It is an approver's edit of", "An approver edited it into"),
    Succession.REPLACEMENT: (
        "{agent} asked for it in place of an earlier message",
        "The host asked for it in place of",
        "The host replaced it with",
    ),
    Succession.NEW_WORDING: (
        "{agent} asked for it in other words, under a key that already had a text",
        "The agent asked for it in other words, after",
        "The agent asked again in other words, which became",
    ),
}
# For each finding: its verdict, the outcomes that contradict it, and what that means.
_OVERTURNS = {
    Kind.MARKED_NOT_SENT: (Attempt.Verdict.NOT_SENT, {Outcome.ACCEPTED}, "It was marked as not sent, but it went out."),
    Kind.MARKED_SENT: (
        Attempt.Verdict.SENT,
        set(Outcome) - {Outcome.ACCEPTED, Outcome.UNKNOWN},
        "It was marked as sent, but the provider never took it.",
    ),
}


class Entry(NamedTuple):
    at: datetime
    title: str
    tone: str = ""
    detail: str = ""
    # Someone's own words.
    quote: str = ""
    attempt: Attempt | None = None


class Link(NamedTuple):
    """A sentence that ends in a link to a message's predecessor or successor."""

    words: str
    label: str
    message: Message


def verdict(message: Message) -> str:
    """Answer "did this leave our system?"."""
    if message.sandbox:
        return f"No. This is a test message, which reaches no real phone. In the sandbox it is {message.state}."
    if message.code == Halt.REPLACED:
        return "No, it did not leave. Another message took its place."
    words = _BY_A_PERSON.get(message.code) or _VERDICTS[State(message.state)]
    return words.format(provider=provider_name(message.provider))


def links(message: Message) -> list[Link]:
    found = []
    if message.predecessor:
        found.append(Link(_SUCCESSIONS[message.succession][1], "an earlier message", message.predecessor))
    if message.successor:
        found.append(Link(_SUCCESSIONS[message.successor.succession][2], "a new message", message.successor))
    return found


def of(
    message: Message, events: Sequence[Event], attempts: Sequence[Attempt], devices: dict[int, Device]
) -> list[Entry]:
    """Return what happened to a message, oldest first."""
    origin = next((event for event in events if _is_origin(message, event)), None)
    entries = [_beginning(message, origin)]
    entries += [_of_event(message, event) for event in events if event is not origin]
    entries += [_of_attempt(attempt, devices.get(attempt.target)) for attempt in attempts]
    entries += _overturned(message, events, attempts)
    if message.successor and message.successor.succession == Succession.NEW_WORDING:
        entries.append(Entry(message.successor.created_at, "The agent asked again in other words, as a new message"))
    if message.last_repeat_at:
        title = f"The agent repeated the call {counted(message.repeats, 'time')} in all"
        entries.append(Entry(message.last_repeat_at, title, detail="No repeat sent anything."))
    if message.redacted_at:
        entries.append(Entry(message.redacted_at, "Its text was removed"))
    return [entries[0], *sorted(entries[1:], key=attrgetter("at"))]


def _is_origin(message: Message, event: Event) -> bool:
    """Say whether this is the event that made the message, as a successor."""
    return event.kind in (Kind.RESENT, Kind.EDITED) and event.at <= message.created_at


def _beginning(message: Message, origin: Event | None) -> Entry:
    if not message.predecessor_id:
        return Entry(message.created_at, f"{message.agent.name} asked for it")
    title = _SUCCESSIONS[message.succession][0].format(agent=message.agent.name)
    if origin:
        return Entry(message.created_at, f"{title} by {actor_name(origin.actor)}", quote=origin.note)
    return Entry(message.created_at, title, quote="" if message.sensitive else message.why_again)


def _overturned(message: Message, events: Sequence[Event], attempts: Sequence[Attempt]) -> list[Entry]:
    """Return an entry for a person's finding, if the provider has since contradicted it."""
    finding = next((event for event in reversed(events) if event.kind in _OVERTURNS), None)
    if finding is None:
        return []
    found, contradictions, detail = _OVERTURNS[Kind(finding.kind)]
    attempt = next((a for a in attempts if a.verdict == found and a.outcome in contradictions), None)
    if attempt is None:
        return []
    receipts = (event.at for event in events if event.kind == Kind.RECEIPT and event.id > finding.id)
    title = f"{provider_name(attempt.provider)} overturned the finding of {actor_name(finding.actor)}"
    return [Entry(next(receipts, max(message.changed_at, finding.at)), title, "warn", detail)]


def _of_event(message: Message, event: Event) -> Entry:
    if event.kind == Kind.RECEIPT:
        delivery = event.data.get("delivery") or ""
        said = ", ".join(filter(None, [event.data.get("state"), event.data.get("code")]))
        title = f"Receipt: {delivery or 'not delivered yet'}"
        return Entry(event.at, title, _RECEIPT_TONES.get(delivery, ""), said and f"The provider said: {said}.")
    words, tone = _DEEDS.get(Kind(event.kind), (f"{event.get_kind_display()} by {{actor}}", ""))
    return Entry(event.at, words.format(actor=actor_name(event.actor)), tone, _detail(event), note_of(event, message))


def note_of(event: Event, message: Message | None) -> str:
    """Return an event's note, unless it holds the agent's words about a sensitive message."""
    is_secret = message is not None and message.sensitive and event.actor == Event.BY_AGENT
    return "" if is_secret else event.note


def _detail(event: Event) -> str:
    if event.kind == Kind.HELD:
        return " ".join(f"{Hold(hold).label}." for hold in event.data["holds"])
    if event.kind == Kind.HALTED:
        return str(Halt(event.data["reason"]).label)
    if event.kind == Kind.APPROVED and event.data.get("holds") == [Hold.POSSIBLE_OPT_OUT]:
        return "By finding that the recipient's reply was no request to stop."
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
