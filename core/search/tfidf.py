"""TF-IDF vectors, weighted as scikit-learn's `TfidfVectorizer` does, and their nearest rows."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from ..arrays import Floats, Ints, Texts, release, spans, strings
from ..runtime import Runtime
from .ranking import best, best_by_row, indices_of, ranked, scores_of
from .terms import Counts, count_terms, english_stop_words

_BLOCK_CHARACTERS = 4 << 20
_FIRST_SHARD = 512
_LARGEST_SHARD = 1 << 16
_TILE_SCORES = 1 << 22
_QUERIES_A_TILE = 4096


@dataclass(frozen=True)
class Tfidf:
    vocabulary: dict[str, int]
    idf: Floats
    documents: csr_array
    """A row of unit length for each text of the corpus, or of zeros if it has no known term."""

    def transform(self, texts: Texts) -> csr_array:
        blocks = map(count_terms, _blocks(texts))
        return vstack([_weighted(counts, self.vocabulary, self.idf) for counts in blocks], "csr")


class TermCounts:
    """The counts of a corpus, block by block. A second pass reuses them if they fit in memory."""

    def __init__(self, texts: Texts, runtime: Runtime) -> None:
        self._texts, self._runtime = texts, runtime
        self._held: list[Counts] = []

    def __len__(self) -> int:
        return len(self._texts)

    def __iter__(self) -> Iterator[Counts]:
        if self._held:
            yield from self._held
            return
        held, size = [], 0
        for counts in counted(self._texts, self._runtime):
            size += 8 * counts.matrix.nnz + 64 * len(counts.terms)
            held.append(counts)
            if size > self._runtime.memory // 8:
                held.clear()
            yield counts
        self._held = held


def fit_tfidf(
    corpus: Texts | TermCounts,
    runtime: Runtime,
    stop_words: bool = True,
    min_df: int = 2,
    max_features: int = 50_000,
) -> Tfidf:
    """Keeps the `max_features` most frequent terms among those in `min_df` texts or more."""
    numbers: dict[str, int] = {}
    tally = np.zeros((2, 0), np.int64)
    if not isinstance(corpus, TermCounts):
        corpus = TermCounts(corpus, runtime)
    for counts in corpus:
        at = np.array([numbers.setdefault(term, len(numbers)) for term in counts.terms], np.int64)
        if len(numbers) > tally.shape[1]:
            tally = np.pad(tally, ((0, 0), (0, len(numbers))))
        tally[:, at] += np.diff(counts.matrix.indptr), counts.matrix.sum(axis=0)
    holders, uses = tally[:, : len(numbers)]
    stopped = english_stop_words() if stop_words else frozenset()
    common = itertools.compress(numbers, (holders >= min_df).tolist())
    terms = sorted(term for term in common if len(term) > 1 and term not in stopped)
    at = np.array([numbers[term] for term in terms], np.int64)
    chosen = np.sort(np.argsort(-uses[at], kind="stable")[:max_features])
    vocabulary = {terms[place]: column for column, place in enumerate(chosen.tolist())}
    holders = holders[at[chosen]]
    idf = (np.log((1 + len(corpus)) / (1 + holders)) + 1).astype(np.float32)
    blocks = (_weighted(counts, vocabulary, idf) for counts in corpus)
    return Tfidf(vocabulary, idf, _stacked(blocks, int(holders.sum()), len(idf), runtime))


def sparse_top_k(
    queries: csr_array, documents: csr_array, k: int, runtime: Runtime
) -> tuple[Floats, Ints]:
    """Each query's k best inner products and their rows, the best first, ties to the lower row.

    No weight may be negative. `k` is cut to the number of documents.
    """
    count, total = queries.shape[0], documents.shape[0]
    ranks = np.zeros((count, k := min(k, total)), np.int64)
    start, stop = 0, min(max(k, _FIRST_SHARD), total)
    with runtime.progress.task("Searching by words", total) as progress:
        while ranks.size and start < total:
            shard = documents[start:stop].T.tocsr()
            rows = spans(count, min(_QUERIES_A_TILE, 1 + _TILE_SCORES // (stop - start)))
            tiles = (_Tile(queries[span], shard, start, ranks[span]) for span in rows)
            for span, found in zip(rows, runtime.engine.map(_search, tiles, "native"), strict=True):
                ranks[span] = found
            release(documents.data)
            release(documents.indices)
            progress.advance(stop - start)
            # With shards that double, about k documents of each beat those before it.
            start, stop = stop, min(stop + min(stop, _LARGEST_SHARD), total)
    return scores_of(ranks), indices_of(ranks)


@dataclass(frozen=True)
class _Tile:
    queries: csr_array
    shard: csr_array
    """Terms by documents."""
    start: int
    ranks: Ints
    """The best of the documents before `start`."""


def _search(tile: _Tile) -> Ints:
    products = (tile.queries @ tile.shard).astype(np.float32, copy=False)
    count, k = tile.ranks.shape
    if not tile.start:
        return best(ranked(products.toarray(), np.arange(products.shape[1])), k)
    floors = np.repeat(scores_of(tile.ranks[:, -1]), np.diff(products.indptr))
    better = np.flatnonzero(products.data > floors)
    rows = np.searchsorted(products.indptr, better, side="right") - 1
    found = ranked(products.data[better], products.indices[better].astype(np.int64) + tile.start)
    return best(np.hstack([tile.ranks, best_by_row(rows, found, (count, k))]), k)


def _blocks(texts: Texts) -> Iterator[list[str]]:
    block: list[str] = []
    size = 0
    for text in strings(texts):
        if size > _BLOCK_CHARACTERS:
            yield block
            block, size = [], 0
        block.append(text)
        size += len(text) + 1
    yield block


def counted(texts: Texts, runtime: Runtime) -> Iterator[Counts]:
    with runtime.progress.task("Counting words", len(texts)) as progress:
        for counts in runtime.engine.map(count_terms, _blocks(texts), "native"):
            progress.advance(counts.matrix.shape[0])
            yield counts


def _weighted(counts: Counts, vocabulary: dict[str, int], idf: Floats) -> csr_array:
    columns = np.array([vocabulary.get(term, -1) for term in counts.terms], np.int32)
    known = np.argsort(columns)[np.count_nonzero(columns < 0) :]
    matrix = counts.matrix[:, known].tocsr()
    height, indices = matrix.shape[0], columns[known][matrix.indices]
    weights = matrix.data * idf[indices].astype(np.float64)
    rows = np.repeat(np.arange(height), np.diff(matrix.indptr))
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
    parts = weights.astype(np.float32), indices, matrix.indptr.astype(np.int32)
    return csr_array(parts, shape=(height, len(idf)))


def _stacked(blocks: Iterable[csr_array], size: int, width: int, runtime: Runtime) -> csr_array:
    """The blocks as one matrix of `size` entries, memory-mapped if it is large."""
    weights, indices = (runtime.vectors(size, 1).reshape(-1) for _ in range(2))
    ends = [np.zeros(1, np.int64)]
    filled = 0
    for block in blocks:
        weights[filled : filled + block.nnz] = block.data
        indices.view(np.int32)[filled : filled + block.nnz] = block.indices
        ends.append(block.indptr[1:].astype(np.int64) + filled)
        filled += block.nnz
        release(weights)
        release(indices)
    pointers = np.concatenate(ends).astype(np.int32 if size < 1 << 31 else np.int64)
    return csr_array((weights, indices.view(np.int32), pointers), shape=(len(pointers) - 1, width))
