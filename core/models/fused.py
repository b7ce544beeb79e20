"""What a BERT layer does between its matrix products, compiled to one pass over each token.

As torch operations these took as long as the products. Arrays are float32, or the bits of bf16 as
uint16. A token's result depends on its own text alone.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba
import numpy as np
import torch
from numba.extending import register_jitable
from numpy.typing import NDArray
from torch import Tensor

from ..arrays import Floats, Ints
from .lanes import LANES, larger, load, store, times_two_to

type Values = NDArray[Any]

_ROUNDER = 1.5 * 2**23
"""Adding this leaves a float's rounded value in its low bits."""
_POWER_SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(6, -1, -1))
_BUTTERFLIES = 3
_MISMATCH = "the model's weights do not have the shapes that its configuration gives"


def _kernel[F: Callable[..., Any]](function: F, any_order: bool = False) -> F:
    """Compiled on first use. The stored copy is renewed when this file changes, not `lanes.py`."""
    fastmath = any_order and {"reassoc", "contract"}
    compiled = partial(numba.njit, nogil=True, error_model="numpy", fastmath=fastmath)
    try:
        return cast(F, compiled(cache=True)(function))
    except RuntimeError:  # no folder can be written to
        return cast(F, compiled()(function))


def _part[F: Callable[..., Any]](function: F) -> F:
    register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)
    return function


def shared(tensor: Tensor) -> Values:
    """The tensor's own memory, as an array."""
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


@_part
def _widened(value: Any) -> Any:
    if isinstance(value, np.uint16):
        return np.uint32(np.uint32(value) << 16).view(np.float32)
    return value


@_kernel
def round_to_bf16(inputs: Floats, outputs: Values) -> None:
    bits, rounded = inputs.reshape(-1).view(np.uint32), outputs.reshape(-1)
    for at in range(len(bits)):
        rounded[at] = np.uint32(bits[at] + 0x7FFF + (bits[at] >> 16 & 1)) >> 16


@partial(_kernel, any_order=True)
def add_and_normalise(
    states: Floats, update: Values, weight: Floats, bias: Floats, epsilon: float
) -> None:
    """`states` becomes the layer norm of its sum with `update`."""
    width = states.shape[1]
    if update.shape != states.shape or len(weight) != width or len(bias) != width:
        raise ValueError(_MISMATCH)
    for token in range(len(states)):
        total = squares = np.float32(0)
        for at in range(width):
            states[token, at] += _widened(update[token, at])
            total += states[token, at]
        mean = np.float32(total / width)
        for at in range(width):
            squares += (states[token, at] - mean) ** 2
        scale = np.float32(1 / math.sqrt(squares / width + epsilon))
        for at in range(width):
            states[token, at] = (states[token, at] - mean) * scale * weight[at] + bias[at]


@_part
def _butterfly(row: Floats, out: Floats) -> None:
    """One stage of a Hadamard transform. It doubles inner products."""
    half = len(row) // 2
    upper = row[half:]
    for at in range(half):
        first, second = row[at], upper[at]
        out[2 * at], out[2 * at + 1] = first + second, first - second


@_kernel
def quantise(rows: Floats, factors: Floats, shifts: Floats) -> tuple[Values, Floats]:
    """Each row of `rows * factors + shifts`, rotated, as bytes around 128 and their step.

    The rotation spreads each large value over 64 places, and keeps inner products.
    """
    count, width = rows.shape
    codes, steps = np.empty((count, width), np.uint8), np.empty(count, np.float32)
    mixed, spare = np.zeros(width, np.float32), np.zeros(width, np.float32)
    bits = mixed.view(np.int32)
    for row in range(count):
        for at in range(width):
            mixed[at] = rows[row, at] * factors[at] + shifts[at]
        for _ in range(_BUTTERFLIES):
            _butterfly(mixed, spare)
            _butterfly(spare, mixed)
        largest = np.int32(1 << 28)  # Sizes compare as their bits do. This is 2 ** -95.
        for at in range(width):
            largest = max(largest, np.int32(bits[at] & 0x7FFFFFFF))
        scale = np.float32(127) / np.int32(largest).view(np.float32)
        steps[row] = 1 / (scale * 2**_BUTTERFLIES)
        for at in range(width):
            codes[row, at] = np.float32(mixed[at] * scale + np.float32(_ROUNDER + 128)).view(
                np.uint32
            )
    return codes, steps


@_kernel
def rescale(sums: Floats, steps: Floats, bias: Floats) -> None:
    for row in range(len(sums)):
        step = steps[row]
        for at in range(sums.shape[1]):
            sums[row, at] = sums[row, at] * step + bias[at]


@_kernel
def attend(projected: Values, lengths: Ints, heads: int, out: Floats) -> None:
    """Each text's attention to itself, from rows of queries, keys and values side by side.

    A lane holds one query, so the softmax runs down the lanes and never across them.
    """
    width, longest = out.shape[1], max(lengths)
    if projected.shape != (len(out), 3 * width) or width % heads:
        raise ValueError(_MISMATCH)
    depth = width // heads
    keys = np.zeros((longest + 3, depth + -depth % 16), np.float32)
    values = np.zeros(keys.shape, np.float32)
    queries = np.zeros((depth, LANES), np.float32)
    weights = np.zeros((longest + 3, LANES), np.float32)
    mixed = np.zeros((depth + 3, LANES), np.float32)
    scale, start = np.float32(math.log2(math.e) / math.sqrt(depth)), 0
    for length in lengths:
        for column in range(0, width, depth):
            for token in range(length):
                _copy(projected, start + token, width + column, keys, token, depth)
                _copy(projected, start + token, 2 * width + column, values, token, depth)
            for first in range(start, start + length, LANES):
                lanes = min(LANES, start + length - first)
                for lane in range(lanes):
                    for at in range(depth):
                        queries[at, lane] = _widened(projected[_at(first + lane, column + at)])
                _multiply(keys, length, depth, queries, weights, scale)
                total = _exponentiate(weights, length)
                _multiply(values.T, depth, length, weights, mixed, 1.0 / total)
                for lane in range(lanes):
                    for at in range(depth):
                        out[_at(first + lane, column + at)] = mixed[at, lane]
        start += length


@_part
def _at(row: int, column: int) -> tuple[Any, Any]:
    """Unsigned indices spare the test for negative ones, which would keep a loop scalar."""
    return np.uint32(row), np.uint32(column)


@_part
def _copy(source: Values, row: int, column: int, target: Floats, place: int, count: int) -> None:
    for at in range(np.uint32(count)):
        target[_at(place, at)] = _widened(source[_at(row, column + at)])


@_part
def _multiply(left: Floats, rows: int, inner: int, right: Floats, out: Floats, scale: Any) -> None:
    """Four rows at a time, so `left` and `out` need three to spare."""
    for row in range(0, rows, 4):
        lanes = load(right, 0)
        a, b = left[row, 0] * lanes, left[row + 1, 0] * lanes
        c, d = left[row + 2, 0] * lanes, left[row + 3, 0] * lanes
        for at in range(1, inner):
            lanes = load(right, at)
            a, b = a + left[row, at] * lanes, b + left[row + 1, at] * lanes
            c, d = c + left[row + 2, at] * lanes, d + left[row + 3, at] * lanes
        for at, sums in enumerate((a, b, c, d)):
            store(out, row + at, sums * scale)


@_part
def _exponentiate(scores: Floats, rows: int) -> Any:
    """Each score becomes 2 to its excess over the lane's greatest. Returns the lanes' sums."""
    greatest = load(scores, 0)
    for row in range(1, rows):
        greatest = larger(greatest, load(scores, row))
    total = greatest * 0.0
    for row in range(rows):
        excess = larger(load(scores, row) - greatest, -60.0)
        rounded = excess + _ROUNDER
        fraction = excess - (rounded - _ROUNDER)
        power = fraction * _POWER_SERIES[0] + _POWER_SERIES[1]
        for coefficient in _POWER_SERIES[2:]:
            power = power * fraction + coefficient
        power = times_two_to(power, rounded)
        store(scores, row, power)
        total = total + power
    return total
