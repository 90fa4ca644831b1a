from django.db import models
from django.utils import timezone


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

    class Meta:
        indexes = [models.Index(fields=["provider", "created_at"], name="reconciliation_newest")]

    def __str__(self) -> str:
        return f"{self.provider.title()}, {self.created_at:%Y-%m-%d %H:%M} UTC"
