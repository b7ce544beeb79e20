"""Cheap inner products with a proven error, and the neighbours that they cannot rule out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from ..arrays import Floats, Ints, Mask, spans
from ..models.hardware import cpu_flags
from ..models.kernels import single_threaded

_TILE = 2048
_FP32_ERROR = 2.0**-23


@dataclass(frozen=True)
class Shortlist:
    """Pairs that may be among the k best. Nothing is listed for a `crowded` query."""

    rows: Ints
    columns: Ints
    uppers: Floats
    """No pair's inner product is above this."""
    crowded: Mask


@dataclass(frozen=True)
class Tile:
    """A pair's inner product lies between `upper - slack` and `upper`."""

    start: int
    uppers: Floats
    slacks: Floats


def has_int8() -> bool:
    return "avx2" in cpu_flags() and torch.backends.mkldnn.is_available()


class Int8Products:
    """8-bit products. By Cauchy-Schwarz the error is at most |q| |Δd| + |Δq| |d|."""

    def __init__(self, corpus: Floats, queries: Floats) -> None:
        # Without VNNI, pairs of products are summed in 16 bits, which only 7-bit codes survive.
        levels = 127 if {"avx512_vnni", "avx_vnni"} & cpu_flags() else 63
        # Many models' vectors share a large common part, which would waste the bits.
        self._corpus, self._centre = corpus, corpus[:: len(corpus) // 1024 + 1].mean(axis=0)
        self._tiles = []
        with single_threaded():
            for span in spans(len(corpus), _TILE):
                centred = torch.from_numpy(corpus[span] - self._centre)
                scales = centred.abs().amax(dim=1).clamp_(min=1e-20) / levels
                codes = centred.div_(scales[:, None]).round()
                errors = centred.sub_(codes).norm(dim=1) * scales
                packed = torch.ops.onednn.qlinear_prepack(
                    codes.to(torch.int8), [256, codes.shape[1]]
                )
                self._tiles.append((span, packed, scales, errors, codes.norm(dim=1) * scales))
        self._zeros = torch.zeros(_TILE, dtype=torch.int64)
        # The part that the queries share is likewise kept out of the 8-bit products.
        self._common = queries.mean(axis=0)
        self._biases = (
            np.einsum("ij,j->i", self._corpus, self._common) - self._centre @ self._common
        )

    def shortlist(self, queries: Floats, k: int, floors: Floats) -> Shortlist:
        own = queries - self._common
        step = max(float(np.abs(own).max()), 1e-20) / 127
        codes = np.rint(own / step)
        length, error = _longest(own), _longest(own - codes * step)
        reach = _longest(self._centre[None]) + max(
            float(t[3].max() + t[4].max()) for t in self._tiles
        )
        rounding = 4 * _FP32_ERROR * own.shape[1] * (length + _longest(self._common[None])) * reach
        unsigned = torch.from_numpy((codes + 128).astype(np.uint8))

        def tiles() -> Iterator[Tile]:
            for span, packed, scales, errors, lengths in self._tiles:
                bound = errors * length + lengths * error + rounding
                bias, zeros = (
                    bound + torch.from_numpy(self._biases[span]),
                    self._zeros[: len(scales)],
                )
                uppers = torch.ops.onednn.qlinear_pointwise(
                    unsigned,
                    step,
                    128,
                    packed,
                    scales,
                    zeros,
                    bias,
                    1.0,
                    0,
                    torch.float32,
                    "none",
                    [],
                    "",
                )
                yield Tile(span.start, uppers.numpy(), 2 * bound.numpy())

        shift = np.einsum("ij,j->i", queries, self._centre)
        with single_threaded():
            found = _sieve(tiles(), k, floors - shift, len(self._corpus))
        return Shortlist(found.rows, found.columns, found.uppers + shift[found.rows], found.crowded)


class Fp32Products:
    """Single-precision products, on a CPU core or an accelerator."""

    def __init__(self, corpus: Floats, device: str) -> None:
        self._corpus = torch.tensor(corpus, device=device)
        self._error = _FP32_ERROR * corpus.shape[1] * _longest(corpus)

    def shortlist(self, queries: Floats, k: int, floors: Floats) -> Shortlist:
        bound, corpus = np.float32(self._error * _longest(queries)), self._corpus
        asked = torch.tensor(queries, device=corpus.device)
        if corpus.device.type != "cpu":
            return top_shortlist(asked @ corpus.T, k, bound)
        tiles = (
            Tile(
                at.start,
                (asked @ corpus[at].T).numpy() + bound,
                np.full(at.stop - at.start, 2 * bound),
            )
            for at in spans(len(corpus), _TILE)
        )
        with single_threaded():
            return _sieve(tiles, k, floors, len(corpus))


def top_shortlist(products: torch.Tensor, k: int, bound: np.float32) -> Shortlist:
    """Shortlist where the products are, so that only a few leave an accelerator."""
    top = products.topk(min(2 * k + 8, products.shape[1]))
    values, columns = top.values.cpu().numpy(), top.indices.cpu().numpy()
    possible = values + bound >= values[:, :k].min(axis=1, keepdims=True) - bound
    crowded = possible[:, -1]
    possible = possible & ~crowded[:, None]
    return Shortlist(possible.nonzero()[0], columns[possible], values[possible] + bound, crowded)


def _sieve(tiles: Iterator[Tile], k: int, floors: Floats, size: int) -> Shortlist:
    """Keep the pairs whose upper bound reaches a floor that k others are sure to reach.

    Columns fall into lanes, each holding its best lower bound, so the k-th lane is such a floor.
    """
    count, width = len(floors), 1 << (4 * k - 1).bit_length()
    lanes = np.full((count, width), -np.inf, np.float32)
    floors, listed, found = floors.copy(), np.zeros(count, np.int64), []
    for number, tile in enumerate(tiles):
        if number == 0 and (whole := len(tile.slacks) // width * width):
            lowers = tile.uppers[:, :whole] - tile.slacks[:whole]
            lanes = lowers.reshape(count, -1, width).max(axis=1)
        floors = np.maximum(floors, np.partition(lanes, -k, axis=1)[:, -k])
        hits = np.flatnonzero(tile.uppers >= floors[:, None])
        rows = hits // len(tile.slacks)
        columns, uppers = hits - rows * len(tile.slacks), tile.uppers.ravel()[hits]
        lowers = uppers - tile.slacks[columns]
        columns += tile.start
        np.maximum.at(lanes.ravel(), rows * width + (columns & (width - 1)), lowers)
        found.append((rows, columns, uppers))
        listed += np.bincount(rows, minlength=count)
        floors[listed > 64 * k + size // 8] = np.inf  # listing more costs more than it saves
    floors = np.maximum(floors, np.partition(lanes, -k, axis=1)[:, -k])
    rows, columns, uppers = (np.concatenate(part) for part in zip(*found, strict=True))
    kept = np.flatnonzero(uppers >= floors[rows])
    return Shortlist(rows[kept], columns[kept], uppers[kept], np.isposinf(floors))


def _longest(vectors: Floats) -> float:
    return float(np.sqrt(np.einsum("ij,ij->i", vectors, vectors).max()))
