"""A queue whose one reader can sleep until several things have come, instead of being woken for each."""

import math
import threading


class Arrivals[T]:
    def __init__(self) -> None:
        self._arrived: list[T] = []
        self._wanted = math.inf
        self._lock = threading.Lock()
        self._enough = threading.Condition(self._lock)

    def put(self, arrival: T) -> None:
        with self._lock:
            self._arrived.append(arrival)
            if len(self._arrived) == self._wanted:
                self._enough.notify()

    def take(self, at_least: int = 0, timeout: float | None = None) -> list[T]:
        """Take all that has come, once there is that much or the time has run out."""
        with self._lock:
            if len(self._arrived) < at_least:
                self._wanted = at_least
                self._enough.wait(timeout)
                self._wanted = math.inf
            taken, self._arrived = self._arrived, []
        return taken
