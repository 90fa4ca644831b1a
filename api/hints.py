"""A few sentences that tell a model what happened and what to do. No outside text enters them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from api.fields import moment
from api.standing import Standing
from ledger.providers.base import PARTIAL
from ledger.sending import guards
from ledger.sending.successors import may_ask_again
from ledger.states import IN_LINE, WENT_OUT, Channel, Halt, Hold, State, Succession


class Told(NamedTuple):
    # Follows "This text".
    happened: str
    advice: str = "Do not send it again."


_BARS = {*guards.REFUSALS, Halt.ERASED, Hold.POSSIBLE_OPT_OUT} - {Halt.EXPIRED}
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
    happened, advice = _BY_STATE[message.state](standing) if decision.stored else _not_stored(standing)
    if message.sandbox:
        happened += " (in the sandbox, which reaches no real device)"
    if decision.text_differs:
        happened += _other_words(standing)
    if decision.devices_differ:
        happened += "; it is only for the device or platform first named, and another needs its own step_id"
    if standing.followed_as and not standing.opted_out:
        advice = _SUPERSEDED[standing.followed_as]
    subject = f"This {_noun(standing)}"
    return " ".join([*_preface(standing), f"{subject} {happened}.", advice, *_way_out(standing), *_reopening(standing)])


def withheld(standing: Standing) -> str:
    """For a caller who must learn nothing of the text that has its key."""
    sentences = [
        "This call sent nothing, because a text to this recipient was asked for shortly before, perhaps in another "
        "conversation. `status` is about that text."
    ]
    if standing.opted_out:
        sentences.append("The recipient has opted out, so do not text them again.")
    elif not _is_barred(standing) and may_ask_again(standing.message):
        sentences.append(
            "Only if yours is a correction or about something else, send it with why_again, and a person will review "
            "it. Never do that to say the same in other words."
        )
    return " ".join([*sentences, *_reopening(standing)])


def dry_run(standing: Standing, would: str) -> str:
    if standing.decision.repeat:
        return f"A real call would repeat an earlier one, and send nothing new. {hint(standing)}"
    outcome = "be admitted for sending" if would == "send" else f"be answered with status {would}"
    return f"Nothing was sent or claimed. A real call now would {outcome}."


def _noun(standing: Standing) -> str:
    return "text" if standing.message.channel == Channel.SMS else "notification"


def _preface(standing: Standing) -> Iterator[str]:
    """Say where the answer is about some other message than the caller would assume."""
    earlier = standing.sent_before
    if standing.decision.not_replaced:
        yield "Nothing was replaced, and this call sent nothing."
    if earlier:
        when = f" at {moment(earlier.left_at)}" if earlier.left_at else ""
        yield f"An earlier {_noun(standing)} in other words went out{when}, and this answer is about a further one."
    if standing.message.succession == Succession.EDIT:
        yield "A person edited the words, and this answer is about their version."


def _other_words(standing: Standing) -> str:
    if standing.message.predecessor_id:
        # The caller's words may be those of an earlier message, which may well have gone out.
        return "; this call added nothing to it"
    return "; your new wording " + ("was not sent" if standing.message.state in WENT_OUT else "will not be sent")


def _way_out(standing: Standing) -> Iterator[str]:
    """Mention why_again only to a caller who has other words, or who was given a reason to find some."""
    decision, message = standing.decision, standing.message
    if _is_barred(standing) or not decision.stored or message.successor_id or decision.not_replaced:
        return
    if not may_ask_again(message):
        if decision.text_differs:
            yield "No further wording can be asked for; tell a person if one is needed."
    elif message.state == State.DENIED and _has_reason(standing):
        yield _AFTER_DENIAL
    elif decision.text_differs and message.succession != Succession.EDIT:
        yield _CORRECTING


def _is_barred(standing: Standing) -> bool:
    """Say whether any other words to this recipient would be turned away too."""
    code = standing.message.code
    return standing.opted_out if code == Halt.OPTED_OUT else code in _BARS


def _reopening(standing: Standing) -> Iterator[str]:
    """Say when a run that smsguard opened ends, which frees its keys."""
    closes_at = standing.decision.run.closes_at
    if closes_at is None or closes_at <= standing.now:
        return
    if standing.decision.stored and not _is_barred(standing) and not standing.message.in_reply_to:
        yield f"A new {_noun(standing)} to this recipient will be possible after {moment(closes_at)}."


def _not_stored(standing: Standing) -> Told:
    if standing.opted_out:
        return _opted_out(standing, "did not go out")
    cause = ", because this run has spent its budget" if standing.message.code == Hold.BUDGET else ""
    return Told(f"was not sent{cause}, and nobody will review it", "Stop sending, and tell a person.")


def _held(standing: Standing) -> Told:
    decision, message = standing.decision, standing.message
    booked = f" at {moment(message.send_at)}" if message.send_at and message.send_at > standing.now else ""
    fate = f"will be sent{booked} if a person approves it before it expires"
    if message.code == Hold.POSSIBLE_OPT_OUT:
        return Told(
            "has not gone out, because the recipient may have asked to get no more texts; a person will decide",
            "Do not send it again, and do not try to reach them another way.",
        )
    if message.code == Hold.BUDGET and decision.budget_used >= decision.budget_limit:
        return Told(
            f"has not gone out, because this run has spent its budget; it {fate}",
            "Do not send it again, and send nothing more in this run.",
        )
    return Told(f"has not gone out, and {fate}")


def _queued(standing: Standing) -> Told:
    message, due_at = standing.message, standing.message.due_at
    if standing.decision.paused:
        return Told("is waiting, because an operator has paused sending")
    if message.code == IN_LINE:
        return Told("has not gone out yet: it follows an earlier text to this recipient, and smsguard will send it")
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
