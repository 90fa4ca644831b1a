from django.db import models
from django.utils import timezone


class Agent(models.Model):
    """A caller, with its limits. A limit left empty follows the installation's setting."""

    name = models.CharField(max_length=100, unique=True)
    sandbox = models.BooleanField(
        "test agent", default=False, help_text="A test agent reaches only the sandbox, never a real phone."
    )
    created_at = models.DateTimeField(default=timezone.now)
    paused_at = models.DateTimeField(null=True, blank=True)

    run_budget = models.PositiveIntegerField(
        null=True, blank=True, help_text="Messages that each new run may send before a person must approve."
    )
    daily_limit = models.PositiveIntegerField(null=True, blank=True, help_text="Segments per UTC day.")
    recipient_limit = models.PositiveIntegerField(
        null=True, blank=True, help_text="Messages to one recipient in any hour."
    )
    hold_look_alikes = models.BooleanField(
        default=True, help_text="Hold the same text to the same person within 10 minutes."
    )
    require_approval = models.BooleanField(default=False, help_text="Hold every message for a person.")

    # An empty list allows everything.
    allowed_countries = models.JSONField(default=list, blank=True, help_text="Regions such as US, CA or GB.")
    allowed_recipients = models.JSONField(default=list, blank=True, help_text="Numbers, and user ids for push.")
    allowed_senders = models.JSONField(default=list, blank=True)
    default_sender = models.CharField(max_length=200, blank=True)
    purposes = models.JSONField(default=list, blank=True, help_text="The only purposes that it may name.")
    urgent_purposes = models.JSONField(default=list, blank=True, help_text="These pass the backlog and quiet hours.")
    quiet_start = models.TimeField(null=True, blank=True, help_text="In the recipient's time zone.")
    quiet_end = models.TimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="agent_quiet_hours_have_both_ends",
                condition=models.Q(quiet_start=None, quiet_end=None)
                | models.Q(quiet_start__isnull=False, quiet_end__isnull=False),
                violation_error_message="Quiet hours need both a start and an end.",
            )
        ]

    def __str__(self) -> str:
        return self.name


class ApiKey(models.Model):
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="keys")
    digest = models.CharField(max_length=64, unique=True)
    prefix = models.CharField(max_length=20)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"{self.prefix}…"


class Tally(models.Model):
    """An agent's running counts. Its row is the lock under which all of that agent's messages change."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True)
    held = models.PositiveIntegerField(default=0)
    # Calls past the bounds on held and refused messages, which leave no row of their own.
    overflow = models.PositiveBigIntegerField(default=0)
    last_overflow_at = models.DateTimeField(null=True)
    # The days (ledger.ids.day_of) whose DailyTotal is out of date: 0, or the token of the job recounting it.
    stale_days = models.JSONField(default=dict)
    # The UTC day that the next three count.
    day = models.DateField(null=True)
    segments_today = models.PositiveBigIntegerField(default=0)
    held_today = models.PositiveIntegerField(default=0)
    refused_today = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return f"Tally of agent {self.agent_id}"
