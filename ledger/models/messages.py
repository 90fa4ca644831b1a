from django.db import models
from django.db.models import Q
from django.db.models.functions import Upper
from django.utils import timezone

from ledger.ids import new_id
from ledger.models.agents import Agent
from ledger.states import NEEDS_REVIEW, Channel, Halt, State, Succession


class Run(models.Model):
    # ledger.ids.run_key, so that a run is found and written without asking the database for its id.
    id = models.UUIDField(primary_key=True)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="runs", db_index=False)
    name = models.CharField("run id", max_length=200)
    created_at = models.DateTimeField(default=timezone.now)
    limit = models.PositiveIntegerField()
    used = models.PositiveIntegerField(default=0)
    held = models.PositiveIntegerField(default=0)
    refused = models.PositiveIntegerField(default=0)
    overflow = models.PositiveBigIntegerField(default=0)
    # Set on a run that smsguard opened for one recipient because the host named none.
    opened_for = models.UUIDField(null=True)
    closes_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["name", "agent"], name="run_name_per_agent"),
            models.CheckConstraint(condition=Q(used__lte=models.F("limit")), name="run_within_budget"),
        ]
        indexes = [
            models.Index(fields=["created_at"], name="run_newest"),
            models.Index(fields=["opened_for", "closes_at"], condition=Q(opened_for__isnull=False), name="run_opened"),
        ]

    def __str__(self) -> str:
        return self.name


class Message(models.Model):
    """One per dedupe key. Changed only through a ledger.core.book.Book."""

    id = models.UUIDField(primary_key=True, default=new_id)
    dedupe_key = models.CharField(max_length=64)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="messages", db_index=False)
    run = models.ForeignKey(Run, models.PROTECT, related_name="messages")
    channel = models.CharField(max_length=8, choices=Channel)
    step_id = models.CharField(max_length=200, blank=True)
    purpose = models.CharField(max_length=200)
    sandbox = models.BooleanField(default=False)
    urgent = models.BooleanField(default=False)
    # Its words show only on an approver's card, and are redacted as soon as no attempt can follow.
    sensitive = models.BooleanField(default=False)
    # The host's own names and strings, which come back in answers and events.
    metadata = models.JSONField(null=True)
    # The `public_id` of the reply that it answers.
    in_reply_to = models.UUIDField(null=True)

    # An E.164 number, or a user id for push. Empty once the person has been erased.
    recipient = models.CharField(max_length=200)
    sender = models.CharField(max_length=200, blank=True)
    title = models.TextField(blank=True)
    text = models.TextField(blank=True)
    template = models.CharField(max_length=200, blank=True)
    # Kept only until the template has rendered.
    variables = models.JSONField(null=True)
    encoding = models.CharField(max_length=8, blank=True)
    segments = models.PositiveSmallIntegerField(default=0)
    fingerprint = models.BigIntegerField(null=True)
    # Push only: which of the user's devices were asked for, and the ids of those chosen at the first call.
    platform = models.CharField(max_length=8, blank=True)
    device_id = models.CharField(max_length=200, blank=True)
    devices = models.JSONField(null=True)

    state = models.CharField(max_length=12, choices=State)
    code = models.CharField(max_length=100, blank=True)
    detail = models.TextField(blank=True)
    halt = models.CharField(max_length=32, choices=Halt, blank=True)
    # Hold values: those that keep it waiting, and those that a person has lifted.
    holds = models.JSONField(null=True)
    lifted = models.JSONField(null=True)
    # A replay starts a new round, with a new allowance of attempts.
    round = models.PositiveSmallIntegerField(default=0)

    created_at = models.DateTimeField(default=timezone.now)
    changed_at = models.DateTimeField(default=timezone.now)
    # Set once it has spent its slot of the run's budget: to that moment, or to the time that was booked.
    admitted_at = models.DateTimeField(null=True)
    # The time that the caller booked, if any.
    send_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField(null=True)
    # When the call began that sent it, or may have, and when we learned of its delivery.
    left_at = models.DateTimeField(null=True)
    delivered_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField()
    reviewed_at = models.DateTimeField(null=True)
    redacted_at = models.DateTimeField(null=True)

    # The ids of later texts to the same handset, which are made due when this one is no longer on its way.
    followers = models.JSONField(null=True)
    # The day whose limits it counts against, the money that it reserved, and what it counts for now.
    charged_on = models.DateField(null=True)
    estimate_micros = models.BigIntegerField(null=True)
    charged_micros = models.BigIntegerField(null=True)

    repeats = models.PositiveBigIntegerField(default=0)
    last_repeat_at = models.DateTimeField(null=True)
    # Digests of the request's first wording and of the others that have an event.
    wording = models.BigIntegerField(default=0)
    other_wordings = models.JSONField(null=True)

    # Copied from the attempt that decides the state, so that an answer needs no join.
    provider = models.CharField(max_length=20, blank=True)
    provider_message_id = models.CharField(max_length=255, blank=True)
    request_id = models.CharField(max_length=255, blank=True)
    cost_micros = models.BigIntegerField(null=True)
    currency = models.CharField(max_length=3, blank=True)

    predecessor = models.ForeignKey("self", models.PROTECT, null=True, related_name="+", db_index=False)
    successor = models.ForeignKey("self", models.PROTECT, null=True, related_name="+", db_index=False)
    # Why it follows its predecessor, and the caller's own reason for a new wording.
    succession = models.CharField(max_length=12, choices=Succession, blank=True)
    why_again = models.TextField(blank=True)
    times_asked_again = models.PositiveSmallIntegerField(default=0)
    # The name of whoever last approved, denied or edited it.
    decided_by = models.CharField(max_length=200, blank=True)
    # Every write must follow on from the stored revision, so a stale copy cannot undo a move.
    revision = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["dedupe_key"], name="message_once_per_key"),
            models.CheckConstraint(condition=Q(state__in=State.values), name="message_known_state"),
            models.CheckConstraint(
                condition=~Q(state=State.QUEUED) | Q(due_at__isnull=False), name="message_queued_is_due"
            ),
            models.CheckConstraint(
                condition=Q(due_at=None) | Q(admitted_at__isnull=False), name="message_due_has_slot"
            ),
        ]
        indexes = [
            models.Index(fields=["recipient", "expires_at"], name="message_recipient"),
            models.Index(Upper("purpose"), models.F("id"), name="message_purpose"),
            models.Index(
                fields=["send_at"], condition=Q(send_at__isnull=False, redacted_at=None), name="message_booked"
            ),
            models.Index(fields=["agent", "id"], name="message_agent"),
            models.Index(fields=["state", "id"], name="message_state"),
            models.Index(fields=["id"], condition=Q(channel=Channel.PUSH), name="message_push"),
            models.Index(
                fields=["agent", "channel", "urgent", "due_at"],
                condition=Q(due_at__isnull=False),
                name="message_due",
            ),
            models.Index(
                fields=["expires_at"],
                condition=Q(state__in=[State.HELD, State.QUEUED]),
                name="message_expiry",
            ),
            models.Index(
                fields=["state", "changed_at"],
                condition=Q(state__in=sorted(NEEDS_REVIEW), reviewed_at=None),
                name="message_to_review",
            ),
        ]

    def __str__(self) -> str:
        return str(self.id)
