"""One or two sentences that tell a model what happened and what to do. No outside text enters them."""

from api.fields import moment
from ledger.models import Message
from ledger.providers.base import PARTIAL
from ledger.sending import guards
from ledger.sending.admit import Decision
from ledger.states import WENT_OUT, Channel, Halt, Hold, State

_DO_NOT_REPEAT = "Do not send it again."
_WHAT_HAPPENED: dict[str, tuple[str, str]] = {
    State.HELD: ("has not gone out: it waits for a person, and will be sent if they approve", _DO_NOT_REPEAT),
    State.QUEUED: ("has not gone out yet, and smsguard will keep trying by itself", _DO_NOT_REPEAT),
    State.SENDING: ("is being handed to the provider now", _DO_NOT_REPEAT),
    State.ACCEPTED: ("went out", _DO_NOT_REPEAT),
    State.DELIVERED: ("was delivered", _DO_NOT_REPEAT),
    State.UNKNOWN: ("may or may not have gone out, and a person will check", _DO_NOT_REPEAT),
    State.DEAD: ("did not go out; an operator can fix the cause and replay it", _DO_NOT_REPEAT),
    State.UNDELIVERED: (
        "went out but did not reach the phone",
        "Do not send it again; use another way if it matters.",
    ),
    State.REJECTED: ("was rejected and did not go out", "Repeating it will not help; see detail."),
    State.DENIED: (
        "was denied by a person and did not go out",
        "Do not send it again; their reason is in detail.",
    ),
    State.EXPIRED: (
        "expired and did not go out",
        "Repeating it will not send it; tell a person if it still matters.",
    ),
    State.CANCELLED: ("was cancelled and did not go out", "Repeating it will not send it."),
}


def hint(decision: Decision) -> str:
    message = decision.message
    happened, advice = _what_happened(decision)
    noun = "text" if message.channel == Channel.SMS else "notification"
    if decision.text_differs:
        will = "was not sent" if message.state in WENT_OUT else "will not be sent"
        happened += f"; your new wording {will}"
    if decision.devices_differ:
        happened += "; it is only for the device or platform first named, and another needs its own step_id"
    if message.successor_id:
        advice = "A person has ordered a new message in its place (see resent_as), so do not send it again."
    elif decision.run.closes_at and decision.stored and message.halt not in guards.REFUSALS:
        advice = (
            f"{advice[:-1]}; a new {noun} to this recipient will be possible after {moment(decision.run.closes_at)}."
        )
    if message.sandbox:
        happened += " (in the sandbox, which reaches no real device)"
    return f"This {noun} {happened}. {advice}"


def _what_happened(decision: Decision) -> tuple[str, str]:
    message = decision.message
    if not decision.stored:
        return f"was not sent{_cause(message)}, and nobody will review it", "Stop sending, and tell a person."
    if message.state == State.HELD and message.code == Hold.BUDGET:
        return (
            "has not gone out, because this run has spent its budget; it will be sent if a person approves",
            "Do not send it again, and send nothing more in this run.",
        )
    if message.state == State.QUEUED and decision.paused:
        return "is waiting, because an operator has paused sending", _DO_NOT_REPEAT
    if message.state == State.QUEUED and message.code == Hold.QUIET_HOURS and message.due_at:
        fate = "but expires before then" if message.expires_at <= message.due_at else "and will then be sent"
        return (
            f"waits for the recipient's quiet hours to end at {moment(message.due_at)}, {fate}",
            _DO_NOT_REPEAT,
        )
    if message.state == State.REJECTED and message.code == Halt.OPTED_OUT:
        return "did not go out, because the recipient has opted out", "Do not text this person again."
    if message.state == State.ACCEPTED and message.code == PARTIAL:
        return "went out only in part", _DO_NOT_REPEAT
    happened, advice = _WHAT_HAPPENED[message.state]
    return f"already {happened}" if decision.repeat and message.state == State.ACCEPTED else happened, advice


def _cause(message: Message) -> str:
    return ", because this run has spent its budget" if message.code == Hold.BUDGET else ""


def dry_run(decision: Decision, would: str) -> str:
    if decision.repeat:
        return f"A real call would repeat an earlier one, and send nothing new. {hint(decision)}"
    outcome = "be admitted for sending" if would == "send" else f"be answered with status {would}"
    return f"Nothing was sent or claimed. A real call now would {outcome}."
