"""An encoder or a cross-encoder, applied to pairs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Floats, Ints
from ..core.models.checkpoint import find_checkpoint
from ..core.models.encoder import Encoder, Role
from ..core.models.scorer import Scorer, is_cross_encoder
from ..core.runtime import Runtime
from ..core.search.exact import pair_scores
from .pairs import Pairs
from .settings import Prompted

_AGREEING = ("entailment", "duplicate", "paraphrase", "equivalent", "relevant", "label_1")


class Judge:
    def __init__(self, name: str, settings: Prompted, runtime: Runtime) -> None:
        kind = Scorer if is_cross_encoder(find_checkpoint(name)) else Encoder
        self.model = kind(name, runtime, settings.max_length)
        self._prompts = {"query": settings.query_prompt, "document": settings.document_prompt}

    def scores(self, pairs: Pairs) -> Floats:
        """Cosines, or a cross-encoder's scores. A classifier gives its belief that texts agree."""
        if not len(pairs):
            return np.zeros(0, np.float32)
        if isinstance(model := self.model, Encoder):
            left, rows = self.vectors(pairs, pairs.first, "query")
            right, columns = self.vectors(pairs, pairs.second, "document")
            return pair_scores(left, right, rows, columns)
        agreeing = [n for n, label in enumerate(model.labels) if label in _AGREEING]
        if len(model.labels) > 1 and agreeing:
            return model.classify(*_texts(pairs))[:, agreeing[0]]
        return model.score(*_texts(pairs))

    def features(self, pairs: Pairs) -> Floats:
        """What a classifier of pairs is fitted on."""
        if isinstance(self.model, Scorer):
            return self.model.logits(*_texts(pairs))
        left, rows = self.vectors(pairs, pairs.first, "query")
        right, columns = self.vectors(pairs, pairs.second, "document")
        u, v = left[rows], right[columns]
        return np.hstack([u, v, np.abs(u - v), u * v])

    def vectors(self, pairs: Pairs, positions: NDArray[Any], role: Role) -> tuple[Floats, Ints]:
        """Vectors of texts in the pool, and the row of each of `positions` among them."""
        assert isinstance(self.model, Encoder)
        wanted, rows = np.unique(positions, return_inverse=True)
        texts = pairs.pool.texts.take(wanted)
        return self.model.encode(
            texts, role if pairs.layout.directed else None, self._prompts[role]
        ), rows


def _texts(pairs: Pairs) -> tuple[Any, Any]:
    return pairs.pool.texts.take(pairs.first), pairs.pool.texts.take(pairs.second)
