"""How much candidates resemble an anchor and its positives, in meaning and in wording."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import vstack

from ...core.arrays import Floats, Ints, Mask, release, spans
from ...core.search.bm25 import Stems, all_products, release_rows
from .collection import Sides
from .retrievers import Dense

NEAR_COPY = 0.72
"""Two texts are near-copies if the mean of their two cosines reaches this."""
_POSITIVES_AT_ONCE = 16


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
        asking = np.count_nonzero(wanted, axis=1)[owners] > 0
        owners, positives = owners[asking], positives[asking]
        for span in spans(len(owners), _POSITIVES_AT_ONCE):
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
        return Likeness(found[0], found[1], found[2] >= NEAR_COPY)

    def release(self) -> None:
        release_rows(self.stems.documents)
        if self.vectors:
            release(self.vectors.documents)

    def _cosines(self, documents: Ints, positives: Ints, anchors: Ints) -> Floats:
        stems, vectors = self.stems, self.vectors
        others = vstack([stems.documents[positives], stems.queries[anchors]], "csr")
        meaning = wording = all_products(stems.unit(stems.documents[documents]), stems.unit(others))
        if vectors:
            nearby = np.vstack([vectors.documents[positives], vectors.anchors[anchors]])
            meaning = vectors.documents[documents] @ nearby.T
        self.release()
        return np.stack([meaning, wording, (meaning + wording) / 2])
