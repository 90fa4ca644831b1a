"""A circuit breaker and a pace for each provider, shared by all processes through the database."""

import logging
import math
from datetime import datetime, timedelta
from enum import Enum, auto

from django.db import transaction
from django.utils import timezone

from ledger.core import store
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


class Slot(Enum):
    SEND = auto()
    PROBE = auto()
    TOO_SOON = auto()
    OPEN = auto()


class Breakers:
    """Their state within one transaction. Rows are locked and written only when something is amiss."""

    def __init__(self, now: datetime, *, at_rest: bool = False) -> None:
        self.now = now
        self._rows: dict[str, Breaker] | None = {} if at_rest else None
        self._locked = False

    def take(self, provider: str) -> Slot:
        """Ask to make one call now."""
        slot = self._slot(self._read(provider))
        if slot in (Slot.OPEN, Slot.TOO_SOON) or (slot == Slot.SEND and not self._interval(self._read(provider))):
            return slot
        breaker = self._lock(provider)
        slot = self._slot(breaker)
        if slot == Slot.PROBE:
            breaker.may_probe = False
            # Only reached if the probe's process dies; its answer sets the real time.
            breaker.read_at = self.now + lease()
            breaker.save()
        elif slot == Slot.SEND and (interval := self._interval(breaker)):
            breaker.next_slot_at = max(breaker.next_slot_at or self.now, self.now) + interval
            breaker.save()
        return slot

    def allowance(self, provider: str) -> float:
        """About how many calls `take` would allow now."""
        breaker = self._read(provider)
        if breaker.opened_at:
            return int(breaker.may_probe)
        if not (interval := self._interval(breaker)):
            return math.inf
        return max(0, (self.now + BURST - max(breaker.next_slot_at or self.now, self.now)) // interval + 1)

    def opened_at(self, provider: str) -> datetime | None:
        return self._read(provider).opened_at

    def record(self, provider: str, answer: Answer, *, probe: bool) -> None:
        if provider == registry.SANDBOX:
            # Its failures are asked for by number, so each is one message's own.
            return
        if answer.outcome == Outcome.ACCEPTED:
            self._succeed(provider, probe=probe)
        elif answer.outcome in (Outcome.RETRY, Outcome.UNKNOWN, Outcome.CONFIG) and not answer.isolated:
            self._fail(self._lock(provider), answer, probe=probe)
        elif probe:
            self.return_probe(provider)

    def return_probe(self, provider: str) -> None:
        """The probe showed nothing about the provider, so the next message may try."""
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
        if not probe and (seen.opened_at or not seen.failures):
            return
        breaker = self._lock(provider)
        breaker.failures = 0
        if probe and breaker.opened_at:
            breaker.opened_at = breaker.read_at = None
            breaker.may_probe, breaker.probes, breaker.recovered_at = False, 0, self.now
            self._announce(Event.Kind.BREAKER_CLOSED, breaker)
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
        if breaker.next_slot_at and breaker.next_slot_at > self.now + BURST and self._interval(breaker):
            return Slot.TOO_SOON
        return Slot.SEND

    def _interval(self, breaker: Breaker) -> timedelta | None:
        rate = registry.send_rate(breaker.provider) or math.inf
        if breaker.recovered_at and self.now - breaker.recovered_at < RECOVERY:
            rate = min(rate, RECOVERY_RATE * 2 ** (self.now - breaker.recovered_at).total_seconds())
        # Stretched by the burst, so that no single second holds more than the rate.
        return None if rate == math.inf else (timedelta(seconds=1) + BURST) / rate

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
    """The providers whose free read is due. Each is handed to one caller, who must then `probe` it."""
    now = timezone.now()
    later = now + lease()
    claimed = []
    for breaker in Breaker.objects.filter(provider__in=registry.configured()):
        unchanged = Breaker.objects.filter(provider=breaker.provider, read_at=breaker.read_at)
        if breaker.read_at and breaker.read_at <= now and unchanged.update(read_at=later):
            claimed.append(breaker.provider)
        elif breaker.recovered_at and breaker.recovered_at + RECOVERY < now:
            unchanged.filter(recovered_at=breaker.recovered_at).update(recovered_at=None)
    return claimed


def probe(provider: str) -> None:
    try:
        registry.configured()[provider].ping()
    except ProviderError:
        succeeded = False
    else:
        succeeded = True
    with transaction.atomic():
        Breakers(timezone.now()).record_read(provider, succeeded=succeeded)
