"""Finds how many calls a second a provider takes, from its refusals of those that come too fast.

When many recent calls were refused, the pace is set a little below the rate at which the others were taken. It then
rises, slowly at first and ever faster, until the provider refuses again or the pace is forgotten.
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Q

from ledger.models import Attempt, Breaker

# Fewer refusals than both of these are noise, which a retry deals with.
FEWEST_REFUSALS = 3
SMALLEST_SHARE = 0.2
# Calls are counted over a second, or over as long as this many take at the present pace.
FEWEST_CALLS = 4
MARGIN = 0.9
# The pace doubles in this many seconds, and is 16 times as high after twice as many.
DOUBLING = 5
FORGOTTEN_AFTER = 15
# In calls a second. A moment in which a provider took nothing does not show that it is very slow.
SLOWEST_AT_FIRST = 8
SLOWEST = 1


@dataclass
class Sample:
    """A provider's most recent calls."""

    seconds: float
    calls: int
    refused: int
    # The pace at which they were made, if there was one.
    pace: float | None

    @classmethod
    def read(cls, breaker: Breaker, now: datetime) -> Sample:
        seconds = sample_seconds(breaker)
        recent = Attempt.objects.filter(provider=breaker.provider, started_at__gt=now - timedelta(seconds=seconds))
        counts = recent.aggregate(calls=Count("id"), refused=Count("id", filter=Q(outcome=Attempt.Outcome.RETRY)))
        return cls(seconds, pace=breaker.pace, **counts)

    @property
    def shows_a_limit(self) -> bool:
        return self.refused >= max(FEWEST_REFUSALS, SMALLEST_SHARE * self.calls)


def rate(breaker: Breaker, now: datetime) -> float:
    """Return the calls a second that the provider may be given now."""
    if not breaker.pace or not breaker.paced_at:
        return math.inf
    # A slow pace takes longer to test, so it also rises more slowly.
    age = abs(now - breaker.paced_at).total_seconds() / sample_seconds(breaker)
    return math.inf if age > FORGOTTEN_AFTER else MARGIN * breaker.pace * math.pow(2, (age / DOUBLING) ** 2)


def is_on_trial(breaker: Breaker, now: datetime) -> bool:
    """Say whether the pace is so new that recent refusals may still be those of the calls before it."""
    return breaker.paced_at is not None and abs(now - breaker.paced_at).total_seconds() < 1 + sample_seconds(breaker)


def adopt(breaker: Breaker, sample: Sample, now: datetime) -> None:
    """Set the pace to the rate at which the sample's calls were taken."""
    taken = (sample.calls - sample.refused) / sample.seconds
    # By half at most, since a provider that counts by the second refuses everything for the rest of that second.
    least = max(sample.pace / 2, SLOWEST) if sample.pace else SLOWEST_AT_FIRST
    breaker.pace, breaker.paced_at = max(taken, least), now


def sample_seconds(breaker: Breaker) -> float:
    return max(1, FEWEST_CALLS / (breaker.pace or math.inf))
