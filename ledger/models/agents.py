from django.conf import settings
from django.db import models
from django.utils import timezone

LIMIT_SETTINGS = {
    "run_budget": "MAX_SENDS_PER_RUN",
    "daily_limit": "SMSGUARD_DAILY_LIMIT",
    "recipient_limit": "SMSGUARD_RECIPIENT_LIMIT",
}


class Agent(models.Model):
    """A caller, with its limits. A limit left empty follows the installation's setting."""

    name = models.CharField(max_length=100, unique=True)
    sandbox = models.BooleanField("test agent", default=False)
    created_at = models.DateTimeField(default=timezone.now)
    paused_at = models.DateTimeField(null=True, blank=True)

    run_budget = models.PositiveIntegerField(null=True, blank=True)
    daily_limit = models.PositiveIntegerField(null=True, blank=True)
    recipient_limit = models.PositiveIntegerField(null=True, blank=True)
    # In SMSGUARD_CURRENCY.
    daily_spend = models.DecimalField(max_digits=12, decimal_places=2, null=True, blank=True)
    hold_look_alikes = models.BooleanField(default=True)
    require_approval = models.BooleanField(default=False)

    # An empty list allows everything.
    allowed_countries = models.JSONField(default=list, blank=True)
    allowed_recipients = models.JSONField(default=list, blank=True)
    allowed_senders = models.JSONField(default=list, blank=True)
    default_sender = models.CharField(max_length=200, blank=True)
    purposes = models.JSONField(default=list, blank=True)
    urgent_purposes = models.JSONField(default=list, blank=True)
    sensitive_purposes = models.JSONField(default=list, blank=True)
    # Satellite and other worldwide codes, such as +881, which are costly and much used for fraud.
    allow_non_geographic = models.BooleanField(default=False)
    quiet_start = models.TimeField(null=True, blank=True)
    quiet_end = models.TimeField(null=True, blank=True)

    # The SMS providers that it may use, in its own order. Empty means all that are configured.
    providers = models.JSONField(default=list, blank=True)
    # Our numbers whose replies go to this agent even when they answer no text.
    inbound_numbers = models.JSONField(default=list, blank=True)
    # Where its own team hears of its alerts.
    alert_webhook = models.CharField(max_length=2000, blank=True)
    alert_emails = models.JSONField(default=list, blank=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="agent_quiet_hours_have_both_ends",
                condition=models.Q(quiet_start=None, quiet_end=None)
                | models.Q(quiet_start__isnull=False, quiet_end__isnull=False),
            )
        ]

    def __str__(self) -> str:
        return self.name

    def limit(self, name: str) -> int:
        own = getattr(self, name)
        return int(getattr(settings, LIMIT_SETTINGS[name]) if own is None else own)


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
    # The sequence number of the latest entry in the agent's feed.
    last_entry = models.PositiveBigIntegerField(default=0)
    # What it has used of each UTC day from yesterday on, as ledger.core.charges keeps it, and the day it last did.
    days = models.JSONField(default=dict)
    day = models.DateField(null=True)
    # Each region that it has texted, with the latest price of a segment and that price's date, once there is one.
    countries = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"Tally of agent {self.agent_id}"


class AgentCountry(models.Model):
    """Records that an agent began to text a country, for the alert that says so."""

    id = models.UUIDField(primary_key=True)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    region = models.CharField(max_length=3)
    first_at = models.DateTimeField(db_index=True)

    class Meta:
        verbose_name_plural = "agent countries"

    def __str__(self) -> str:
        return self.region
