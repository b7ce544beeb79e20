"""How much candidates resemble an anchor and its positives, in meaning and in wording."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import vstack

from ...core.arrays import Floats, Ints, Mask
from ...core.search.bm25 import Stems, all_products
from .collection import Sides
from .gather import dense_rows, sparse_rows
from .retrievers import Dense

_NEAR_COPY = 0.7
"""Two texts are near-copies if the mean of their two cosines reaches this."""
_NEAR_COPY_BY_WORDING = 0.6
_CANDIDATES_AT_ONCE = 1000
_POSITIVES_AT_ONCE = 16, 128


@dataclass(frozen=True)
class Likeness:
    """Arrays of anchors by candidates. Where there are several positives, the nearest counts."""

    meaning: Floats
    """Cosine to the positive under the encoder."""
    wording: Floats
    """Cosine to the positive by word stems."""
    copies: Mask
    """Near-copies of a positive or of the anchor."""


@dataclass(frozen=True)
class Space:
    """Without an encoder, wording stands in for meaning."""

    sides: Sides
    stems: Stems
    vectors: Dense | None

    def likeness(self, anchors: Ints, candidates: Ints, wanted: Mask) -> Likeness:
        """Compare the `wanted` among each anchor's row of candidates."""
        # Meaning, wording and their mean; each at its highest so far.
        found = np.full((3, *candidates.shape), -1, np.float32)
        owners, positives = self.sides.links_of(anchors)
        loads = np.count_nonzero(wanted, axis=1)[owners] / np.bincount(owners)[owners]
        owners, positives = owners[loads > 0], positives[loads > 0]
        for span in _rounds(loads[loads > 0]):
            rows, starts = np.unique(owners[span], return_index=True)
            row, column = np.nonzero(wanted[rows])
            documents, at = np.unique(candidates[rows[row], column], return_inverse=True)
            cosines = self._cosines(documents, positives[span], anchors[rows])
            to_positives, to_anchors = np.split(cosines, [span.stop - span.start], axis=2)
            if len(rows) < to_positives.shape[2]:
                to_positives = np.maximum.reduceat(to_positives, starts, axis=2)
            nearest = to_positives[:, at, row]
            nearest[2] = np.maximum(nearest[2], to_anchors[2, at, row])
            found[:, rows[row], column] = np.maximum(found[:, rows[row], column], nearest)
        least = _NEAR_COPY if self.vectors else _NEAR_COPY_BY_WORDING
        return Likeness(found[0], found[1], found[2] >= least)

    def _cosines(self, documents: Ints, positives: Ints, anchors: Ints) -> Floats:
        stems, vectors = self.stems, self.vectors
        others = vstack([sparse_rows(stems.documents, positives), stems.queries[anchors]], "csr")
        words = stems.unit(sparse_rows(stems.documents, documents))
        meaning = wording = all_products(words, stems.unit(others))
        if vectors:
            nearby = dense_rows(vectors.documents, positives), dense_rows(vectors.anchors, anchors)
            meaning = dense_rows(vectors.documents, documents) @ np.vstack(nearby).T
        return np.stack([meaning, wording, (meaning + wording) / 2])


def _rounds(loads: NDArray[np.float64]) -> list[slice]:
    """Spans of positives, given the candidates that each brings.

    A round compares all its candidates with all its positives, as one matrix product. That
    wastes most of the product and is still far cheaper than a call for each anchor.
    """
    fewest, most = _POSITIVES_AT_ONCE
    filled = np.cumsum((loads / _CANDIDATES_AT_ONCE).clip(1 / most, 1 / fewest))
    starts = np.flatnonzero(np.diff(filled.astype(np.int64), prepend=-1)).tolist()
    return list(map(slice, starts, [*starts[1:], len(loads)], strict=False))
