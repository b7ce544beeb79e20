"""Progress and time left, on stderr."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from .terminal import printable


@dataclass
class Task:
    name: str
    total: int | None
    done: int = 0
    started: float = field(default_factory=time.monotonic)

    def advance(self, count: int = 1) -> None:
        self.done += count

    def line(self) -> str:
        elapsed = time.monotonic() - self.started
        parts = [f"{timedelta(seconds=round(elapsed))} elapsed"]
        if self.total:
            parts.insert(0, f"{self.done:,} of {self.total:,}")
            if self.done:
                left = elapsed * max(self.total - self.done, 0) / self.done
                parts.append(f"{timedelta(seconds=round(left))} left")
        elif self.done:
            parts.insert(0, f"{self.done:,}")
        return f"{printable(self.name)}: {', '.join(parts)}"


class Progress:
    """Shows the newest open task from a thread of its own, so a silent stage still ticks."""

    def __init__(self) -> None:
        self._tasks: list[Task] = []

    @contextmanager
    def task(self, name: str, total: int | None = None) -> Iterator[Task]:
        task = Task(name, total)
        self._tasks.append(task)
        try:
            yield task
        finally:
            self._tasks.remove(task)

    @contextmanager
    def shown(self) -> Iterator[None]:
        stop = threading.Event()
        ticker = threading.Thread(target=self._tick, args=(stop,), daemon=True)
        ticker.start()
        try:
            yield
        finally:
            stop.set()
            ticker.join()

    def _tick(self, stop: threading.Event) -> None:
        live = sys.stderr.isatty()
        while not stop.wait(0.25 if live else 1.5):
            for task in self._tasks[-1:]:
                line = f"\x1b[K{task.line()}\r" if live else f"{task.line()}\n"
                print(line, end="", file=sys.stderr, flush=True)
        if live:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
