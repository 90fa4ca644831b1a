"""A lock among all the processes on one database."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from django.db import DEFAULT_DB_ALIAS, Error, connections

TRY_EVERY = 0.2


@contextmanager
def advisory_lock(key: int) -> Iterator[None]:
    """Hold the lock in an open transaction on a connection of its own, because a pooler keeps nothing longer."""
    with closing(connections.create_connection(DEFAULT_DB_ALIAS)) as holder:
        holder.set_autocommit(False)
        with holder.cursor() as cursor:
            # Those who wait hold no transaction, or they could take all of a pooler's backends from the holder.
            while not cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [key]).fetchone()[0]:
                holder.rollback()
                time.sleep(TRY_EVERY)
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield
        # Without this a pooler would throw the backend away. Closing the connection frees the lock in any case.
        with suppress(Error):
            holder.rollback()
