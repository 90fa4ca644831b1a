"""How a long-running process of ours sets itself up."""

import gc
import os
import random
import resource
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

OPEN_FILES = 10_240
NUDGE = signal.SIGURG


def when_orphaned(parent: int, act: Callable[[], None]) -> None:
    """Call `act` once the parent has gone, so that a child does not outlive one that was killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        act()

    threading.Thread(target=watch, name="orphan-watch", daemon=True).start()


def block_sigint() -> None:
    """Ignore Ctrl-C in this thread, and in the threads and children that it starts.

    The server hears it and passes on a SIGTERM, and one signal is safer than two.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def wake_for_signals(on_sigterm: Callable[[], None] = lambda: None) -> None:
    """Wake the main thread, where Python runs handlers, when the kernel gives a signal to another thread."""
    heard, told = os.pipe()
    os.set_blocking(told, False)
    signal.set_wakeup_fd(told)
    signal.signal(NUDGE, lambda *_: None)
    main_thread = threading.get_ident()

    def relay() -> None:
        while True:
            [number] = os.read(heard, 1)
            if number == signal.SIGTERM:
                on_sigterm()
            if number != NUDGE:
                signal.pthread_kill(main_thread, NUDGE)

    threading.Thread(target=relay, name="signal-relay", daemon=True).start()


def allow_many_sockets() -> None:
    """Raise the limit on open files. The usual 1,024 is below what callers need, and would read as an outage."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def use_batch_scheduling() -> None:
    """Stop a thread that wakes, only to find the GIL taken, from preempting the thread that holds it."""
    if sys.platform == "linux":
        # Threads and forks that start later inherit this. Some sandboxes forbid the call.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def on_one_core(application: WSGIApplication) -> WSGIApplication:
    """Keep the application's threads on one core, which saves handing the GIL from core to core.

    Each thread moves there with its first request, so granian's own threads, which need no GIL, stay free.
    """
    core = _claim_core() if sys.platform == "linux" else None
    if core is None:
        return application
    thread = threading.local()

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not hasattr(thread, "moved"):
            thread.moved = True
            # A container's cores can change while it runs.
            with suppress(OSError):
                os.sched_setaffinity(0, {core})
        return application(environ, start_response)

    return serve


def _claim_core() -> int | None:
    cores = list(os.sched_getaffinity(0))
    # At random, since processes in other containers cannot see this one's claim.
    for core in random.sample(cores, len(cores)):
        with suppress(OSError), socket.socket(socket.AF_UNIX) as claim:
            # An abstract address, which one process can hold and which is freed when it dies.
            claim.bind(f"\0smsguard-core-{core}")
            claim.detach()
            return core
    return None


def tune_gc() -> None:
    # What is loaded by now is never looked at again, and so stays shared with any fork.
    gc.freeze()
    # Most of a request's objects are freed by their counts, if the collector gives them the time.
    gc.set_threshold(10_000)
