"""Where a message stands at the moment of an answer, which can be further on than its row says."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from typing import cast

from django.utils import timezone

from ledger.models import Attempt, Message
from ledger.providers import reasons
from ledger.recipients import opt_outs
from ledger.sending import successors
from ledger.sending.decision import Decision
from ledger.states import Halt, Hold, State, Succession

OPT_OUT_LIFTED = "The recipient had opted out of texts at the time. That has since been lifted."
_OUR_CODES = {code.value: str(code.label) for code in (*Halt, *Hold)}
_FAILURES = frozenset({State.REJECTED, State.DEAD, State.UNDELIVERED})


@dataclass
class Lookup(Decision):
    """A message that was read or cancelled, with what only those answers show."""

    attempts: Sequence[Attempt] = ()
    # Why a cancellation failed, if one did.
    obstacle: str = ""


@dataclass(slots=True)
class Standing:
    decision: Decision
    message: Message
    now: datetime
    detail: str = ""
    next_step: str = ""
    # Its code is `opted_out`, and the recipient is still on the list.
    opted_out: bool = False
    # Why another message follows it, if one does.
    followed_as: str = ""
    # For a new wording: the latest of the texts before it that went out.
    sent_before: Message | None = None


def of(decision: Decision) -> Standing:
    now = timezone.now()
    standing = Standing(decision, as_of(decision.message, now), now)
    if standing.message.code or standing.message.state == State.UNDELIVERED:
        _explain(standing)
    if standing.message.successor_id:
        standing.followed_as = cast(Message, standing.message.successor).succession
    if standing.message.predecessor_id:
        standing.sent_before = _sent_before(standing.message)
    return standing


def as_of(message: Message, now: datetime) -> Message:
    """Return the message, or an expired copy where its time has run out and no worker has yet said so."""
    if message.state not in ("held", "queued") or now < message.expires_at:
        return message
    expired = copy(message)
    expired.state, expired.code, expired.detail = State.EXPIRED, Halt.EXPIRED.value, str(Halt.EXPIRED.label)
    return expired


def _explain(standing: Standing) -> None:
    message = standing.message
    if message.code == Halt.OPTED_OUT:
        standing.opted_out = not standing.decision.stored or _is_opted_out(message)
        if not standing.opted_out:
            standing.detail = OPT_OUT_LIFTED
            return
    reason = reasons.lookup(message.provider, message.code, undelivered=message.state == State.UNDELIVERED)
    # A provider's own words may quote the text.
    if not message.sensitive or message.code in _OUR_CODES:
        standing.detail = message.detail
    standing.detail = standing.detail or (reason.sentence if reason else _OUR_CODES.get(message.code, ""))
    # "It will be tried again" is no longer true of a failure.
    if reason and not reason.passing and (message.state in _FAILURES or message.state == State.QUEUED):
        standing.next_step = reason.next_step


def _sent_before(message: Message) -> Message | None:
    is_reworded = message.succession in (Succession.NEW_WORDING, Succession.EDIT)
    earlier = successors.earlier_wording(message) if is_reworded else None
    return earlier if earlier and earlier.state in (State.ACCEPTED, State.DELIVERED) else None


def _is_opted_out(message: Message) -> bool:
    if not message.recipient:
        # The number was erased, and erasure keeps an opt-out.
        return True
    return opt_outs.of_number(message.recipient).filter(sandbox__in={False, message.sandbox}).exists()
