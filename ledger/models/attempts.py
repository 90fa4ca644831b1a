from django.db import models
from django.db.models import Q
from django.utils import timezone

from ledger.ids import new_id
from ledger.models.messages import Message
from ledger.providers.base import Outcome
from ledger.providers.reads import Delivery
from ledger.states import Channel


class Attempt(models.Model):
    """One provider call, committed before it is made. Changed only through a ledger.core.book.Book."""

    Outcome = Outcome
    Delivery = Delivery

    class Verdict(models.TextChoices):
        """What a person decided of a call with an unknown outcome."""

        SENT = "sent"
        NOT_SENT = "not_sent"

    id = models.UUIDField(primary_key=True, default=new_id)
    message = models.ForeignKey(Message, models.PROTECT, related_name="attempts", db_index=False)
    number = models.PositiveIntegerField()
    round = models.PositiveSmallIntegerField(default=0)
    channel = models.CharField(max_length=8, choices=Channel)
    # The Device's id for push, and 0 for a text, so that one constraint covers both.
    target = models.BigIntegerField(default=0)
    provider = models.CharField(max_length=20)
    sender = models.CharField(max_length=200, blank=True)
    # The single send that tests a provider whose breaker is open.
    probe = models.BooleanField(default=False)

    started_at = models.DateTimeField(default=timezone.now)
    # Set for as long as the outcome is pending.
    lease_until = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    latency_ms = models.PositiveIntegerField(null=True)

    outcome = models.CharField(max_length=12, choices=Outcome, default=Outcome.PENDING)
    error_code = models.CharField(max_length=100, blank=True)
    error_detail = models.TextField(blank=True)
    verdict = models.CharField(max_length=12, choices=Verdict, blank=True)
    retry_at = models.DateTimeField(null=True)
    # Whether it used one of the message's SMSGUARD_MAX_ATTEMPTS.
    counted = models.BooleanField(default=False)
    pinned = models.BooleanField(default=False)
    unreached = models.BooleanField(default=False)

    provider_message_id = models.CharField(max_length=255, blank=True)
    request_id = models.CharField(max_length=255, blank=True)
    idempotent_replay = models.BooleanField(default=False)
    segments = models.PositiveSmallIntegerField(null=True)
    # Empty means not yet priced, never free.
    cost_micros = models.BigIntegerField(null=True)
    currency = models.CharField(max_length=3, blank=True)

    provider_state = models.CharField(max_length=100, blank=True)
    delivery = models.CharField(max_length=12, choices=Delivery, blank=True)
    poll_at = models.DateTimeField(null=True)
    polls = models.PositiveSmallIntegerField(default=0)
    # When the first receipt for it came by webhook.
    webhook_at = models.DateTimeField(null=True)
    # When the provider denied knowing the id that it gave us.
    missing_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["message", "number"], name="attempt_number_per_message"),
            models.UniqueConstraint(
                fields=["message", "target"],
                condition=Q(lease_until__isnull=False),
                name="attempt_one_in_flight",
            ),
            models.CheckConstraint(
                condition=Q(outcome="pending", lease_until__isnull=False)
                | (~Q(outcome="pending") & Q(lease_until=None)),
                name="attempt_pending_has_lease",
            ),
        ]
        indexes = [
            models.Index(fields=["lease_until"], condition=Q(lease_until__isnull=False), name="attempt_lease"),
            models.Index(fields=["provider", "started_at"], name="attempt_bill"),
            models.Index(
                fields=["provider_message_id"],
                condition=Q(provider_message_id__gt=""),
                name="attempt_provider_id",
            ),
            models.Index(fields=["request_id"], condition=Q(request_id__gt=""), name="attempt_request_id"),
            models.Index(fields=["provider", "poll_at"], condition=Q(poll_at__isnull=False), name="attempt_poll"),
        ]

    def __str__(self) -> str:
        return f"Attempt {self.number} of {self.message_id}"


class Part(models.Model):
    """One piece of a long text, where the provider gives each its own id, receipt and price."""

    id = models.UUIDField(primary_key=True, default=new_id)
    attempt = models.ForeignKey(Attempt, models.PROTECT, related_name="parts")
    provider_message_id = models.CharField(max_length=255, db_index=True)
    delivery = models.CharField(max_length=12, choices=Delivery, blank=True)
    cost_micros = models.BigIntegerField(null=True)

    def __str__(self) -> str:
        return self.provider_message_id
