"""Living within a device's memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..arrays import Ints
from ..errors import PairsmithError


@contextmanager
def needing_room() -> Iterator[None]:
    """For work that cannot be made smaller."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise PairsmithError(
            "The device has too little free memory. Free some, or use a smaller model or "
            "--device cpu. Finished work is kept."
        ) from None


@contextmanager
def changing_shapes() -> Iterator[None]:
    """Inference without cuDNN's attention, which compiles a plan for each new shape."""
    others = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    with torch.inference_mode(), sdpa_kernel(others):
        yield


@dataclass
class Budget:
    """What a batch may cost. It is halved for good whenever the device runs out of memory."""

    size: int

    def run[R](self, costs: Ints, compute: Callable[[slice], R]) -> Iterator[R]:
        """Each batch's result. `costs` come largest first, and a batch is padded to its first."""
        done = 0
        while done < len(costs):
            cost = max(1, int(costs[done]))
            count = min(max(1, self.size // cost), len(costs) - done)
            with needing_room():
                try:
                    result = compute(slice(done, done + count))
                except torch.OutOfMemoryError:
                    if count == 1:
                        raise
                    self.size = count * cost // 2
                    continue
            done += count
            yield result
