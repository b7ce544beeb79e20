"""A neighbour as one sortable integer: by score, then by lower index."""

import numpy as np

from ..arrays import Floats, Ints

NOBODY = np.iinfo(np.int64).min
_LOW = (1 << 32) - 1


def ranked(scores: Floats, indices: Ints) -> Ints:
    bits = (scores + np.float32(0)).view(np.int32)  # adding zero turns -0.0 into 0.0
    ranks: Ints = (_ordered(bits).astype(np.int64) << 32) | (_LOW - indices)
    return ranks


def scores_of(ranks: Ints) -> Floats:
    scores = _ordered((ranks >> 32).astype(np.int32)).view(np.float32)
    return np.where(ranks == NOBODY, np.float32(-np.inf), scores)


def indices_of(ranks: Ints) -> Ints:
    return _LOW - (ranks & _LOW)


def best(ranks: Ints, k: int) -> Ints:
    """Each row's k best, the best first."""
    return np.sort(np.partition(ranks, -k, axis=1)[:, -k:], axis=1)[:, ::-1]


def best_by_row(rows: Ints, ranks: Ints, shape: tuple[int, int]) -> Ints:
    """`best` for neighbours listed with their rows. Rows that have too few are padded."""
    order = np.argsort(rows.astype(np.int16), kind="stable")  # a radix sort
    counts = np.bincount(rows, minlength=shape[0])
    table = np.full((shape[0], counts.max(initial=shape[1])), NOBODY)
    table[np.arange(table.shape[1]) < counts[:, None]] = ranks[order]
    return best(table, shape[1])


def _ordered(bits: np.typing.NDArray[np.int32]) -> np.typing.NDArray[np.int32]:
    """Makes a float's bits sort as the float does. It is its own inverse."""
    return bits ^ ((bits >> 31) & np.int32(0x7FFFFFFF))
