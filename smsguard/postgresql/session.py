"""A psycopg connection that never waits for ever, and yet lets a long statement finish.

No fixed deadline can tell a migration from a connection that a failover has left silent. So after a few seconds of
silence a session asks the server, on a second connection, what has become of its statement.

This is the only module that reaches past psycopg's documented interface, which is why its minor version is pinned.
"""

import time
import uuid
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from typing import Any, NoReturn, Self

import psycopg

ASK_AFTER = 3
# For the second connection to open, and again for it to answer. libpq allows no shorter time to connect.
ASKING_TIMEOUT = 2
# How long a process on which nobody waits bears with a server that it cannot even ask.
LONGEST_DOUBT = 30
# How long a process in a hurry waits for a statement that is really running.
LONGEST_IN_A_HURRY = 60
PING_TIMEOUT = 1
OPENING_TIMEOUT = 3
# psycopg's own default, which Django turns off for the sake of poolers.
PREPARE_THRESHOLD = 5

# Poolers pass a client's name on to the backend that serves it. Behind one that does not, any backend may be ours.
_IS_BLOCKED = """
    SELECT bool_and(coalesce(wait_event_type = 'Lock' OR wait_event = 'SyncRep', false)) FROM pg_stat_activity
    WHERE state NOT LIKE 'idle%%' AND wait_event_type IS DISTINCT FROM 'Client'
        AND datname = current_database() AND usename = session_user AND pid <> pg_backend_pid()
        AND (application_name = %s OR current_setting('application_name') <> %s)"""
_TERMINATE = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = ANY (%s) AND state <> 'idle' AND usename = session_user"""

# The names of sessions that this process gave up on. Their backends may still hold locks, or wait for one.
_abandoned: set[str] = set()


class Statement(Enum):
    """What the server says of a statement that it has not answered."""

    RUNNING = auto()
    BLOCKED = auto()
    GONE = auto()
    UNKNOWN = auto()


class Session(psycopg.Connection[Any]):
    # Set in a process on which callers or calls in flight depend. It then waits out neither a lock nor a doubt.
    in_a_hurry = False

    name = ""
    behind_pooler = False
    began_read_only = False
    _parameters: dict[str, Any]
    _timeout: float | None = None

    @classmethod
    def open(cls, parameters: dict[str, Any]) -> Self:
        """Connect, learn what kind of server this is, and end any backends that this process has abandoned."""
        session = cls._named(parameters)
        try:
            with session._within(OPENING_TIMEOUT):
                session._inspect()
                session._terminate_abandoned()
        except BaseException:
            session.close()
            raise
        return session

    @classmethod
    def _named(cls, parameters: dict[str, Any]) -> Self:
        # PostgreSQL keeps 63 bytes of a name.
        prefix = str(parameters.get("application_name", "smsguard")).encode("ascii", "ignore").decode()[:40]
        name = f"{prefix} {uuid.uuid4().hex[:16]}"
        named: dict[str, Any] = parameters | {"application_name": name, "autocommit": True}
        session = cls.connect(**named)
        session.name, session._parameters = name, parameters
        return session

    def _inspect(self) -> None:
        [(pid, self.began_read_only)] = self.execute(
            "SELECT pg_backend_pid(), current_setting('transaction_read_only')::boolean"
        )
        # A pooler makes up the process id that it gives a client, since no one backend is that client's.
        self.behind_pooler = pid != self.info.backend_pid
        self.prepare_threshold = None if self.behind_pooler else PREPARE_THRESHOLD

    def _terminate_abandoned(self) -> None:
        names = list(_abandoned)
        if names:
            with suppress(psycopg.errors.InsufficientPrivilege):
                self.execute(_TERMINATE, [names])
            _abandoned.difference_update(names)

    def is_fit_for_reuse(self) -> bool:
        """Check that the server answers at once. A read-only session is never fit, since it would stay read-only."""
        if self.began_read_only:
            return False
        try:
            with self._within(PING_TIMEOUT):
                self.execute("")
        except psycopg.Error:
            return False
        return True

    @contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        """Give up after so much silence, without asking the server why."""
        self._timeout = seconds
        try:
            yield
        finally:
            self._timeout = None

    def wait[T](self, gen: Generator[Any, Any, T], *args: Any, **kwargs: Any) -> T:
        try:
            return super().wait(self._watched(gen), *args, **kwargs)
        except psycopg.errors.ReadOnlySqlTransaction:
            # Closed in mid-transaction, so that a pooler drops its read-only backend too.
            self.pgconn.finish()
            raise

    def _watched[T](self, exchange: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """Pass on psycopg's waits for the socket, each of which ends ten times a second even if nothing is ready."""
        try:
            wanted = next(exchange)
            while True:
                ready = yield wanted
                wanted = exchange.send(ready or (yield from self._wait_out_silence(wanted)))
        except StopIteration as finished:
            result: T = finished.value
            return result

    def _wait_out_silence(self, wanted: Any) -> Generator[Any, Any, Any]:
        started = asked_at = known_at = time.monotonic()
        cause = ""
        while True:
            # Also once after a verdict, since the answer may have come while the server was being asked.
            ready = yield wanted
            if ready:
                return ready
            if cause:
                self._abandon(cause)
            if time.monotonic() < asked_at + (self._timeout or ASK_AFTER):
                continue
            statement = Statement.GONE if self._timeout else self._ask()
            asked_at = time.monotonic()
            if statement == Statement.BLOCKED and self.in_a_hurry:
                cause = f"a statement waited {ASK_AFTER} s for a lock or a standby"
            elif self.in_a_hurry and asked_at > started + LONGEST_IN_A_HURRY:
                cause = f"a statement ran for {LONGEST_IN_A_HURRY} s"
            elif statement in (Statement.RUNNING, Statement.BLOCKED):
                known_at = asked_at
            elif statement == Statement.GONE or self.in_a_hurry or asked_at > known_at + LONGEST_DOUBT:
                cause = "the database has stopped answering"

    def _ask(self) -> Statement:
        try:
            asker = self._named(self._parameters | {"connect_timeout": ASKING_TIMEOUT})
            with asker, asker._within(ASKING_TIMEOUT):
                [(blocked,)] = asker.execute(_IS_BLOCKED, [self.name, asker.name])
        except psycopg.Error:
            return Statement.UNKNOWN
        return {None: Statement.GONE, True: Statement.BLOCKED, False: Statement.RUNNING}[blocked]

    def _abandon(self, cause: str) -> NoReturn:
        _abandoned.add(self.name)
        self.pgconn.finish()
        raise psycopg.OperationalError(cause)


@contextmanager
def hurrying() -> Iterator[None]:
    """Put every session of this process in a hurry, until the block ends."""
    Session.in_a_hurry = True
    try:
        yield
    finally:
        Session.in_a_hurry = False
