from django.db import models
from django.utils import timezone

from ledger.models.agents import Agent


class Platform(models.TextChoices):
    APNS = "apns", "APNs"
    FCM = "fcm", "FCM"


class Device(models.Model):
    """A push token, bound to one agent's user and device. Changed only under that agent's lock."""

    class Status(models.TextChoices):
        LIVE = "live"
        SUSPENDED = "suspended"
        RETIRED = "retired"

    agent = models.ForeignKey(Agent, models.PROTECT, related_name="devices", db_index=False)
    user_id = models.CharField(max_length=200)
    device_id = models.CharField(max_length=200)
    platform = models.CharField(max_length=8, choices=Platform)
    # Emptied when the device is retired.
    token = models.CharField(max_length=1024, blank=True)
    time_zone = models.CharField(max_length=64, blank=True)
    status = models.CharField(max_length=12, choices=Status, default=Status.LIVE)
    cause = models.CharField(max_length=100, blank=True)
    registered_at = models.DateTimeField(default=timezone.now)
    changed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user_id", "device_id", "agent"], name="device_once_per_user"),
            models.UniqueConstraint(
                fields=["token", "agent"], condition=models.Q(token__gt=""), name="device_token_once"
            ),
        ]
        indexes = [
            models.Index(fields=["device_id"], name="device_name"),
            models.Index(fields=["status", "changed_at"], name="device_status"),
        ]

    def __str__(self) -> str:
        return self.device_id

    @property
    def token_end(self) -> str:
        """Enough to recognise it by. A whole token is never shown."""
        return self.token[len(self.token) - min(6, len(self.token) // 4) :]
