"""Makes operators' changes take turns, for the rules that no constraint of the database can state."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from ledger.models import Installation


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """Open a transaction that waits for every other one opened here. Sending never waits for it."""
    with transaction.atomic():
        Installation.objects.select_for_update(no_key=True).get_or_create(id=Installation.ID)
        yield
