"""The vocabulary of a message's life, and the only moves that it may make."""

from django.db import models


class Channel(models.TextChoices):
    SMS = "sms", "SMS"
    PUSH = "push", "Push"


class State(models.TextChoices):
    HELD = "held"
    QUEUED = "queued"
    SENDING = "sending"
    ACCEPTED = "accepted"
    DELIVERED = "delivered"
    UNDELIVERED = "undelivered"
    UNKNOWN = "unknown"
    DEAD = "dead"
    REJECTED = "rejected"
    DENIED = "denied"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


class Hold(models.TextChoices):
    """Why a message waits for a person."""

    POSSIBLE_OPT_OUT = "possible_opt_out", "A reply from this recipient may be a request to stop"
    NEW_WORDING = "new_wording", "It is a further text, in other words, under a key that already has one"
    BUDGET = "budget", "The run has spent its budget"
    DAILY_LIMIT = "daily_limit", "The agent has reached its daily limit"
    SPEND_LIMIT = "spend_limit", "The agent has reached its daily cap in money"
    RECIPIENT_LIMIT = "recipient_limit", "This recipient has had the hour's limit from this agent"
    LOOK_ALIKE = "look_alike", "The same text reaches this recipient within 10 minutes of this one"
    QUIET_HOURS = "quiet_hours", "It is always quiet hours in one of this recipient's time zones"
    APPROVAL_REQUIRED = "approval_required", "Every message of this agent needs approval"
    REPLACES_UNAPPROVED = "replaces_unapproved", "It replaces a message that was held or denied"


class Succession(models.TextChoices):
    """Why a message was made in place of another."""

    RESEND = "resend", "Resent by an operator"
    EDIT = "edit", "Edited by an approver"
    REPLACEMENT = "replacement", "Replaced by the host"
    NEW_WORDING = "new_wording", "Asked for again in other words"


class Halt(models.TextChoices):
    """Why smsguard itself will make no further call for a message."""

    OPTED_OUT = "opted_out", "The recipient has opted out of texts."
    COUNTRY_NOT_ALLOWED = "country_not_allowed", "This agent may not text the recipient's country."
    RECIPIENT_NOT_ALLOWED = "recipient_not_allowed", "The recipient is not on this agent's allow-list."
    SENDER_NOT_ALLOWED = "sender_not_allowed", "This agent may not use that sender."
    NO_DEVICES = "no_devices", "The user has no live device that this notification could go to."
    DENIED = "denied", "A person denied it."
    EXPIRED = "expired", "It expired before it could be sent."
    CANCELLED = "cancelled", "It was cancelled before it was sent."
    ERASED = "erased", "The recipient's data was erased before it was sent."
    RESENT = "resent", "A person replaced it with a new message."
    REPLACED = "replaced", "Another message took its place before it was sent."
    REDACTED = "redacted", "Its text had been redacted, so it could not be tried again."
    BROKEN_TEMPLATE = "broken_template", "Its template does not give a text that can be sent."
    NO_PROVIDER = "no_provider", "No provider that can send it is configured."
    INTERNAL_ERROR = "internal_error", "smsguard failed while preparing it; the log has the details."


HALT_STATES = {
    Halt.OPTED_OUT: State.REJECTED,
    Halt.COUNTRY_NOT_ALLOWED: State.REJECTED,
    Halt.RECIPIENT_NOT_ALLOWED: State.REJECTED,
    Halt.SENDER_NOT_ALLOWED: State.REJECTED,
    Halt.NO_DEVICES: State.REJECTED,
    Halt.DENIED: State.DENIED,
    Halt.EXPIRED: State.EXPIRED,
    Halt.CANCELLED: State.CANCELLED,
    Halt.ERASED: State.CANCELLED,
    Halt.RESENT: State.CANCELLED,
    Halt.REPLACED: State.CANCELLED,
    Halt.REDACTED: State.EXPIRED,
    Halt.BROKEN_TEMPLATE: State.DEAD,
    Halt.NO_PROVIDER: State.DEAD,
    Halt.INTERNAL_ERROR: State.DEAD,
}

# The code of a queued text that waits behind an earlier one to the same handset.
IN_LINE = "in_line"

ON_ITS_WAY = frozenset({State.QUEUED, State.SENDING})
WENT_OUT = frozenset({State.ACCEPTED, State.DELIVERED, State.UNDELIVERED})
NOT_SENT = frozenset({State.REJECTED, State.DENIED, State.EXPIRED, State.CANCELLED})
# Not sent, and still could be.
WAITING = frozenset({State.HELD, State.QUEUED, State.DEAD})
# Each of these is a queue that a person reviews.
NEEDS_REVIEW = frozenset({State.REJECTED, State.DEAD, State.UNKNOWN, State.EXPIRED, State.UNDELIVERED})

_FAILED = (NOT_SENT - {State.DENIED}) | {State.DEAD}
# A provider's late acceptance overrides every verdict, so each state can still reach WENT_OUT.
_MOVES: dict[str, frozenset[State]] = {
    State.HELD: WENT_OUT | NOT_SENT | {State.QUEUED},
    State.QUEUED: WENT_OUT | _FAILED | {State.SENDING, State.HELD},
    State.SENDING: WENT_OUT | _FAILED | {State.QUEUED, State.UNKNOWN},
    # Back in the queue only when the call turns out to have been refused, or for a push's other devices.
    State.UNKNOWN: WENT_OUT | _FAILED | {State.QUEUED, State.SENDING},
    State.DEAD: WENT_OUT | _FAILED | {State.QUEUED, State.HELD},
    # It fails after all if the provider cancels it, or refuses a call that a person had marked as sent.
    State.ACCEPTED: WENT_OUT | _FAILED | {State.QUEUED, State.SENDING, State.UNKNOWN},
    State.UNDELIVERED: frozenset({State.DELIVERED}),
    State.DELIVERED: frozenset(),
    **dict.fromkeys(NOT_SENT, WENT_OUT),
}


def may_move(source: str, target: str) -> bool:
    return source == target or target in _MOVES[source]
