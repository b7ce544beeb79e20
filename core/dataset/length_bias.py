"""How well the lengths of two texts predict their label: one measure for cards and audits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Ints, Mask
from ..randomness import uniform

_MOST_BINS = 12
_ROWS_A_CELL = 50
_SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class LengthBias:
    auc: float
    """Area under the ROC curve of the best predictor: 0.5 is chance and 1 gives the label away."""
    predictor: str
    noise: float
    """How far above 0.5 the AUC may lie by chance on this many rows: three standard errors."""
    rows: int
    one_sided: float
    """The best AUC without asking whether the two lengths are alike."""


def length_bias(first: NDArray[Any], second: NDArray[Any], positive: Mask) -> LengthBias | None:
    """From each pair's two lengths and its label. None unless both labels occur.

    For triplets, give (anchor, positive) and (anchor, negative) as pairs.
    """
    ones = int(positive.sum())
    if not ones or not (zeros := len(positive) - ones):
        return None
    left, right = np.log1p(first.astype(np.float64)), np.log1p(second.astype(np.float64))
    measures = {
        "length of the first text": left,
        "length of the second text": right,
        "length of the shorter text": np.minimum(left, right),
        "length of the longer text": np.maximum(left, right),
        "which text is longer": left - right,
    }
    one_sided = list(measures)
    measures["difference in length"] = np.abs(left - right)
    scores = {name: 0.5 + abs(_auc(values, positive) - 0.5) for name, values in measures.items()}
    scores["both lengths together"] = _auc(_learned(left + right, left - right, positive), positive)
    best = max(scores, key=scores.__getitem__)
    noise = 3 * ((ones + zeros + 1) / (12 * ones * zeros)) ** 0.5
    return LengthBias(
        scores[best], best, noise, len(positive), max(map(scores.__getitem__, one_sided))
    )


class LengthSample:
    """`length_bias` of a stream of pairs, from an even sample of bounded size."""

    def __init__(self) -> None:
        self._drawn = [np.empty((4, 0))]
        self._seen, self._share = 0, 1.0

    def add(self, first: Ints, second: Ints, positive: Mask) -> None:
        numbers = np.arange(self._seen, self._seen + len(first), dtype=np.uint64)
        self._seen += len(first)
        draws = uniform(numbers, 0, "length sample")
        self._drawn.append(np.array([first, second, positive, draws])[:, draws < self._share])
        while sum(part.shape[1] for part in self._drawn) > _SAMPLE_ROWS:
            self._share /= 2
            drawn = np.hstack(self._drawn)
            self._drawn = [drawn[:, drawn[3] < self._share]]

    def bias(self) -> LengthBias | None:
        first, second, positive, _ = np.hstack(self._drawn)
        return length_bias(first, second, positive == 1)


def _auc(scores: NDArray[Any], positive: Mask) -> float:
    """The chance that a positive outscores a negative, with ties counting half."""
    ones, zeros = np.sort(scores[positive]), np.sort(scores[~positive])
    below = np.searchsorted(zeros, ones, "left") + np.searchsorted(zeros, ones, "right")
    return float(below.mean() / (2 * len(zeros)))


def _learned(x: NDArray[Any], y: NDArray[Any], positive: Mask) -> NDArray[Any]:
    """Each row's share of positives in its cell of a quantile grid, from the other half of rows."""
    bins = int(np.clip((len(x) / _ROWS_A_CELL) ** 0.5, 2, _MOST_BINS))
    across, down = (np.digitize(v, np.quantile(v, np.arange(1, bins) / bins)) for v in (x, y))
    cell = across * bins + down
    # Halves, not alternate rows: neighbouring rows share texts, which could be recognised.
    late = np.where(
        positive,
        positive.cumsum() > positive.sum() / 2,
        (~positive).cumsum() > (~positive).sum() / 2,
    )
    scores = np.zeros(len(x))
    for half in (late, ~late):
        hits = np.bincount(cell[~half], positive[~half], bins * bins)
        rows = np.bincount(cell[~half], minlength=bins * bins)
        scores[half] = ((hits + positive.mean()) / (rows + 1))[cell[half]]
    return scores
