"""Runs granian, and beside it a watched `smsguard qcluster`.

This is the only module that reaches past granian's public interface, which is why its minor version is pinned.
"""

import atexit
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connections
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels
from granian.server.mp import MPServer

from ledger.deadlines import SAVING_PATIENCE
from smsguard import logs, processes
from smsguard.postgresql.session import Session

logger = logging.getLogger(__name__)

# Threads beyond those that may wait on a provider, so that refusals, reads and the console stay quick.
SPARE_THREADS = 32
MOST_CONNECTIONS = 4096
# Any request may keep its thread waiting this many seconds for its body. Only a few at once may for longer.
BODY_GRACE = 1
SLOW_BODY_TIMEOUT = 10
MOST_SLOW_BODIES = 32


def free_address(host: str, port: int) -> tuple[str, int]:
    """Resolve the address and check that it is free. granian would share a port with another server."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0]
        with socket.socket(family) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind((address[0], port))
            return str(address[0]), trial.getsockname()[1]
    except (OSError, OverflowError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ImproperlyConfigured(f"cannot listen on {host} port {port}: {cause}. Try --host or --port.") from None


class WatchedCluster(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="cluster-watch")
        self._stopping = threading.Event()

    def run(self) -> None:
        processes.block_sigint()
        command = [sys.executable, "-P", "-m", "smsguard", "qcluster", "--parent", str(os.getpid())]
        while not self._stopping.is_set():
            with subprocess.Popen(command) as cluster:
                while cluster.poll() is None and not self._stopping.wait(0.5):
                    pass
                cluster.terminate()
            if not self._stopping.wait(1):
                logger.error("cluster_restarted", extra={"ids": {"exit_code": cluster.returncode}})

    def stop(self) -> None:
        self._stopping.set()


class _TimedBody:
    """A request's body that raises TimeoutError when its client stalls. granian's own would wait for ever."""

    _slow_places = threading.Semaphore(MOST_SLOW_BODIES)

    def __init__(self, body: Any) -> None:
        self._body = body
        self._arrived: SimpleQueue[bytes] = SimpleQueue()
        self._stalled = False

    def read(self, size: int | None = None) -> bytes:
        return self._receive(self._body._read_cb, size)

    def readline(self, size: int | None = None) -> bytes:
        return self._receive(self._body._readline_cb)

    def _receive(self, begin: Callable[..., Callable[[], None] | None], *arguments: int | None) -> bytes:
        if not self._stalled:
            cancel = begin(*arguments, self._arrived.put)
            with suppress(Empty):
                return self._wait()
            self._stalled = True
            if cancel:
                cancel()
        raise TimeoutError("The request's body stopped arriving.")

    def _wait(self) -> bytes:
        try:
            return self._arrived.get(timeout=BODY_GRACE)
        except Empty:
            if not self._slow_places.acquire(blocking=False):
                raise
        try:
            return self._arrived.get(timeout=SLOW_BODY_TIMEOUT - BODY_GRACE)
        finally:
            self._slow_places.release()


class _Server(MPServer):
    """Stops the cluster at once on a signal, instead of after the last web request has ended."""

    cluster: WatchedCluster

    def signal_handler_interrupt(self, *args: Any, **kwargs: Any) -> None:
        self.cluster.stop()
        super().signal_handler_interrupt(*args, **kwargs)  # type: ignore[no-untyped-call]


def run(address: str, port: int, *, web_processes: int, worker: bool, greet: Callable[[], None]) -> None:
    """Serve until a signal stops the server. `greet` is called once the port answers."""
    connections.close_all()
    processes.wake_for_signals()
    # Each kind of waiting is counted against its own bound, so none can take another's threads.
    threads = settings.SMSGUARD_MAX_WAITING + settings.SMSGUARD_MAX_WAITERS + MOST_SLOW_BODIES + SPARE_THREADS
    server = _Server(
        "smsguard.wsgi:application",
        address=address,
        port=port,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        websockets=False,
        workers=web_processes,
        blocking_threads=threads,
        backpressure=MOST_CONNECTIONS,
        backlog=MOST_CONNECTIONS,
        respawn_failed_workers=True,
        respawn_interval=0.5,
        workers_kill_timeout=int(2 * settings.SMSGUARD_PROVIDER_TIMEOUT) + SAVING_PATIENCE,
        log_level=LogLevels.error,
        log_dictconfig={"handlers": {}, "loggers": {"_granian": {"handlers": []}}},
    )
    server.cluster = WatchedCluster()
    if worker:
        server.cluster.start()
    threading.Thread(target=_once_listening, args=(address, port, greet), daemon=True).start()
    try:
        server.serve(target_loader=partial(_load_web_process, os.getpid()), wrap_loader=False)
    finally:
        server.cluster.stop()


def _load_web_process(server: int) -> WSGIApplication:
    """Set up one of granian's new processes, where Django is not loaded yet, and return its application."""
    processes.block_sigint()
    processes.use_batch_scheduling()
    with logs.exit_on_failure():
        from smsguard.wsgi import application
    from ledger.feed import waiting
    from ledger.sending import calls

    Session.in_a_hurry = True
    logs.capture_strays()
    logs.skip_unlogged_details()
    processes.wake_for_signals(on_sigterm=waiting.dismiss_all)
    processes.when_orphaned(server, lambda: os.kill(os.getpid(), signal.SIGTERM))
    atexit.register(calls.wait_until_saved, SAVING_PATIENCE)
    processes.tune_gc()

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ["wsgi.input"] = _TimedBody(environ["wsgi.input"])
        return application(environ, start_response)

    return processes.on_one_core(serve) if settings.SMSGUARD_PIN_CORES else serve


def _once_listening(address: str, port: int, greet: Callable[[], None]) -> None:
    while True:
        with suppress(OSError), socket.create_connection((address, port), timeout=1):
            return greet()
        time.sleep(0.05)
