"""The model runner: each distinct input once, through the cache and the engine."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats, Ints, release, spans
from ..cache import Digests, Shelf
from ..engine import Work
from ..runtime import Runtime
from .checkpoint import Checkpoint
from .hardware import Hardware
from .layout import BertLayout

type Network = Callable[[Sequence[Any]], Floats]


def load_bert(checkpoint: Checkpoint, layout: BertLayout, hardware: Hardware) -> Network:
    if hardware.on_cpu:
        from .packed import PackedNetwork

        return PackedNetwork(checkpoint, layout, hardware.dtype, hardware.int8)
    from .padded import PaddedNetwork

    return PaddedNetwork(checkpoint, layout, hardware)


class LazyNetwork:
    """Loads on first use, once per process, so that a warm cache loads no model."""

    def __init__(self, load: Callable[[], Network]) -> None:
        self._load = load
        self._network: Network | None = None
        self._lock = threading.Lock()

    def __call__(self, inputs: Sequence[Any]) -> Floats:
        with self._lock:
            if self._network is None:
                self._network = self._load()
        return self._network(inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyNetwork, (self._load,)


@dataclass(frozen=True)
class Runner:
    runtime: Runtime
    shelf: Shelf
    network: LazyNetwork
    work: Work
    task_characters: int
    """How much text makes one task: what a kill can cost, and what a worker is sent."""

    def run(
        self,
        activity: str,
        keys: Digests,
        sizes: Ints,
        inputs: Callable[[Ints], Sequence[Any]],
        finish: Callable[[Floats], Floats],
    ) -> Floats:
        """A row for each key. `inputs` fetches by position; `finish` precedes the cache."""
        results: Floats | None = None
        missing = np.ones(len(keys), np.bool_)

        def place(positions: Ints, rows: Floats) -> None:
            nonlocal results
            if results is None:
                results = self.runtime.vectors(len(keys), rows.shape[1])
            results[positions] = rows
            missing[positions] = False
            release(results)

        _, firsts, copy_of = np.unique(keys.view("V16")[:, 0], True, True)
        originals = np.sort(firsts)
        with self.runtime.progress.task(f"{activity}: reading the cache"):
            for positions, rows in self.shelf.get_rows(keys[originals]):
                place(originals[positions], rows)
        tasks = [
            task for whole in self._plan(originals, sizes) if len(task := whole[missing[whole]])
        ]
        with self.runtime.progress.task(activity, sum(map(len, tasks))) as progress:
            outputs = self.runtime.engine.map(self.network, map(inputs, tasks), self.work)
            for positions, output in zip(tasks, outputs, strict=True):
                rows = finish(output)
                self.shelf.put_rows(keys[positions], rows)
                place(positions, rows)
                progress.advance(len(positions))
        if results is None:
            return np.zeros((0, 0), np.float32)
        copies = np.flatnonzero(missing)
        for span in spans(len(copies), 4096):
            place(copies[span], results[firsts[copy_of[copies[span]]]])
        return results

    def _plan(self, positions: Ints, sizes: Ints) -> Iterator[Ints]:
        """Tasks of like-sized neighbours. They ignore the cache, so a resumed run has the same."""
        costs = np.cumsum(sizes[positions].clip(max=4000) + 16) // self.task_characters
        for window in np.split(positions, np.flatnonzero(np.diff(costs // 16)) + 1):
            window = window[np.argsort(sizes[window], kind="stable")]
            cost = np.cumsum(sizes[window].clip(max=4000) + 16)
            if not len(cost):
                continue
            count = -(-cost[-1] // self.task_characters)
            if self.work == "native" and cost[-1] > 3000:  # an even load for small inputs too
                count += -count % self.runtime.workers
            yield from np.split(window, np.flatnonzero(np.diff((cost - 1) * count // cost[-1])) + 1)
