"""The Ray engine: the stages of the local engine, run by Ray Data on an existing cluster."""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import pyarrow as pa

from .engine import Work
from .errors import PairsmithError

_TASKS_A_CORE = 32


class RayEngine:
    """Tasks go out in windows, so that the driver holds no more than `memory` bytes of them."""

    def __init__(self, memory: int) -> None:
        try:
            import ray.data
        except ImportError:
            raise PairsmithError(
                "--engine ray needs the `ray` extra. In pairsmith's folder: pip install '.[ray]'"
            ) from None
        try:
            if not ray.is_initialized():
                ray.init(address="auto", log_to_driver=False, logging_level=logging.ERROR)
        except ConnectionError:
            raise PairsmithError(
                "--engine ray found no cluster. Run `ray start --head`, or set RAY_ADDRESS."
            ) from None
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        self._memory = memory

    def map[T, R](self, stage: Callable[[T], R], tasks: Iterable[T], work: Work) -> Iterator[R]:
        import ray.data

        cores = [int(n["Resources"].get("CPU", 0)) for n in ray.nodes() if n["Alive"]]
        needs: dict[str, Any] = {"num_cpus": 1}
        if work == "exclusive":
            needs["num_cpus"] = min(filter(None, cores), default=1)
        elif work in ("accelerator", "feeding"):
            if not ray.cluster_resources().get("GPU"):
                raise PairsmithError("The Ray cluster has no GPU. Use --device cpu.")
            # By default Ray ends a GPU worker after one call, and its model with it.
            needs.update(num_gpus=1, max_calls=0)
        shipped = ray.put(pickle.dumps(stage))
        for window in self._windows(tasks, _TASKS_A_CORE * max(sum(cores), 1)):
            blocks: Any = ray.data.from_arrow([_block(task) for task in window])
            blocks.context.execution_options.preserve_order = True
            blocks.context.enable_progress_bars = False
            done = blocks.map_batches(
                _run, fn_args=[[shipped]], batch_size=None, batch_format="pyarrow", **needs
            )
            for batch in done.iter_batches(batch_size=None, batch_format="pyarrow"):
                for outcome in batch["pickle"]:
                    result = pickle.loads(outcome.as_buffer())
                    if isinstance(result, PairsmithError):
                        raise result
                    yield result

    def _windows(self, tasks: Iterable[object], count: int) -> Iterator[list[bytes]]:
        window, size = [], 0
        for task in tasks:
            window.append(pickle.dumps(task))
            size += len(window[-1])
            if len(window) == count or size > self._memory // 4:
                yield window
                window, size = [], 0
        if window:
            yield window


def _block(*pickles: bytes) -> pa.Table:
    return pa.table({"pickle": pa.array(pickles, pa.large_binary())})


@lru_cache(maxsize=1)
def _stage(shipped: bytes) -> Any:
    """A worker keeps the stage it last ran, and so loads its model once."""
    return pickle.loads(shipped)


def _run(block: pa.Table, shipped: list[Any]) -> pa.Table:
    import ray

    stage, results = _stage(ray.get(shipped[0])), []
    for task in block["pickle"]:
        try:
            results.append(stage(pickle.loads(task.as_buffer())))
        except PairsmithError as error:
            results.append(error)
    return _block(*map(pickle.dumps, results))
