"""Cheap inner products with a proven error, and the neighbours that they cannot rule out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from ..arrays import Floats, Ints, Mask, few_true, spans
from ..models.device import Budget, needing_room
from ..models.hardware import cpu_flags, has_vnni
from ..models.kernels import Int8Weights, single_threaded

_TILE = 2048
_DEVICE_PRODUCTS = 1 << 28
_FP32_ERROR = 2.0**-23
_ROUNDED_INPUTS = {"tf32": 2.0**-8.9, "bf16": 2.0**-5.9}
_LIKELY_ERROR = 0.2
"""As a share of the proven one, which assumes that all rounding errors point one way."""


@dataclass(frozen=True)
class Shortlist:
    """Pairs that may be among the k best. Nothing is listed for a `crowded` query."""

    rows: Ints
    columns: Ints
    uppers: Floats
    """No pair's inner product is above this."""
    crowded: Mask
    cuts: Floats
    """A query's list is whole only if its k-th score turns out to reach this."""


class Hits(NamedTuple):
    """Pairs whose inner product is at most `uppers`, and probably at least `lowers`."""

    rows: Ints
    columns: Ints
    uppers: Floats
    lowers: Floats


type Scan = Callable[[slice, Floats], Hits]
"""From a tile of the corpus and each query's floor, to all pairs that may reach their floor."""


def has_int8() -> bool:
    return "avx2" in cpu_flags() and torch.backends.mkldnn.is_available()


class Int8Products:
    """8-bit products. By Cauchy-Schwarz the error is at most |q| |Δd| + |Δq| |d|.

    Many models' vectors share a large common part, which would waste the bits. So only what is
    left of both sides is rounded, and the corpus is sorted by its product with the queries' part,
    which makes that nearly one number for each tile.
    """

    def __init__(self, corpus: Floats, queries: Floats) -> None:
        self._centre = corpus[:: len(corpus) // 1024 + 1].mean(axis=0)
        self._common = queries.mean(axis=0)
        biases = np.einsum("ij,j->i", corpus, self._common) - self._centre @ self._common
        self._order = np.argsort(-biases)
        self._biases = biases[self._order]
        with single_threaded():
            self._tiles = [
                _rounded(corpus.take(self._order[span], axis=0) - self._centre)
                for span in spans(len(corpus), _TILE)
            ]

    def shortlist(self, queries: Floats, k: int, floors: Floats) -> Shortlist:
        own = queries - self._common
        # Without VNNI, pairs of products are summed in 16 bits, which only 7-bit codes survive.
        scales = np.abs(own).max(axis=1).clip(min=1e-20) / (127 if has_vnni() else 63)
        codes = np.rint(own / scales[:, None])
        lengths, errors = (np.linalg.norm(v, axis=1) for v in (own, own - codes * scales[:, None]))
        reach = _longest(self._centre[None]) + max(t.length + t.error for t in self._tiles)
        rounding = 4 * _FP32_ERROR * own.shape[1] * (lengths + _longest(self._common[None])) * reach
        weights = Int8Weights(torch.from_numpy(codes), torch.from_numpy(scales), _TILE)

        def scan(span: slice, floors: Floats) -> Hits:
            """Products leave the kernel as bytes that count steps above the floor; most are 0."""
            tile, biases = self._tiles[span.start // _TILE], self._biases[span]
            bounds = lengths * tile.error + errors * tile.length + rounding
            widest = lengths * tile.length + 2 * bounds
            floors = floors.clip(biases[0] - 2 * widest, biases[0] + 2 * widest)
            step = max(float((biases[0] + widest - floors).max()), float(widest.max()) / 8) / 250
            lifts = torch.from_numpy(biases[0] + bounds - floors + 0.6 * step)
            levels = weights.times(tile.codes, tile.step, 128, lifts, step + 1e-30).numpy().ravel()
            hits = few_true(levels)
            columns, rows = np.divmod(hits, len(floors))
            uppers = floors[rows] + levels[hits] * np.float32(step) + (biases - biases[0])[columns]
            slacks = (1 + _LIKELY_ERROR) * bounds + rounding + step
            return Hits(rows, columns + span.start, uppers, uppers - slacks[rows])

        shift = np.einsum("ij,j->i", queries, self._centre)
        with single_threaded():
            first = weights.times(self._tiles[0].codes, self._tiles[0].step, 128).numpy()
            first += self._biases[: len(first), None]
            first -= _LIKELY_ERROR * (lengths * self._tiles[0].error + errors * reach) + rounding
            found = _sieve(scan, first, k, floors - shift, len(self._order))
        uppers, cuts = found.uppers + shift[found.rows], found.cuts + shift
        return replace(found, columns=self._order[found.columns], uppers=uppers, cuts=cuts)


class _Rounded(NamedTuple):
    codes: torch.Tensor
    step: float
    length: float
    """Of the longest vector as rounded."""
    error: float
    """The length of the largest rounding error."""


def _rounded(vectors: Floats) -> _Rounded:
    step = max(float(vectors.max()), -float(vectors.min()), 1e-20) / 127
    codes = np.rint(scaled := vectors / step)
    length, error = _longest(codes) * step, _longest(scaled - codes) * step
    return _Rounded(
        torch.from_numpy(codes.astype(np.int8).view(np.uint8) ^ 128), step, length, error
    )


class Fp32Products:
    """Single-precision products on a CPU core."""

    def __init__(self, corpus: Floats) -> None:
        self._corpus = torch.tensor(corpus)
        self._error = product_error(self._corpus)

    def shortlist(self, queries: Floats, k: int, floors: Floats) -> Shortlist:
        bound, corpus = np.float32(self._error * _longest(queries)), self._corpus
        asked = torch.tensor(queries)

        def scan(span: slice, floors: Floats) -> Hits:
            uppers = (asked @ corpus[span].T).numpy() + bound
            hits = few_true(uppers >= floors[:, None])
            rows, columns = np.divmod(hits, uppers.shape[1])
            uppers = uppers.ravel()[hits]
            return Hits(rows, columns + span.start, uppers, uppers - 2 * bound)

        with single_threaded():
            return _sieve(scan, (corpus[:_TILE] @ asked.T).numpy() - bound, k, floors, len(corpus))


class DeviceProducts:
    """Single-precision products on an accelerator, which only each query's best few leave."""

    def __init__(self, corpus: Floats, device: str) -> None:
        with needing_room():
            self._corpus = torch.tensor(corpus, device=device)
            self._error = product_error(self._corpus)
        self._budget = Budget(_DEVICE_PRODUCTS)

    def shortlist(self, queries: Floats, k: int, floors: Floats) -> Shortlist:
        bound, corpus = np.float32(self._error * _longest(queries)), self._corpus

        def top(rows: slice) -> list[np.typing.NDArray[Any]]:
            products = torch.tensor(queries[rows], device=corpus.device) @ corpus.T
            return [part.cpu().numpy() for part in products.topk(min(2 * k + 8, len(corpus)))]

        parts = self._budget.run(np.full(len(queries), len(corpus)), top)
        values, columns = map(np.concatenate, zip(*parts, strict=True))
        floors = np.maximum(floors, values[:, :k].min(axis=1) - bound)
        possible = values + bound >= floors[:, None]
        crowded = possible[:, -1].copy()
        possible[crowded] = False
        uppers, cuts = values[possible] + bound, np.full(len(values), -np.inf, np.float32)
        return Shortlist(possible.nonzero()[0], columns[possible], uppers, crowded, cuts)


def product_error(corpus: torch.Tensor) -> float:
    """The most that a product with a unit vector is off. A program can tell torch to round more."""
    backend = torch.backends.cuda if corpus.is_cuda else torch.backends.mkldnn
    rounding = _ROUNDED_INPUTS.get(backend.matmul.fp32_precision, 0.0)
    return float((_FP32_ERROR * corpus.shape[1] + rounding) * corpus.norm(dim=1).max())


def _sieve(scan: Scan, first: Floats, k: int, proven: Floats, size: int) -> Shortlist:
    """Keep the pairs whose upper bound reaches a floor that k others probably reach.

    Columns fall into lanes, each holding its best likely score, so the k-th lane is such a floor.
    `first` holds those scores for the first tile, a row for each of its columns.
    """
    count, width = len(proven), 1 << (4 * k - 1).bit_length()
    lanes = np.full((count, width), -np.inf, np.float32)
    if whole := len(first) // width * width:
        lanes[:] = first[:whole].reshape(-1, width, count).max(axis=0).T
    floors, listed, found = proven.copy(), np.zeros(count, np.int64), []
    for number, span in enumerate(spans(size, _TILE)):
        if number.bit_count() <= 2:  # ever less often, as the floors rise ever more slowly
            floors = np.maximum(floors, np.partition(lanes, -k, axis=1)[:, -k])
        rows, columns, uppers, lowers = scan(span, floors)
        np.maximum.at(lanes.ravel(), rows * width + (columns & (width - 1)), lowers)
        found.append((rows, columns, uppers))
        listed += np.bincount(rows, minlength=count)
        floors[listed > 64 * k + size // 8] = np.inf  # listing more costs more than it saves
    floors = np.maximum(floors, np.partition(lanes, -k, axis=1)[:, -k])
    rows, columns, uppers = (np.concatenate(part) for part in zip(*found, strict=True))
    kept = np.flatnonzero(uppers >= floors[rows])
    cuts = np.where(floors > proven, floors, np.float32(-np.inf))
    return Shortlist(rows[kept], columns[kept], uppers[kept], np.isposinf(floors), cuts)


def _longest(vectors: Floats) -> float:
    return float(np.sqrt(np.einsum("ij,ij->i", vectors, vectors).max()))
