from django.db import models

from ledger.models.agents import Agent
from ledger.states import Channel, State


class DailyTotal(models.Model):
    """The messages that were asked for on one UTC day, as they stand now. ledger.reports.totals keeps these true."""

    day = models.DateField()
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    sandbox = models.BooleanField()
    channel = models.CharField(max_length=8, choices=Channel)
    # Empty for the rest, on a day with very many purposes.
    purpose = models.CharField(max_length=200, blank=True)
    state = models.CharField(max_length=12, choices=State)
    currency = models.CharField(max_length=3, blank=True)

    messages = models.PositiveBigIntegerField()
    segments = models.PositiveBigIntegerField()
    repeats = models.PositiveBigIntegerField()
    # Those that have a price, which `cost_micros` sums. The others are not free.
    priced = models.PositiveBigIntegerField()
    cost_micros = models.BigIntegerField()
    # What the repeats would have cost, had each been sent.
    repeats_micros = models.BigIntegerField(default=0)
    # Those that a guard held, and the segments of those that ended without ever being released.
    held = models.PositiveBigIntegerField(default=0)
    stopped_segments = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["day", "agent", "sandbox", "channel", "purpose", "state", "currency"], name="total_once"
            )
        ]

    def __str__(self) -> str:
        return str(self.day)
