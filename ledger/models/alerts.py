from django.db import models
from django.db.models import Q
from django.utils import timezone

from ledger.models.agents import Agent


class Alert(models.Model):
    """One trouble, however many messages it touches. It never holds a text or a number."""

    # Starts the title of an alert about test agents.
    SANDBOX_LABEL = "[Sandbox] "

    kind = models.CharField(max_length=50)
    key = models.CharField(max_length=255)
    # Set when it is about one agent, whose own team then hears of it too.
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="+", db_index=False)
    # Announced once for its key, instead of being watched until its cause is gone.
    one_off = models.BooleanField(default=False)
    title = models.TextField()
    detail = models.TextField(blank=True)
    # The console's page for it.
    path = models.TextField(blank=True)
    raised_at = models.DateTimeField(default=timezone.now)
    resolved_at = models.DateTimeField(null=True)
    dismissed_by = models.CharField(max_length=200, blank=True)

    # When the newest thing behind it happened, and how far people have been told.
    latest_at = models.DateTimeField(null=True)
    has_news = models.BooleanField(default=True)
    told_at = models.DateTimeField(null=True)
    times_told = models.PositiveIntegerField(default=0)
    # Set where news cannot wait as long as the usual rate limit.
    longest_quiet = models.DurationField(null=True)
    # Whether people last heard that it is open, and should hear when it ends.
    owes_all_clear = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "key"], condition=Q(resolved_at=None) | Q(one_off=True), name="alert_once"
            )
        ]
        indexes = [models.Index(fields=["resolved_at"], name="alert_resolved")]

    def __str__(self) -> str:
        return self.title


class Notice(models.Model):
    """An alert's delivery over one channel. A retry says how things stand by then."""

    class Channel(models.TextChoices):
        WEBHOOK = "webhook"
        EMAIL = "email", "E-mail"
        TEAM_WEBHOOK = "team_webhook", "Team's webhook"
        TEAM_EMAIL = "team_email", "Team's e-mail"

    alert = models.ForeignKey(Alert, models.CASCADE, related_name="notices", db_index=False)
    channel = models.CharField(max_length=20, choices=Channel)
    # Empty when there is nothing more to deliver.
    due_at = models.DateTimeField(null=True, db_index=True)
    failures = models.PositiveIntegerField(default=0)
    error = models.CharField(max_length=200, blank=True)
    sent_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["alert", "channel"], name="notice_per_channel")]

    def __str__(self) -> str:
        return self.get_channel_display()
