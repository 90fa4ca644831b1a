from django.db import models


class Installation(models.Model):
    """The single row of facts that every machine on this database shares."""

    ID = 1

    secret_digest = models.CharField(max_length=64, blank=True)
    paused_at = models.DateTimeField(null=True)
    # How far retention has got in each table.
    redacted_through = models.JSONField(default=dict)
    # PostgreSQL's id for this table. It has another once the ledger has been restored from a dump.
    table_oid = models.BigIntegerField(null=True)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="installation_single_row")]

    def __str__(self) -> str:
        return "This installation"


class Breaker(models.Model):
    """One provider's health and pace, shared by all processes."""

    provider = models.CharField(max_length=20, primary_key=True)
    failures = models.PositiveIntegerField(default=0)
    opened_at = models.DateTimeField(null=True)
    cause = models.TextField(blank=True)
    probes = models.PositiveIntegerField(default=0)
    # While it is open: when the next free read is due, and whether the last one earned a single send.
    read_at = models.DateTimeField(null=True)
    may_probe = models.BooleanField(default=False)
    # Set while the backlog drains at a rising pace.
    recovered_at = models.DateTimeField(null=True)
    next_slot_at = models.DateTimeField(null=True)
    # The calls a second that the provider was taking when it last refused many as too fast, and when that was.
    pace = models.FloatField(null=True)
    paced_at = models.DateTimeField(null=True)
    # When it first refused a call as too fast, if it has accepted none since.
    throttled_since = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.provider


class Worker(models.Model):
    """A django-q2 cluster's heartbeat."""

    queue = models.CharField(max_length=100, primary_key=True)
    host = models.CharField(max_length=255)
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.host


class Job(models.Model):
    """When a periodic job is next due, so that one cluster runs it however many there are."""

    name = models.CharField(max_length=100, primary_key=True)
    due_at = models.DateTimeField()
    # The Worker that ran it last.
    queue = models.CharField(max_length=100, blank=True)
    running_until = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    failing_since = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class PollTurn(models.Model):
    """When a provider may next be polled, so that its pace and its 429s hold for all processes."""

    provider = models.CharField(max_length=20, primary_key=True)
    free_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.provider
