"""Matrix products on one core each, by the fastest route that torch has on this CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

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


@cache
def steady_rows(
    outputs: int, inputs: int, dtype: torch.dtype, usual: int, sizes: tuple[int, ...]
) -> tuple[int, ...]:
    """Those numbers of rows at which a `Linear` gives a row the same bits as at the usual one.

    A matrix library may sum in another order for another number of rows.
    """
    # The products cancel in pairs, so all that is left of each sum is its rounding.
    draws = torch.Generator().manual_seed(0)
    weight = torch.randn(outputs, inputs // 2, generator=draws).repeat(1, 2)
    row = torch.randn(1, inputs // 2, generator=draws)
    weight, row = (
        functional.pad(half, (0, inputs % 2)).to(dtype)
        for half in (weight, torch.cat([row, -row], 1))
    )
    linear = Linear(weight, None, dtype, usual)
    expected = linear(row.repeat(usual, 1))[0]
    return tuple(
        size for size in sizes if size == usual or (linear(row.repeat(size, 1)) == expected).all()
    )


class Int8Weights:
    """Rows of whole numbers within ±127, each with a scale, that mostly meet `rows` inputs."""

    def __init__(self, codes: Tensor, scales: Tensor, rows: int) -> None:
        self._packed = torch.ops.onednn.qlinear_prepack(
            codes.to(torch.int8), [rows, codes.shape[1]]
        )
        self._scales, self._zeros = scales, torch.zeros(len(scales), dtype=torch.int64)

    def times(
        self,
        codes: Tensor,
        step: float,
        zero: int,
        bias: Tensor | None = None,
        output_step: float | None = None,
    ) -> Tensor:
        """The product with `(codes - zero) * step`. Only unsigned bytes have a fast kernel.

        With `output_step` it comes as bytes too: the nearest multiple, from 0 to 255.
        """
        output = (output_step, 0, None) if output_step else (1.0, 0, torch.float32)
        products: Tensor = torch.ops.onednn.qlinear_pointwise(
            codes,
            step,
            zero,
            self._packed,
            self._scales,
            self._zeros,
            bias,
            *output,
            "none",
            [],
            "",
        )
        return products
