"""Threads that are started before the work is claimed, so that nothing is claimed which cannot start."""

import logging
import math
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

logger = logging.getLogger(__name__)

# When the system refuses a thread, this share of the crew is let go, since others need threads too.
SHARE_TO_SPARE = 0.25
TRY_AGAIN_AFTER = 60


class Crew:
    """`run` may be called from any thread, and the rest from only one."""

    def __init__(self) -> None:
        self.size = 0
        self._tasks: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._full_until = -math.inf

    def grow_to(self, wanted: int) -> bool:
        """Start threads until there are so many, and say whether there are."""
        while self.size < wanted and time.monotonic() > self._full_until:
            try:
                threading.Thread(target=self._work, name="send", daemon=True).start()
                self.size += 1
            except RuntimeError:
                self.dismiss(int(self.size * SHARE_TO_SPARE))
                self._full_until = time.monotonic() + (TRY_AGAIN_AFTER if self.size else 1)
                logger.warning("threads_limited", extra={"ids": {"threads": self.size}})
        return self.size >= wanted

    def run(self, task: Callable[[], object]) -> None:
        self._tasks.put(task)

    def dismiss(self, count: int) -> None:
        """Let so many threads end, once the tasks given so far have begun."""
        self.size -= count
        for _ in range(count):
            self._tasks.put(None)

    def _work(self) -> None:
        for task in iter(self._tasks.get, None):
            try:
                task()
            except Exception:
                logger.exception("task_failed")
