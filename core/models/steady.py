"""A dense layer whose result for a row is the same bits, whatever rows come with it.

One fixed number of rows would waste most of a step once few replies are left, so each shape is
tried at several, and only those that give the same bits are used.
"""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from .kernels import Linear, steady_rows

_TILE = 64
_ROWS = (4, 8, 16, 24, 32, 40, 48, 56, _TILE, 96, 128, 192, 256)
_OUTPUTS = 4096


class SteadyLinear(nn.Module):
    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        # In blocks, trying out a shape costs little even for a vocabulary's width.
        weights = layer.weight.detach().split(_OUTPUTS)
        biases = (
            [None] * len(weights) if layer.bias is None else layer.bias.detach().split(_OUTPUTS)
        )
        self._blocks = [
            (Linear(weight, bias, dtype, _TILE), steady_rows(*weight.shape, dtype, _TILE, _ROWS))
            for weight, bias in zip(weights, biases, strict=True)
        ]

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        outputs = [_in_tiles(linear, rows, sizes) for linear, sizes in self._blocks]
        joined = outputs[0] if len(outputs) == 1 else torch.cat(outputs, dim=1)
        return joined.view(*inputs.shape[:-1], -1)


def _in_tiles(linear: Linear, rows: Tensor, sizes: tuple[int, ...]) -> Tensor:
    count = rows.shape[0]
    if count in sizes:
        return linear(rows)
    outputs = []
    for start, size in _tiles(count, sizes):
        tile = rows[start : start + size]
        spare = size - tile.shape[0]
        outputs.append(linear(functional.pad(tile, (0, 0, 0, spare)) if spare else tile))
    return (outputs[0] if len(outputs) == 1 else torch.cat(outputs))[:count]


@cache
def _tiles(count: int, sizes: tuple[int, ...]) -> tuple[tuple[int, int], ...]:
    """Starts and sizes. A further tile costs about as much as a dozen spare rows."""
    tiles, start = [], 0
    while (left := count - start) > 0:
        fitting = [size for size in sizes if size < left + 12]
        size = min((size for size in fitting if size >= left), default=max(fitting or sizes[:1]))
        tiles.append((start, size))
        start += size
    return tuple(tiles)
