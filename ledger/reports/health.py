"""Whether messages are being sent, as far as the database can tell."""

import threading
from concurrent.futures import Future
from typing import NamedTuple
from uuid import UUID

from django.db import OperationalError, connection
from django.db.models import F

from ledger import deadlines
from ledger.actions import pause
from ledger.core.book import open_transaction
from ledger.jobs import periodic
from ledger.models import Breaker, Installation, Message
from ledger.providers import registry

# Seconds. A load balancer must have its answer within two.
CHECK_TIMEOUT = 1.7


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


_checking: Future[Health] | None = None
_starting = threading.Lock()


def check() -> Health:
    """Prove that this process can commit, and then `read`. Raises a database error if that fails or takes too long.

    Callers share the check that is under way, so a database that hangs costs one thread and one connection.
    """
    global _checking
    try:
        with _starting:
            if _checking is None or _checking.done():
                _checking = deadlines.in_background(_commit_and_read)
            checking = _checking
        return checking.result(CHECK_TIMEOUT)
    except TimeoutError:
        raise OperationalError("The database has not confirmed a commit in time.") from None


def _commit_and_read() -> Health:
    try:
        # The statements and table locks that a send needs, but no agent's lock. Then a write that changes nothing.
        with open_transaction([], wait=0):
            Message.objects.filter(id=UUID(int=0)).update(revision=F("revision"))
            Installation.objects.update(secret_digest=F("secret_digest"))
        return read()
    finally:
        connection.close()
