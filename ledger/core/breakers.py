"""A circuit breaker and a pace for each provider, shared by all processes through the database."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from enum import Enum, auto

from django.db import transaction
from django.utils import timezone

from ledger.core import pace, store
from ledger.deadlines import lease
from ledger.models import Breaker, Event
from ledger.providers import registry
from ledger.providers.base import Answer, Outcome, ProviderError

logger = logging.getLogger(__name__)

FAILURES_TO_OPEN = 5
FIRST_PROBE_WAIT = 2
LONGEST_PROBE_WAIT = 60
# After an outage the rate starts here and doubles every second, until it limits nothing.
RECOVERY_RATE = 5
RECOVERY = timedelta(seconds=10)
# Sends may bunch by this much, because the worker looks for them in ticks.
BURST = timedelta(seconds=0.1)
# A pace that was found, and not set by an operator, may also make up for a tick that came this late.
CATCH_UP = timedelta(seconds=0.15)
# A provider that has refused every call as too fast for this long is out of some quota, which is an outage.
LONGEST_THROTTLING = timedelta(minutes=2)


class Slot(Enum):
    SEND = auto()
    PROBE = auto()
    TOO_SOON = auto()
    OPEN = auto()


def is_trouble(answer: Answer) -> bool:
    """Say whether a call failed in a way that the provider's next call is likely to share."""
    return answer.outcome in (Outcome.RETRY, Outcome.UNKNOWN, Outcome.CONFIG) and not answer.isolated


class Breakers:
    """The breakers as one transaction sees them. Rows are locked and written only when something is amiss."""

    def __init__(self, now: datetime, *, at_rest: bool = False) -> None:
        self.now = now
        self._rows: dict[str, Breaker] | None = {} if at_rest else None
        self._locked = False
        self._samples: dict[str, pace.Sample] = {}
        self._has_room: Callable[[str], bool] | None = None

    @contextmanager
    def limited_by(self, has_room: Callable[[str], bool]) -> Iterator[None]:
        """Within the block, `take` also needs the caller to have room for one more call to that provider."""
        self._has_room = has_room
        try:
            yield
        finally:
            self._has_room = None

    def take(self, provider: str) -> Slot:
        """Ask to make one call now."""
        seen = self._read(provider)
        slot = self._slot(seen)
        if slot in (Slot.OPEN, Slot.TOO_SOON):
            return slot
        if self._has_room and not self._has_room(provider):
            return Slot.TOO_SOON
        if slot == Slot.SEND and not self._interval(seen):
            return slot
        breaker = self._lock(provider)
        slot, interval = self._slot(breaker), self._interval(breaker)
        if slot == Slot.PROBE:
            breaker.may_probe = False
            # Only reached if the probe's process dies; its answer sets the real time.
            breaker.read_at = self.now + lease()
            breaker.save()
        elif slot == Slot.SEND and interval:
            breaker.next_slot_at = self._next_slot(breaker, interval) + interval
            breaker.save(update_fields=["next_slot_at"])
        return slot

    def allowance(self, provider: str) -> float:
        """Return about how many calls `take` would allow now."""
        breaker = self._read(provider)
        if breaker.opened_at:
            return int(breaker.may_probe)
        interval = self._interval(breaker)
        if not interval:
            return math.inf
        return max(0, (self.now + BURST - self._next_slot(breaker, interval)) // interval + 1)

    def opened_at(self, provider: str) -> datetime | None:
        return self._read(provider).opened_at

    def record(self, provider: str, answer: Answer, *, probe: bool) -> None:
        """Learn from one call's answer."""
        if provider == registry.SANDBOX:
            # Its failures are asked for by number, so each is one message's own.
            return
        if answer.outcome == Outcome.ACCEPTED:
            self._succeed(provider, probe=probe)
        elif answer.throttled and not probe and not self._is_out_of_quota(provider):
            self._slow_down(provider)
        elif is_trouble(answer):
            self._fail(self._lock(provider), answer, probe=probe)
        elif probe:
            self.return_probe(provider)

    def return_probe(self, provider: str) -> None:
        """Let the next message be the probe, since this one showed nothing about the provider."""
        breaker = self._lock(provider)
        breaker.may_probe = breaker.opened_at is not None
        breaker.save()

    def record_read(self, provider: str, *, succeeded: bool) -> None:
        breaker = self._lock(provider)
        if breaker.opened_at:
            breaker.may_probe = succeeded
            breaker.read_at = None if succeeded else self._back_off(breaker)
            breaker.save()

    def _succeed(self, provider: str, *, probe: bool) -> None:
        seen = self._read(provider)
        # A call that was already in flight when the breaker opened says nothing of the present.
        if not probe and (seen.opened_at or not (seen.failures or seen.throttled_since)):
            return
        breaker = self._lock(provider)
        breaker.failures, breaker.throttled_since = 0, None
        if probe and breaker.opened_at:
            breaker.opened_at = breaker.read_at = None
            breaker.may_probe, breaker.probes, breaker.recovered_at = False, 0, self.now
            self._announce(Event.Kind.BREAKER_CLOSED, breaker)
        breaker.save()

    def _is_out_of_quota(self, provider: str) -> bool:
        since = self._read(provider).throttled_since
        return since is not None and self.now > since + LONGEST_THROTTLING

    def _slow_down(self, provider: str) -> None:
        breaker = self._lock(provider)
        if not breaker.throttled_since:
            breaker.throttled_since = self.now
            breaker.save()
        if provider not in self._samples:
            if pace.is_on_trial(breaker, self.now):
                return
            self._samples[provider] = pace.Sample.read(breaker, self.now)
        sample = self._samples[provider]
        # This transaction's own outcomes are not stored yet.
        sample.refused += 1
        if sample.shows_a_limit:
            pace.adopt(breaker, sample, self.now)
            breaker.save()

    def _fail(self, breaker: Breaker, answer: Answer, *, probe: bool) -> None:
        if breaker.opened_at and not probe:
            return
        breaker.failures += 1
        # The provider's own words are left out: they can quote a number, and this outlives erasure.
        breaker.cause = answer.code or answer.outcome
        if not breaker.opened_at and (answer.outcome == Outcome.CONFIG or breaker.failures >= FAILURES_TO_OPEN):
            breaker.opened_at, breaker.recovered_at = self.now, None
            self._announce(Event.Kind.BREAKER_OPENED, breaker)
        if breaker.opened_at:
            breaker.read_at = self._back_off(breaker)
        breaker.save()

    def _back_off(self, breaker: Breaker) -> datetime:
        wait = min(LONGEST_PROBE_WAIT, FIRST_PROBE_WAIT * 2 ** min(breaker.probes, 10))
        breaker.probes += 1
        return self.now + timedelta(seconds=wait)

    def _announce(self, kind: Event.Kind, breaker: Breaker) -> None:
        facts = {"provider": breaker.provider, "cause": breaker.cause}
        Event.objects.create(kind=kind, at=self.now, actor=Event.BY_SMSGUARD, data=facts)
        logger.warning(kind.value, extra={"ids": facts})

    def _slot(self, breaker: Breaker) -> Slot:
        if breaker.opened_at:
            return Slot.PROBE if breaker.may_probe else Slot.OPEN
        interval = self._interval(breaker)
        if interval and self._next_slot(breaker, interval) > self.now + BURST:
            return Slot.TOO_SOON
        return Slot.SEND

    def _next_slot(self, breaker: Breaker, interval: timedelta) -> datetime:
        earliest = self.now - CATCH_UP if breaker.paced_at and not registry.send_rate(breaker.provider) else self.now
        booked = breaker.next_slot_at or earliest
        # No call books a slot this far off, unless its clock was ahead.
        if booked > self.now + 2 * interval + lease():
            return earliest
        return max(booked, earliest)

    def _interval(self, breaker: Breaker) -> timedelta | None:
        """Return the time to leave between calls, or None if nothing limits them."""
        rate = registry.send_rate(breaker.provider) or math.inf
        if breaker.recovered_at and abs(self.now - breaker.recovered_at) < RECOVERY:
            rate = min(rate, RECOVERY_RATE * 2 ** (self.now - breaker.recovered_at).total_seconds())
        # Stretched by the burst, so that no single second holds more than the rate.
        rate = min(rate / (1 + BURST.total_seconds()), pace.rate(breaker, self.now))
        return None if rate == math.inf else timedelta(seconds=1 / rate)

    def _read(self, provider: str) -> Breaker:
        if self._rows is None or (not self._rows and registry.send_rate(provider)):
            self._rows = Breaker.objects.in_bulk()
        if provider not in self._rows:
            self._rows[provider] = store.table(Breaker).new(provider=provider)
        return self._rows[provider]

    def _lock(self, provider: str) -> Breaker:
        if not self._locked:
            # All of them, in one order, so that two transactions cannot wait for each other.
            names = sorted({*registry.configured(), provider})
            Breaker.objects.bulk_create([Breaker(provider=name) for name in names], ignore_conflicts=True)
            self._rows = {row.provider: row for row in Breaker.objects.select_for_update().order_by("provider")}
            self._locked = True
        return self._read(provider)


def claim_reads() -> list[str]:
    """Return the providers whose free read is due. Each is handed to one caller, who must then `probe` it."""
    now = timezone.now()
    # A read that is further off than this was planned by a clock that was ahead.
    latest = now + lease() + timedelta(seconds=LONGEST_PROBE_WAIT)
    planned = Breaker.objects.filter(provider__in=registry.configured(), read_at__isnull=False)
    due = planned.exclude(read_at__gt=now, read_at__lte=latest).values_list("provider", "read_at")
    return [name for name, at in due if planned.filter(provider=name, read_at=at).update(read_at=now + lease())]


def forget_old_paces() -> None:
    """Clear what no longer limits anything, so that books can stop reading the breakers."""
    now = timezone.now()
    for breaker in Breaker.objects.all():
        row = Breaker.objects.filter(provider=breaker.provider)
        if breaker.recovered_at and abs(now - breaker.recovered_at) > RECOVERY:
            row.filter(recovered_at=breaker.recovered_at).update(recovered_at=None)
        if breaker.paced_at and pace.rate(breaker, now) == math.inf:
            row.filter(paced_at=breaker.paced_at).update(pace=None, paced_at=None)


def probe(provider: str) -> None:
    """Make the free read, which earns a single send if it works."""
    try:
        registry.configured()[provider].ping()
    except ProviderError:
        succeeded = False
    else:
        succeeded = True
    with transaction.atomic():
        Breakers(timezone.now()).record_read(provider, succeeded=succeeded)
