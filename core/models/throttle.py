"""How many calls a server is sent at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_BACK_OFF = 0.7


class Throttle:
    """One call until the first succeeds, then `most`.

    As in TCP, a refusal cuts the limit by a share, and each limit's worth of successes adds one.
    """

    def __init__(self, most: int) -> None:
        self.answered = 0
        self._most, self._limit, self._running = most, 1.0, 0
        self._cuts = 0
        self._changed = threading.Condition()

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._running < int(self._limit))
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify(int(self._limit) - self._running)

    def mark(self) -> int:
        """To note as a call is sent, and give to `refused`."""
        return self._cuts

    def succeeded(self) -> None:
        with self._changed:
            grown = self._limit + 1 / self._limit if self.answered else self._most
            self._limit = min(grown, self._most)
            self.answered += 1

    def refused(self, mark: int) -> None:
        """Calls that were sent before the last cut say nothing about the new limit."""
        with self._changed:
            if mark == self._cuts:
                self._limit = max(1.0, self._limit * _BACK_OFF)
                self._cuts += 1
