"""How long a comparison may go on."""

import math
import time

from ledger.jobs.cluster_state import stopping
from ledger.providers.base import ProviderError


class Stopping(Exception):
    """The worker is shutting down."""


class Pace:
    def __init__(self, seconds: float = math.inf) -> None:
        self.limited = seconds < math.inf
        self._ends_at = time.monotonic() + seconds

    def check(self) -> None:
        if stopping.value:
            raise Stopping
        if time.monotonic() > self._ends_at:
            raise ProviderError("Reading the bill took too long for the daily job. `smsguard reconcile` has no limit.")
