"""Giving each anchor a partner from a pool, so that no pair comes up twice in either order."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Ints, Keys, among
from ...core.randomness import mix
from .units import Runs

CANDIDATES = 32
type Cost = Callable[[Ints, int, Ints], NDArray[np.floating]]
"""From rows, which of their two anchors is being tried, and candidates [rows, CANDIDATES], to how
poor each candidate is. Infinity rules one out."""


class Pool(NamedTuple):
    """A unit's candidates share its `within` run, but not its `outside` run."""

    within: Runs
    outside: Runs

    def sizes(self, units: Ints) -> Ints:
        return self.within.sizes[self.within.of[units]] - self.outside.sizes[self.outside.of[units]]

    def candidates(self, units: Ints, draws: Keys) -> Ints:
        """Evenly spaced from a random start, so that a small pool is covered whole."""
        sizes = self.sizes(units)[:, None]
        steps = np.arange(CANDIDATES) * np.maximum(sizes // CANDIDATES, 1)
        found: Ints = ((draws >> np.uint64(2)).astype(np.int64)[:, None] + steps) % sizes
        found += self.within.starts[self.within.of[units], None]
        hole = self.outside.of[units, None]
        found += (found >= self.outside.starts[hole]) * self.outside.sizes[hole]
        return found


def find_partners(anchors: Ints, draws: Keys, pool: Pool, cost: Cost) -> tuple[Ints, Ints]:
    """Each row's partner, or -1, and which of the row's two `anchors` it is paired with.

    The second anchor stands in when the first has no candidate left. `draws` are random keys.
    """
    partners, sides = np.full(len(anchors), -1), np.zeros(len(anchors), np.int64)
    rows = np.flatnonzero(pool.sizes(anchors[:, 0]) > 0)
    taken = np.empty(0, np.uint64)
    attempt = idle = 0
    while len(rows) and idle < 2:
        side = attempt % 2
        units = anchors[rows, side]
        candidates = pool.candidates(units, mix(draws[rows], np.uint64(attempt)))
        costs = cost(rows, side, candidates)
        if attempt:
            costs[among(_unordered(units[:, None], candidates), taken)] = np.inf
        best = np.arange(len(rows)), costs.argmin(axis=1)
        offers = np.flatnonzero(np.isfinite(costs[best]))
        chosen = candidates[best][offers]
        pairs, firsts = np.unique(_unordered(units[offers], chosen), return_index=True)
        served = offers[firsts]
        partners[rows[served]], sides[rows[served]] = chosen[firsts], side
        rows, taken = np.delete(rows, served), np.sort(np.concatenate([taken, pairs]))
        attempt, idle = attempt + 1, 0 if len(served) else idle + 1
    return partners, sides


def _unordered(first: Ints, second: Ints) -> Keys:
    codes: Ints = np.minimum(first, second) << 32 | np.maximum(first, second)
    return codes.astype(np.uint64)
