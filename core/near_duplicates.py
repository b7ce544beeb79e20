"""Near-duplicate texts: those that share most of their runs of five characters.

MinHash proposes candidates in time linear in the input, and each is then checked exactly. Short
texts with different numbers, such as "Gate 4 is closed" and "Gate 7 is closed", state different
facts, and are not near-duplicates.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from .arrays import Ints, Keys, Mask, Texts, distinct, spans, strings, take
from .randomness import mix
from .runtime import Runtime
from .text import normal_form

SIMILARITY = 0.75
"""The least Jaccard index of two texts' sets of runs."""
_RUN = 5
_BINS = 64
_SHORT = 200
_EMPTY = np.uint32(2**32 - 1)
# Bins that are far apart, since an empty bin borrows from the next. A pair at the threshold
# agrees in some band 99 times in 100.
_BANDS = [(start + step * np.arange(5)) % _BINS for step in (13, 23) for start in range(12)]
# In a crowded bucket a text meets only this many others, which keeps the work linear.
_NEIGHBOURS = 6
_CHARACTERS_A_TASK = 200_000

type Fetch = Callable[[Ints], list[str]]


@dataclass(frozen=True)
class _Sketches:
    minima: NDArray[np.uint8]
    """One byte of the least hash in each bin."""
    numbers: NDArray[np.uint32]
    """A hash of a short text's digits; 0 for a long text, or one with none."""


def near_groups(texts: Texts, runtime: Runtime) -> Ints:
    """For each text, the position of the first that a chain of near-duplicates joins it to."""
    lengths = np.fromiter(map(len, strings(texts)), np.int64, len(texts))
    return fetched_near_groups(partial(take, texts), lengths, runtime)


def fetched_near_groups(
    fetch: Fetch, lengths: Ints, runtime: Runtime, sides: Keys | None = None
) -> Ints:
    """`near_groups` for texts that are fetched by position. Those of one side are not compared."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    groups = np.arange(count := len(lengths))
    sketches = _Sketches(np.empty((count, _BINS), np.uint8), np.empty(count, np.uint32))
    with runtime.progress.task("Sketching texts", count) as progress:
        tasks = _tasks(lengths)
        results = runtime.engine.map(_sketch, map(fetch, tasks), "native")
        for at, part in zip(tasks, results, strict=True):
            sketches.minima[at], sketches.numbers[at] = part.minima, part.numbers
            progress.advance(len(at))
    tried = np.empty(0, np.uint64)
    with runtime.progress.task("Finding near-duplicates", len(_BANDS)) as progress:
        for band in _BANDS:
            left, right = _candidates(sketches, band, groups, sides)
            pairs = np.minimum(left, right) * count + np.maximum(left, right)
            pairs = np.setdiff1d(distinct(pairs.view(np.uint64)), tried, assume_unique=True)
            tried = np.concatenate([tried, pairs])
            left, right = np.divmod(pairs.view(np.int64), max(count, 1))
            near = np.zeros(len(left), np.bool_)
            for at in _tasks(lengths[left] + lengths[right]):
                near[at] = _similarities(fetch(left[at]), fetch(right[at])) >= SIMILARITY
            if near.any():
                ends = groups[left[near]], groups[right[near]]
                graph = coo_array((near[near], ends), shape=(count, count))
                groups = connected_components(graph, directed=False)[1][groups].astype(np.int64)
            progress.advance()
    _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
    return firsts[numbers]


def _tasks(lengths: Ints) -> list[Ints]:
    cuts = np.flatnonzero(np.diff(np.cumsum(lengths + _BINS) // _CHARACTERS_A_TASK)) + 1
    return np.split(np.arange(len(lengths)), cuts) if len(lengths) else []


def _characters(texts: list[str]) -> tuple[NDArray[np.uint32], Ints]:
    """The code points of all normal forms, each followed by a newline, and the text of each."""
    joined = b"\n".join([*map(normal_form, texts), b""]).decode()
    points = np.frombuffer(joined.encode("utf-32-le"), np.uint32)
    sizes = np.diff(np.flatnonzero(points == ord("\n")), prepend=-1)
    return points, np.repeat(np.arange(len(texts)), sizes)


def _runs(points: NDArray[np.uint32], owners: Ints) -> tuple[NDArray[np.uint32], Ints]:
    """A hash of each run, and its text. The end of a text counts as a character."""
    count = max(len(points) - _RUN + 1, 0)
    hashes = np.zeros(count, np.uint32)
    for offset in range(_RUN):
        hashes += points[offset : offset + count]
        hashes *= np.uint32(0x9E3779B1)
        hashes ^= hashes >> np.uint32(15)
    inside = owners[:count] == owners[_RUN - 1 :]
    return hashes[inside], owners[:count][inside]


def _sketch(texts: list[str]) -> _Sketches:
    """One-permutation MinHash (Li et al., 2012), with empty bins filled by rotation."""
    points, owners = _characters(texts)
    hashes, holders = _runs(points, owners)
    minima = np.full((len(texts), _BINS), _EMPTY)
    np.minimum.at(minima.ravel(), holders * _BINS + hashes % np.uint32(_BINS), hashes)
    values = np.where(minima == _EMPTY, 0, (minima >> np.uint32(6)) % 255 + 1).astype(np.uint8)
    for shift in (1, 2, 4, 8, 16, 32):
        values += np.roll(values, -shift, axis=1) * (values == 0)
    at = np.flatnonzero(points - np.uint32(ord("0")) < 10)
    place = np.arange(len(at)) - np.searchsorted(owners[at], owners[at])
    numbers = np.zeros(len(texts), np.uint64)
    np.add.at(numbers, owners[at], mix(points[at].astype(np.uint64), place.view(np.uint64)))
    numbers[np.bincount(owners) > _SHORT] = 0
    return _Sketches(values, numbers.astype(np.uint32))


def _candidates(
    sketches: _Sketches, band: Ints, groups: Ints, sides: Keys | None
) -> tuple[Ints, Ints]:
    """Pairs, not yet joined, that agree in all of a band's bins and in most others."""
    minima, numbers = sketches.minima, sketches.numbers
    buckets = np.zeros((len(minima), 8), np.uint8)
    for span in spans(len(minima), 4096):
        buckets[span, : len(band)] = minima[span][:, band]
    # One sort of packed words orders the texts by bucket, then by numbers, then by position.
    bits, six = np.uint64(len(minima).bit_length()), np.uint64(6)
    words = mix(buckets.view(np.uint64)[:, 0], np.uint64(0)) >> (bits + six) << six | numbers % 64
    words = np.sort(words << bits | np.arange(len(minima), dtype=np.uint64))
    order, bucket = (words & ~(~np.uint64(0) << bits)).view(np.int64), words >> (bits + six)
    lefts, rights, at = [], [], np.flatnonzero(bucket[1:] == bucket[:-1])
    for gap in range(1, _NEIGHBOURS + 1):
        at = at[at + gap < len(order)]
        at = at[bucket[at] == bucket[at + gap]]
        for span in spans(len(at), 1 << 16):
            left, right = order[at[span]], order[at[span] + gap]
            if sides is not None:
                apart = sides[left] != sides[right]
                left, right = left[apart], right[apart]
            open_ = _same_facts(numbers[left], numbers[right]) & (groups[left] != groups[right])
            left, right = left[open_], right[open_]
            alike = np.count_nonzero(minima[left] == minima[right], axis=1) >= 0.55 * _BINS
            lefts.append(left[alike])
            rights.append(right[alike])
    return np.concatenate([order[:0], *lefts]), np.concatenate([order[:0], *rights])


def _same_facts(left: NDArray[np.uint32], right: NDArray[np.uint32]) -> Mask:
    same: Mask = (left == right) | (left == 0) | (right == 0)
    return same


def _similarities(lefts: list[str], rights: list[str]) -> NDArray[np.float64]:
    """The Jaccard index of each pair; 0 for texts too short to hold a run."""

    def sets(texts: list[str]) -> Keys:
        hashes, owners = _runs(*_characters(texts))
        return distinct(owners.view(np.uint64) << np.uint64(32) | hashes)

    def sizes(members: Keys) -> Ints:
        return np.bincount((members >> np.uint64(32)).view(np.int64), minlength=len(lefts))

    both = np.concatenate([sets(lefts), sets(rights)])
    union = sizes(distinct(both))
    shares: NDArray[np.float64] = (sizes(both) - union) / np.maximum(union, 1)
    return shares
