"""Where candidates come from: an encoder, BM25, TF-IDF, or a fusion of their rankings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from ...core.arrays import Floats, Ints, release, spans
from ...core.models.scorer import Scorer
from ...core.runtime import Runtime
from ...core.search.bm25 import row_products
from ...core.search.exact import pair_scores, top_k
from ...core.search.tfidf import sparse_top_k
from .collection import Sides
from .gather import dense_rows, regions, text_rows

_FUSION_OFFSET = 60


class Retriever(Protocol):
    def search(self, anchors: Ints, depth: int) -> tuple[Floats, Ints]:
        """The scores and positions of each anchor's best documents, the best first."""

    def score(self, anchors: Ints, documents: Ints) -> Floats:
        """The score of each anchor with the document beside it."""


@dataclass(frozen=True)
class Dense:
    anchors: Floats
    documents: Floats
    runtime: Runtime

    def search(self, anchors: Ints, depth: int) -> tuple[Floats, Ints]:
        return top_k(dense_rows(self.anchors, anchors), self.documents, depth, self.runtime)

    def score(self, anchors: Ints, documents: Ints) -> Floats:
        scores = np.empty(len(anchors), np.float32)
        for at in regions(documents, len(self.documents), self.documents.nbytes):
            scores[at] = pair_scores(self.anchors, self.documents, anchors[at], documents[at])
            release(self.documents)
        release(self.anchors)
        return scores


@dataclass(frozen=True)
class Lexical:
    anchors: csr_array
    documents: csr_array
    runtime: Runtime

    def search(self, anchors: Ints, depth: int) -> tuple[Floats, Ints]:
        return sparse_top_k(self.anchors[anchors], self.documents, depth, self.runtime)

    def score(self, anchors: Ints, documents: Ints) -> Floats:
        return row_products(self.anchors, self.documents, anchors, documents)


@dataclass(frozen=True)
class Fused:
    """Reciprocal rank fusion gives the order, and the first retriever gives the scores."""

    retrievers: Sequence[Retriever]

    def search(self, anchors: Ints, depth: int) -> tuple[Floats, Ints]:
        found = [retriever.search(anchors, depth) for retriever in self.retrievers]
        fused = np.empty_like(found[0][1])
        for span in spans(len(anchors), 1 + (1 << 18) // depth):
            fused[span] = _fuse([(scores[span], listed[span]) for scores, listed in found])
        scores = self.score(np.repeat(anchors, fused.shape[1]), fused.ravel())
        return scores.reshape(fused.shape), fused

    def score(self, anchors: Ints, documents: Ints) -> Floats:
        return self.retrievers[0].score(anchors, documents)


def _fuse(rankings: list[tuple[Floats, Ints]]) -> Ints:
    count, depth = rankings[0][1].shape
    documents = np.hstack([listed for _, listed in rankings])
    # A document that shares no word with the anchor is listed only to fill the row.
    votes = np.hstack([(s != 0) / (_FUSION_OFFSET + np.arange(1, depth + 1)) for s, _ in rankings])
    order = np.argsort(documents, axis=1, kind="stable")
    documents, votes = (np.take_along_axis(each, order, axis=1) for each in (documents, votes))
    firsts = np.flatnonzero(np.diff(documents, axis=1, prepend=-1))
    totals = np.full(documents.size, -1.0)
    totals[firsts] = np.add.reduceat(votes.ravel(), firsts)
    best = np.argsort(-totals.reshape(count, -1), axis=1, kind="stable")[:, :depth]
    return np.take_along_axis(documents, best, axis=1)


@dataclass(frozen=True)
class Rescorer:
    model: Scorer
    sides: Sides

    def score(self, anchors: Ints, documents: Ints) -> Floats:
        scores = np.empty(len(anchors), np.float32)
        for span in spans(len(anchors), 16384):
            firsts = text_rows(self.sides.anchors.texts, anchors[span])
            seconds = text_rows(self.sides.documents.texts, documents[span])
            scores[span] = self.model.score(firsts, seconds)
        return scores
