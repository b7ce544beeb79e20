"""Running one stage over many tasks, in order, on this machine's cores."""

import itertools
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, Protocol

from .startup import start_lean

type Work = Literal["python", "native", "feeding", "accelerator", "exclusive"]
"""`python` holds the interpreter lock, so it needs processes. `native` keeps one core busy
outside the lock. `accelerator` needs a GPU to itself, and `exclusive` all of a worker's cores.
`feeding` shares one GPU among a few threads, which prepare tasks while it computes."""

_FEEDERS = 3


class Engine(Protocol):
    def map[T, R](self, stage: Callable[[T], R], tasks: Iterable[T], work: Work) -> Iterator[R]:
        """Results in the order of `tasks`, of which only a few are taken ahead.

        The stage, tasks and results must pickle. A stage that needs a model loads it on first
        use and leaves it out of its pickle. Results must not depend on which worker ran them.
        """


def cores() -> int:
    """The cores that this process may use."""
    return os.process_cpu_count() or 1


@dataclass(frozen=True)
class LocalEngine:
    workers: int

    def map[T, R](self, stage: Callable[[T], R], tasks: Iterable[T], work: Work) -> Iterator[R]:
        remaining = iter(tasks)
        first = list(itertools.islice(remaining, 2))
        tasks = itertools.chain(first, remaining)
        if work in ("accelerator", "exclusive") or self.workers == 1 or len(first) < 2:
            yield from map(stage, tasks)
            return
        workers = min(self.workers, _FEEDERS) if work == "feeding" else self.workers
        pool = _processes(workers) if work == "python" else ThreadPoolExecutor(workers)
        running: deque[Future[R]] = deque()
        try:
            for task in tasks:
                running.append(pool.submit(stage, task))
                if len(running) > 2 * workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future.cancel()
            pool.shutdown(wait=work != "python")


def _processes(workers: int) -> Executor:
    # Unlike multiprocessing, loky needs no `__main__` guard in the user's script.
    from loky import ProcessPoolExecutor

    pool: Executor = ProcessPoolExecutor(
        workers,
        initializer=_follow_parent,
        initargs=(os.getpid(),),
        env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )
    return pool


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end this worker if the parent is killed."""
    import signal

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    start_lean()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
