"""How likely each candidate is to be a positive that nobody labelled.

Several witnesses look at a candidate, each standardised within the anchor's pool so that no
model's scale matters. Relevant documents also resemble each other, so suspicion then spreads
from candidate to candidate, once by meaning and once by wording.
"""

import numpy as np
from scipy.sparse import csr_array

from ...core.arrays import Floats, Ints, Mask, spans
from ...core.engine import LocalEngine
from ...core.runtime import Runtime
from ...core.search.bm25 import all_products
from .gather import dense_rows, sparse_rows
from .likeness import Space
from .pools import Pools

_RIVALS_WEIGHT = 2
_RESCORER_WEIGHT = 3
_NEIGHBOUR_FOCUS = 0.5
_SUSPECT_FOCUS = 2
_ROWS_AT_ONCE = 16


def count_rivals(anchors: Ints, pools: Pools, closeness: Floats) -> Ints:
    """For each candidate, how many other anchors list it and are closer to it.

    A document that suits other anchors better is probably about their subject, not this one's.
    """
    row, column = np.nonzero(pools.filled)
    documents = pools.documents[row, column]
    _, first, listing = np.unique(documents << 32 | anchors[row], True, True)
    documents, closeness = documents[first], closeness[row[first], column[first]]
    order = np.lexsort((-closeness, documents))
    ahead = np.empty(len(order), np.int64)
    ahead[order] = np.arange(len(order)) - np.searchsorted(documents, documents[order])
    rivals = np.zeros_like(pools.ranks)
    rivals[row, column] = ahead[listing]
    return rivals


def weigh(
    anchors: Ints, pools: Pools, closeness: Floats, rescored: bool, space: Space, runtime: Runtime
) -> Floats:
    """Each candidate's doubt, in standard deviations from the mean of its pool.

    `closeness` is the retriever's score. With `rescored`, the pools hold a cross-encoder's.
    """
    rivals = count_rivals(anchors, pools, closeness)

    def weigh_rows(rows: slice) -> Floats:
        filled, documents = pools.ranks[rows] > 0, pools.documents[rows].clip(min=0).ravel()
        counts = sparse_rows(space.stems.documents, documents)
        witnesses = [
            (1, closeness[rows]),
            (1, _with_own(space.stems.bm25(counts), space.stems.queries[anchors[rows]])),
            (1, pools.meaning[rows]),
            (1, pools.wording[rows]),
            (_RIVALS_WEIGHT, -np.log1p(rivals[rows], dtype=np.float32)),
            (_RESCORER_WEIGHT * rescored, pools.scores[rows]),
        ]
        direct = _pooled(witnesses, filled)
        verdicts = [(1, direct), (1, _like_suspects(space.stems.unit(counts), direct, filled))]
        if space.vectors:
            vectors = dense_rows(space.vectors.documents, documents).reshape(*filled.shape, -1)
            verdicts.append((1, _of_neighbours(vectors, direct, filled)))
        return _pooled(verdicts, filled)

    doubts = np.empty_like(pools.scores)
    batches = spans(len(anchors), _ROWS_AT_ONCE)
    # These stages read memory-mapped arrays, so they stay on this machine.
    weighed = LocalEngine(runtime.workers).map(weigh_rows, batches, "native")
    with runtime.progress.task("Weighing candidates", len(anchors)) as progress:
        for rows, found in zip(batches, weighed, strict=True):
            doubts[rows] = found
            progress.advance(len(found))
    return doubts


def _like_suspects(words: csr_array, suspicion: Floats, filled: Mask) -> Floats:
    """Mean cosine, by wording, to the other candidates, weighted toward the most suspect."""
    count, width = filled.shape
    weights = np.exp(_SUSPECT_FOCUS * suspicion) * filled
    layout = np.arange(filled.size, dtype=np.int32), np.arange(count + 1, dtype=np.int32) * width
    profiles = csr_array((weights.ravel(), *layout)) @ words
    itself = weights * (np.diff(words.indptr) > 0).reshape(count, width)
    others = (weights.sum(axis=1, keepdims=True) - weights).clip(min=1e-6)
    means: Floats = (_with_own(words, profiles) - itself) / others
    return means


def _of_neighbours(vectors: Floats, suspicion: Floats, filled: Mask) -> Floats:
    """Mean suspicion of the other candidates, weighted toward the nearest in meaning."""
    others = filled[:, None, :] & ~np.eye(filled.shape[1], dtype=np.bool_)
    nearness = _standard(vectors @ vectors.transpose(0, 2, 1), others)
    weights = np.exp(_NEIGHBOUR_FOCUS * nearness) * others
    means: Floats = (weights @ suspicion[..., None])[..., 0] / weights.sum(axis=2).clip(min=1e-6)
    return means


def _with_own(candidates: csr_array, rows: csr_array) -> Floats:
    """The product of each candidate with the row whose pool it is in."""
    count = rows.shape[0]
    products = all_products(candidates, rows).reshape(count, -1, count)
    return products[np.arange(count), :, np.arange(count)]


def _pooled(witnesses: list[tuple[int, Floats]], filled: Mask) -> Floats:
    votes = [weight * _standard(values, filled) for weight, values in witnesses]
    return _standard(np.sum(votes, axis=0), filled)


def _standard(values: Floats, filled: Mask) -> Floats:
    """Z-scores along the last axis, among the filled places; 0 elsewhere."""
    counts = filled.sum(axis=-1, keepdims=True, dtype=np.float32).clip(min=1)
    centred = (values - (values * filled).sum(axis=-1, keepdims=True) / counts) * filled
    spread = np.sqrt((centred**2).sum(axis=-1, keepdims=True) / counts)
    scores: Floats = centred / (spread + 1e-4)
    return scores
