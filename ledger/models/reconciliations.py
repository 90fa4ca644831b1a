from django.db import models
from django.utils import timezone

from ledger.models.events import Event
from ledger.models.messages import Message


class Reconciliation(models.Model):
    """One comparison of the ledger with one provider's bill. It holds no whole number and no text."""

    class Status(models.TextChoices):
        CLEAN = "clean", "No gap"
        EXPLAINED = "explained", "Gap explained"
        GAP = "gap", "Gap"
        FAILED = "failed", "Could not compare"

    provider = models.CharField(max_length=20)
    created_at = models.DateTimeField(default=timezone.now)
    status = models.CharField(max_length=12, choices=Status)
    summary = models.TextField()
    # Sentences on what is uncertain.
    notes = models.JSONField(default=list)
    # What the totals suggest about calls with an unknown outcome.
    evidence = models.TextField(blank=True)

    # Where the period compared begins. It and the figures below are empty after a failure.
    since = models.DateTimeField(null=True)
    billed = models.PositiveBigIntegerField(null=True)
    expected_low = models.PositiveBigIntegerField(null=True)
    expected_high = models.PositiveBigIntegerField(null=True)
    # Sends on the bill that the ledger lacks, and the reverse.
    extra = models.PositiveBigIntegerField(null=True)
    missing = models.PositiveBigIntegerField(null=True)
    # How many of the billed sends could be someone else's without showing.
    could_hide = models.PositiveBigIntegerField(null=True)
    # Empty also when the bill is not yet priced.
    cost_micros = models.BigIntegerField(null=True)
    currency = models.CharField(max_length=3, blank=True)
    # A bill of totals only: a ledger.reconcile.fit.Fit for each way of reading it.
    readings = models.JSONField(default=list)

    # Whether its gap was news, being new or larger than the last one announced.
    alerted = models.BooleanField(default=False)
    # What an operator said of its gap, on this report or on another that shows the same gap.
    explanation = models.ForeignKey(Event, models.PROTECT, null=True, related_name="+")

    class Meta:
        indexes = [models.Index(fields=["provider", "created_at"], name="reconciliation_newest")]

    def __str__(self) -> str:
        return f"{self.provider.title()}, {self.created_at:%Y-%m-%d %H:%M} UTC"

    @property
    def tone(self) -> str:
        if self.status == self.Status.CLEAN and self.could_hide:
            return "info"
        return {"clean": "good", "explained": "info", "gap": "bad", "failed": "warn"}[self.status]

    @property
    def explanations(self) -> models.QuerySet[Event]:
        """What operators have said of its gap, or of any part of it, oldest first."""
        of_ids = self.discrepancies.exclude(explanation=None).values_list("explanation", flat=True).distinct()
        return Event.objects.filter(id__in=filter(None, [self.explanation_id, *of_ids])).order_by("id")

    @property
    def discrepancies(self) -> models.QuerySet[Discrepancy]:
        if self.status == self.Status.FAILED:
            return Discrepancy.objects.none()
        return Discrepancy.objects.filter(
            provider=self.provider, first_seen_at__lte=self.created_at, last_seen_at__gte=self.created_at
        )


class Discrepancy(models.Model):
    """One of the provider's ids that only one side has. Stored once, however many reports name it."""

    class Kind(models.TextChoices):
        EXTRA = "extra", "On the bill, not in the ledger"
        MISSING = "missing", "In the ledger, unknown to the provider"

    provider = models.CharField(max_length=20)
    provider_message_id = models.CharField(max_length=255)
    kind = models.CharField(max_length=8, choices=Kind)
    sent_at = models.DateTimeField()
    masked_recipient = models.CharField(max_length=40, blank=True)
    cost_micros = models.BigIntegerField(null=True)
    currency = models.CharField(max_length=3, blank=True)
    message = models.ForeignKey(Message, models.PROTECT, null=True, related_name="+", db_index=False)

    # The times of the first and last reports that name it.
    first_seen_at = models.DateTimeField()
    last_seen_at = models.DateTimeField()
    alerted = models.BooleanField(default=False)
    explanation = models.ForeignKey(Event, models.PROTECT, null=True, related_name="+", db_index=False)

    class Meta:
        verbose_name_plural = "discrepancies"
        constraints = [
            models.UniqueConstraint(fields=["provider_message_id", "provider", "kind"], name="discrepancy_once")
        ]
        indexes = [models.Index(fields=["provider", "last_seen_at"], name="discrepancy_open")]

    def __str__(self) -> str:
        return self.provider_message_id
