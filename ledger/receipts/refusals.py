"""Counts refused webhooks. Anyone can cause one, so a flood must cost few writes."""

import threading
import time
from collections import Counter

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from ledger.models import WebhookRefusal

SECONDS_BETWEEN_WRITES = 0.25


class Refusals:
    """The first request since the last write waits for the next, and writes for all that came meanwhile."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._unwritten: Counter[tuple[str, str, str]] = Counter()
        self._next_write = 0.0

    def count(self, provider: str, route: str, reason: str) -> None:
        """Count one refusal. No argument may hold anything from the request."""
        with self._lock:
            is_first = not self._unwritten
            self._unwritten[provider, route, reason] += 1
            delay = self._next_write - time.monotonic()
        if is_first:
            time.sleep(max(0, delay))
            self._write()

    def _write(self) -> None:
        with self._lock:
            counts, self._unwritten = self._unwritten, Counter()
            self._next_write = time.monotonic() + SECONDS_BETWEEN_WRITES
        with transaction.atomic():
            for (provider, route, reason), count in sorted(counts.items()):
                row, _ = WebhookRefusal.objects.get_or_create(provider=provider, route=route, reason=reason)
                WebhookRefusal.objects.filter(id=row.id).update(count=F("count") + count, last_at=timezone.now())


refusals = Refusals()
