"""Approximate neighbours from a compressed FAISS index, with exact scores.

The index only proposes. Every proposal is scored again from the full vectors, which may stay on
disk, and is ordered by that score, so nothing that the index estimated leaves this module.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..arrays import Floats, Ints, release, spans
from ..runtime import Runtime
from .exact import fingerprint as fingerprint
from .exact import pair_scores
from .ranking import best, indices_of, ranked, scores_of

SMALLEST_CORPUS = 1024
"""Fewer vectors than this cannot train an index."""

_ROWS_A_TASK = 2048
_TRAINING_ROWS_A_LIST = 32
_TRAINING_ROWS = 16384


@dataclass(frozen=True)
class IndexShape:
    probes: int | None = None
    """How many of the index's lists each query visits: by default one in 32, and at least 32."""
    code_bytes: int = 64
    """Each byte holds four of the vectors' principal components."""


class CompressedIndex:
    """Inverted lists of 4-bit product codes, built only if a search is not in the cache."""

    def __init__(self, corpus: Floats, shape: IndexShape, runtime: Runtime) -> None:
        import faiss

        self._corpus, self._shape, self._runtime = corpus, shape, runtime
        identity = {"faiss": faiss.__version__, "code bytes": shape.code_bytes}
        self._shelf = runtime.cache.shelf("compressed search", identity)
        self._name = fingerprint(corpus)

    def search(self, queries: Floats, k: int) -> Iterator[tuple[slice, Floats, Ints]]:
        """For each run of queries, the exact scores and the rows of k neighbours, best first."""
        k = min(k, len(self._corpus))
        # Each run costs one pass over the corpus, so runs are as long as memory allows.
        tasks = max(1, min(32, self._runtime.memory // (8 * _ROWS_A_TASK * queries[0].nbytes)))
        with self._runtime.progress.task("Searching the index", len(queries)) as progress:
            for span in spans(len(queries), tasks * _ROWS_A_TASK):
                asked = queries[span]
                request = f"{self._name} {fingerprint(asked)} {k} {asdict(self._shape)}"
                if (stored := self._shelf.get(request)) is None:
                    stored = self._rescore(asked, self.propose(asked, k)).tobytes()
                    self._shelf.put(request, stored)
                release(queries)
                ranks = np.frombuffer(stored, np.int64).reshape(-1, k)
                progress.advance(len(ranks))
                yield span, scores_of(ranks), indices_of(ranks)

    def propose(self, queries: Floats, k: int) -> Ints:
        """Each query's k candidates, in the index's own rough order."""
        stage = partial(_probe, self._index, k)
        tasks = (queries[span] for span in spans(len(queries), _ROWS_A_TASK))
        return np.concatenate(list(self._runtime.engine.map(stage, tasks, "native")))

    def _rescore(self, queries: Floats, proposed: Ints) -> Ints:
        """Reads the corpus from start to end, which a disk likes, and lets go of it on the way."""
        corpus, columns, k = self._corpus, proposed.ravel(), proposed.shape[1]
        order = np.argsort(columns)
        step = max(1, self._runtime.memory // (32 * corpus[0].nbytes))
        cuts = np.searchsorted(columns[order], np.arange(step, len(corpus), step))
        scores = np.empty(len(columns), np.float32)
        for some in np.split(order, cuts):
            scores[some] = pair_scores(queries, corpus, some // k, columns[some])
            release(corpus)
        return best(ranked(scores.reshape(proposed.shape), proposed), k)

    @cached_property
    def _index(self) -> Any:
        import faiss

        corpus, runtime = self._corpus, self._runtime
        if (trained := self._shelf.get(self._name)) is None:
            with runtime.progress.task("Training the index"):
                trained = _train(corpus, self._shape.code_bytes)
            self._shelf.put(self._name, trained)
        index = faiss.deserialize_index(np.frombuffer(trained, np.uint8))
        tasks = (corpus[span] for span in spans(len(corpus), 4 * _ROWS_A_TASK))
        with runtime.progress.task("Building the index", len(corpus)) as progress:
            for part in runtime.engine.map(partial(_compress, trained), tasks, "native"):
                progress.advance(part.ntotal)
                index.merge_from(part, index.ntotal)
                release(corpus)
        lists = faiss.extract_index_ivf(index)
        lists.nprobe = self._shape.probes or max(32, lists.nlist // 32)
        return index


def _one_thread() -> Any:
    """FAISS on the calling thread alone, so that results do not depend on the number of cores."""
    import faiss

    faiss.omp_set_num_threads(1)
    return faiss


def _train(corpus: Floats, code_bytes: int) -> bytes:
    """An empty index, with centroids and codebooks from an even sample of the corpus."""
    faiss = _one_thread()
    lists = 1 << round(math.log2(2 * math.sqrt(len(corpus))))
    count = min(len(corpus), max(_TRAINING_ROWS, _TRAINING_ROWS_A_LIST * lists))
    rows = np.linspace(0, len(corpus) - 1, count).astype(np.int64)
    width = min(4 * code_bytes, corpus.shape[1] // 2 * 2)
    layout = f"PCAR{width},L2norm,IVF{lists},PQ{width // 2}x4fs"
    index = faiss.index_factory(corpus.shape[1], layout, faiss.METRIC_INNER_PRODUCT)
    components, unit = index.chain.at(0), index.chain.at(1)
    components.train(np.concatenate(list(_read(corpus, rows[:: -(-count // _TRAINING_ROWS)]))))
    inverted = faiss.downcast_index(index.index)
    inverted.cp.niter, inverted.cp.min_points_per_centroid, inverted.pq.cp.niter = 6, 1, 10
    inverted.train(np.concatenate([unit.apply(components.apply(v)) for v in _read(corpus, rows)]))
    index.is_trained = True
    return bytes(faiss.serialize_index(index))


def _read(corpus: Floats, rows: Ints) -> Iterator[Floats]:
    for span in spans(len(rows), 512):
        yield corpus[rows[span]]
        release(corpus)


def _compress(trained: bytes, vectors: Floats) -> Any:
    part = _one_thread().deserialize_index(np.frombuffer(trained, np.uint8))
    part.add(vectors)
    return part


def _probe(index: Any, k: int, queries: Floats) -> Ints:
    faiss = _one_thread()
    rows: Ints = index.search(queries, k)[1]
    if (short := (rows < 0).any(axis=1)).any():  # the nearest lists held fewer than k
        every = faiss.SearchParametersIVF(nprobe=faiss.extract_index_ivf(index).nlist)
        rows[short] = index.search(queries[short], k, params=every)[1]
    return rows
