"""Matrix products on one core each, by the fastest route that torch has on this CPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn import functional

from .hardware import cpu_flags

_ALL_THREADS = torch.get_num_threads()


@contextmanager
def single_threaded() -> Iterator[None]:
    """One stream per core beats one stream on all cores, and sums in a fixed order."""
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(_ALL_THREADS)


def prefers_packing(dtype: torch.dtype) -> bool:
    """Whether oneDNN with weights laid out in advance is the faster route.

    With AVX2 alone MKL is a tenth faster, but on AMD's processors it leaves AVX-512 unused.
    """
    if not torch.backends.mkldnn.is_available() or "avx512bw" not in cpu_flags():
        return False
    return dtype == torch.float32 or bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


class Linear:
    """A dense layer that will mostly be given `rows` rows."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, rows: int) -> None:
        self._dtype = dtype
        self._packed = prefers_packing(dtype)
        self._bias = None if bias is None else bias.to(dtype)
        self._weight = weight.to(dtype)
        if self._packed:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, rows)

    def __call__(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(self._dtype)
        if not self._packed:
            return functional.linear(inputs, self._weight, self._bias)
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs, self._weight, self._bias, "none", [], ""
        )
        return outputs
