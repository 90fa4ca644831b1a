"""Whether messages are being sent, as far as the database can tell."""

from typing import NamedTuple

from ledger.actions import pause
from ledger.jobs import periodic
from ledger.models import Breaker
from ledger.providers import registry


class Health(NamedTuple):
    workers: int
    paused: bool
    # For each configured provider.
    breaker_is_open: dict[str, bool]

    @property
    def is_well(self) -> bool:
        return self.workers > 0 and not self.paused and not any(self.breaker_is_open.values())


def read() -> Health:
    opened = set(Breaker.objects.filter(opened_at__isnull=False).values_list("provider", flat=True))
    breakers = {name: name in opened for name in registry.configured()}
    return Health(periodic.live_workers().count(), pause.everything_paused(), breakers)
