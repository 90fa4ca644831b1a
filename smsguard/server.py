"""Runs granian, and beside it a watched `smsguard qcluster`.

This is the only module that reaches past granian's public interface, which is why its minor version is pinned.
"""

import logging
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connections
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels
from granian.server.mp import MPServer

from ledger.sending.calls import SAVING_PATIENCE
from smsguard.processes import block_sigint, load_web_process, wake_for_signals

logger = logging.getLogger(__name__)

# Threads beyond those that may wait on a provider, so that refusals, reads and the console stay quick.
SPARE_THREADS = 32
MOST_CONNECTIONS = 4096


def free_address(host: str, port: int) -> tuple[str, int]:
    """granian shares its port, so it would start beside another server instead of failing."""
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
        block_sigint()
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


class _Server(MPServer):
    """Stops the cluster at once on a signal, instead of after the last web request has ended."""

    cluster: WatchedCluster

    def signal_handler_interrupt(self, *args: Any, **kwargs: Any) -> None:
        self.cluster.stop()
        super().signal_handler_interrupt(*args, **kwargs)  # type: ignore[no-untyped-call]


def run(address: str, port: int, *, processes: int, worker: bool, greet: Callable[[], None]) -> None:
    connections.close_all()
    wake_for_signals()
    server = _Server(
        "smsguard.wsgi:application",
        address=address,
        port=port,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        websockets=False,
        workers=processes,
        blocking_threads=settings.SMSGUARD_MAX_WAITING + settings.SMSGUARD_MAX_WAITERS + SPARE_THREADS,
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
        server.serve(target_loader=partial(load_web_process, os.getpid()), wrap_loader=False)
    finally:
        server.cluster.stop()


def _once_listening(address: str, port: int, greet: Callable[[], None]) -> None:
    while True:
        with suppress(OSError), socket.create_connection((address, port), timeout=1):
            return greet()
        time.sleep(0.05)
