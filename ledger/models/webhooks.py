from django.db import models
from django.utils import timezone


class WebhookRefusal(models.Model):
    """A count of one kind of refused webhook. It holds nothing from the request, so a flood adds no rows."""

    provider = models.CharField(max_length=20)
    route = models.CharField(max_length=20)
    # One of our own fixed sentences, written for an operator.
    reason = models.CharField(max_length=300)
    count = models.PositiveBigIntegerField(default=0)
    last_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["provider", "route", "reason"], name="refusal_per_kind")]

    def __str__(self) -> str:
        return f"/webhooks/{self.provider}/{self.route}"
