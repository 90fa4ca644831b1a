"""A few sentences that tell a model what happened and what to do. No outside text enters them."""

from collections.abc import Callable
from typing import NamedTuple

from api.fields import moment
from api.standing import Standing
from ledger.providers.base import PARTIAL
from ledger.sending import guards
from ledger.states import WENT_OUT, Channel, Halt, Hold, State, Succession


def may_ask_again(message):  # type: ignore
    return True


class Told(NamedTuple):
    # Follows "This text".
    happened: str
    advice: str = "Do not send it again."


_REPEATING_FAILS = "Repeating it will not send it."
_TELL_A_PERSON = "Repeating it will not send it; tell a person if it still matters."
_SUPERSEDED: dict[str, str] = {
    Succession.RESEND: "A person has ordered a new message in its place (see resent_as), so do not send it again.",
    Succession.EDIT: "A person has edited it into a new message (see followed_by), so do not send it again.",
    Succession.REPLACEMENT: "A new message has taken its place (see followed_by), so do not send it again.",
    Succession.NEW_WORDING: "A further text in other words has been asked for since, so do not send it again.",
}
_CORRECTING = (
    "Only if a fact in it is wrong or there is news, send the new text with why_again, and a person will review it. "
    "Never do that to say the same in other words."
)
_AFTER_DENIAL = "Only if their reason asks for a change, send the changed text with why_again, and they will review it."


def hint(standing: Standing) -> str:
    decision, message = standing.decision, standing.message
    happened, advice = _BY_STATE[message.state](standing) if decision.stored else _only_counted(standing)
    if message.sandbox:
        happened += " (in the sandbox, which reaches no real device)"
    if decision.text_differs:
        happened += "; your new wording " + ("was not sent" if message.state in WENT_OUT else "will not be sent")
    if decision.devices_differ:
        happened += "; it is only for the device or platform first named, and another needs its own step_id"
    if standing.followed_as and not standing.opted_out:
        advice = _SUPERSEDED[standing.followed_as]
    sentences = [_preface(standing), f"This {_noun(standing)} {happened}.", advice, _way_out(standing)]
    return " ".join(filter(None, [*sentences, _reopening(standing)]))


def withheld(standing: Standing) -> str:
    """For a caller who must learn nothing of the text that has its key."""
    sentences = [
        "This call sent nothing, because a text to this recipient was asked for shortly before, perhaps in another "
        "conversation. `status` is about that text."
    ]
    if standing.opted_out:
        sentences.append("The recipient has opted out, so do not text them again.")
    elif _is_open_to_correction(standing):
        sentences.append(
            "Only if yours is a correction or about something else, send it with why_again, and a person will review "
            "it. Never do that to say the same in other words."
        )
    return " ".join(filter(None, [*sentences, _reopening(standing)]))


def dry_run(standing: Standing, would: str) -> str:
    if standing.decision.repeat:
        return f"A real call would repeat an earlier one, and send nothing new. {hint(standing)}"
    outcome = "be admitted for sending" if would == "send" else f"be answered with status {would}"
    return f"Nothing was sent or claimed. A real call now would {outcome}."


def _noun(standing: Standing) -> str:
    return "text" if standing.message.channel == Channel.SMS else "notification"


def _preface(standing: Standing) -> str:
    if standing.message.succession == Succession.EDIT:
        return "A person edited your words, and this answer is about their version."
    return ""


def _way_out(standing: Standing) -> str:
    """Mention why_again only to a caller who has other words, or who was given a reason to find some."""
    if standing.message.state == State.DENIED and _has_reason(standing):
        offer = _AFTER_DENIAL
    elif standing.decision.text_differs:
        offer = _CORRECTING
    else:
        return ""
    return offer if _is_open_to_correction(standing) else ""


def _is_open_to_correction(standing: Standing) -> bool:
    message = standing.message
    refused = standing.opted_out or (message.code != Halt.OPTED_OUT and message.code in guards.REFUSALS)
    return not refused and not message.successor_id and may_ask_again(message)


def _reopening(standing: Standing) -> str:
    """Say when a run that smsguard opened ends, which frees its keys."""
    closes_at, message = standing.decision.run.closes_at, standing.message
    if not closes_at or closes_at <= standing.now or not standing.decision.stored:
        return ""
    if message.code in guards.REFUSALS or message.in_reply_to:
        return ""
    return f"A new {_noun(standing)} to this recipient will be possible after {moment(closes_at)}."


def _only_counted(standing: Standing) -> Told:
    cause = ", because this run has spent its budget" if standing.message.code == Hold.BUDGET else ""
    return Told(f"was not sent{cause}, and nobody will review it", "Stop sending, and tell a person.")


def _held(standing: Standing) -> Told:
    message, run = standing.message, standing.decision.run
    booked = f" at {moment(message.send_at)}" if message.send_at and message.send_at > standing.now else ""
    fate = f"will be sent{booked} if a person approves it before it expires"
    if message.code == Hold.POSSIBLE_OPT_OUT:
        return Told(
            "has not gone out, because the recipient may have asked to get no more texts; a person will decide",
            "Do not send it again, and do not try to reach them another way.",
        )
    if message.code == Hold.BUDGET and run.used >= run.limit:
        return Told(
            f"has not gone out, because this run has spent its budget; it {fate}",
            "Do not send it again, and send nothing more in this run.",
        )
    return Told(f"has not gone out, and {fate}")


def _queued(standing: Standing) -> Told:
    message, due_at = standing.message, standing.message.due_at
    if standing.decision.paused:
        return Told("is waiting, because an operator has paused sending")
    if due_at and message.code == Hold.QUIET_HOURS:
        fate = "but expires before then" if message.expires_at <= due_at else "and will then be sent"
        return Told(f"waits for the recipient's quiet hours to end at {moment(due_at)}, {fate}")
    if due_at and message.expires_at <= due_at:
        return Told("has not gone out, and expires before it can be tried again", _TELL_A_PERSON)
    if due_at and message.send_at and message.send_at > standing.now:
        return Told(f"has not gone out yet: it is booked for {moment(due_at)}")
    return Told("has not gone out yet, and smsguard will keep trying by itself")


def _sending(standing: Standing) -> Told:
    return Told("is being handed to the provider now")


def _went_out(standing: Standing) -> Told:
    message = standing.message
    happened = "went out"
    if standing.decision.repeat:
        happened = f"already went out at {moment(message.left_at)}" if message.left_at else "already went out"
    if message.state == State.DELIVERED:
        return Told(f"{happened}, and was delivered")
    return Told(f"{happened}, but only in part" if message.code == PARTIAL else happened)


def _unknown(standing: Standing) -> Told:
    if standing.message.reviewed_at:
        return Told("may or may not have gone out, and no further check is planned", _TELL_A_PERSON)
    return Told("may or may not have gone out, and a person will check")


def _dead(standing: Standing) -> Told:
    message = standing.message
    if message.reviewed_at or message.redacted_at:
        return Told("did not go out, and no further try is planned", _TELL_A_PERSON)
    return Told("did not go out; an operator can fix the cause and replay it")


def _undelivered(standing: Standing) -> Told:
    if standing.message.code == Halt.OPTED_OUT:
        return _opted_out(standing, "did not reach the phone")
    next_step = standing.next_step or "Use another way if it matters."
    return Told("went out but did not arrive", f"Do not send it again. {next_step}")


def _rejected(standing: Standing) -> Told:
    if standing.message.code == Halt.OPTED_OUT:
        return _opted_out(standing, "did not go out")
    return Told("was rejected and did not go out", f"{_REPEATING_FAILS} {standing.next_step or 'See detail.'}")


def _opted_out(standing: Standing, outcome: str) -> Told:
    if standing.opted_out:
        return Told(f"{outcome}, because the recipient has opted out", "Do not text this person again.")
    return Told(f"{outcome}, because of an opt-out that has since been lifted", _TELL_A_PERSON)


def _denied(standing: Standing) -> Told:
    advice = "Do not send it again; their reason is in detail." if _has_reason(standing) else "Do not send it again."
    return Told("was denied by a person and did not go out", advice)


def _has_reason(standing: Standing) -> bool:
    return standing.detail != Halt.DENIED.label


def _expired(standing: Standing) -> Told:
    return Told("expired and did not go out", _TELL_A_PERSON)


def _cancelled(standing: Standing) -> Told:
    if standing.message.code == Halt.CANCELLED:
        return Told("was cancelled and did not go out", _REPEATING_FAILS)
    if standing.message.code == Halt.ERASED:
        return Told("did not go out, because the recipient's data was erased")
    return Told("did not go out, and will not", _TELL_A_PERSON)


_BY_STATE: dict[str, Callable[[Standing], Told]] = {
    State.HELD: _held,
    State.QUEUED: _queued,
    State.SENDING: _sending,
    State.ACCEPTED: _went_out,
    State.DELIVERED: _went_out,
    State.UNKNOWN: _unknown,
    State.DEAD: _dead,
    State.UNDELIVERED: _undelivered,
    State.REJECTED: _rejected,
    State.DENIED: _denied,
    State.EXPIRED: _expired,
    State.CANCELLED: _cancelled,
}
