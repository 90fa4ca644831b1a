from django.db import models
from django.utils import timezone

from ledger.models.agents import Agent
from ledger.models.messages import Message, Run

# What smsguard, agents and providers do all day. The audit log leaves these out.
ROUTINE_KINDS = ["finding", "halted", "held", "lapsed", "receipt", "reworded"]


class Event(models.Model):
    """Append-only record of what happened beside the attempts: who did it, when and why."""

    class Kind(models.TextChoices):
        REWORDED = "reworded", "Repeated in other words"
        HELD = "held"
        APPROVED = "approved"
        DENIED = "denied"
        GRANTED = "granted", "Extra sends granted"
        HALTED = "halted", "Stopped"
        CANCELLED = "cancelled", "Cancellation asked"
        LAPSED = "lapsed", "Call lost"
        RECEIPT = "receipt"
        FINDING = "finding"
        REVIEWED = "reviewed"
        REPLAYED = "replayed"
        MARKED_SENT = "marked_sent"
        MARKED_NOT_SENT = "marked_not_sent"
        UNMARKED = "unmarked", "Finding taken back"
        RESENT = "resent"
        EDITED = "edited", "Edited and approved"
        REPLACED = "replaced"
        PAUSED = "paused"
        RESUMED = "resumed"
        OPTED_OUT = "opted_out"
        OPTED_IN = "opted_in"
        POSSIBLE_OPT_OUT = "possible_opt_out", "Possible opt-out"
        OPT_OUT_CLEARED = "opt_out_cleared", "Possible opt-out cleared"
        ERASED = "erased"
        EXPORTED = "exported"
        AGENT_ADDED = "agent_added"
        KEY_ISSUED = "key_issued"
        KEY_REVOKED = "key_revoked"
        USER_ADDED = "user_added"
        DEVICE_RESTORED = "device_restored"
        RECONCILED = "reconciled", "Reconciliation asked"
        GAP_EXPLAINED = "gap_explained"
        BREAKER_OPENED = "breaker_opened"
        BREAKER_CLOSED = "breaker_closed"
        CHANGED = "changed", "Settings changed"

    kind = models.CharField(max_length=20, choices=Kind)
    at = models.DateTimeField(default=timezone.now)
    # A console user's name, or one of the names in brackets that no user can have.
    actor = models.CharField(max_length=200)
    # Free text, which may be personal: redaction and erasure empty it. `data` never holds any.
    note = models.TextField(blank=True)
    data = models.JSONField(default=dict)
    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="events")
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="events")
    message = models.ForeignKey(Message, models.PROTECT, null=True, related_name="events")

    BY_SMSGUARD = "(smsguard)"
    BY_AGENT = "(agent)"
    BY_PROVIDER = "(provider)"
    BY_COMMAND = "(command line)"

    class Meta:
        indexes = [
            models.Index(fields=["kind", "id"], name="event_kind"),
            models.Index(fields=["at", "id"], condition=~models.Q(kind__in=ROUTINE_KINDS), name="event_audit"),
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} by {self.actor}"
