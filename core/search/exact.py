"""Exact nearest neighbours by inner product.

A score is the double-precision product rounded to single precision, and equal scores go to the
lower index, so the result does not depend on tiles, workers or hardware. Large searches get
there cheaply: 8-bit products with a proven error rule out nearly every pair, and only the rest
are computed in full.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from xxhash import xxh3_128

from ..arrays import Floats, Ints, release, spans
from ..engine import Work
from ..errors import PairsmithError
from ..models.hardware import choose_hardware
from ..runtime import Runtime
from .ranking import NOBODY, best, best_by_row, indices_of, ranked, scores_of

if TYPE_CHECKING:
    from .bounds import DeviceProducts, Fp32Products, Int8Products, Shortlist

_QUERIES_A_CHECKPOINT = 16384
_QUERIES_A_BLOCK = 512
_SHARD_VALUES = {"native": 25_000_000, "accelerator": 128_000_000}
# Up to about here, plain double precision finishes before torch has been imported.
_PLAIN_PRODUCTS = 3e10


@dataclass(frozen=True)
class Task:
    queries: Floats
    shard: Floats
    k: int
    floors: Floats
    """Scores that k neighbours in earlier shards have reached."""
    device: str | None


def top_k(queries: Floats, corpus: Floats, k: int, runtime: Runtime) -> tuple[Floats, Ints]:
    """Each query's k best scores and their rows of `corpus`, the best first.

    Both inputs may be memory-mapped. `k` is cut to the size of the corpus.
    """
    k = min(k, len(corpus))
    scores, indices = np.zeros((len(queries), k), np.float32), np.zeros((len(queries), k), np.int64)
    if not scores.size:
        return scores, indices
    products = len(queries) * corpus.size
    plain = products < _PLAIN_PRODUCTS / (30 if "torch" in sys.modules else 1)
    device = None if plain else choose_hardware(runtime.machine).device
    shelf = runtime.cache.shelf("nearest neighbours", {"exact inner products": 1})
    whole = fingerprint(corpus)
    with runtime.progress.task("Searching", len(queries)) as progress:
        for span in spans(len(queries), _QUERIES_A_CHECKPOINT):
            request = f"{whole} {fingerprint(queries[span])} {k}"
            if (stored := shelf.get(request)) is None:
                stored = _search(queries[span], corpus, k, device, runtime).tobytes()
                if products > _PLAIN_PRODUCTS / 30:
                    shelf.put(request, stored)
            ranks = np.frombuffer(stored, np.int64).reshape(-1, k)
            scores[span], indices[span] = scores_of(ranks), indices_of(ranks)
            release(queries)
            progress.advance(len(ranks))
    return scores, indices


def pair_scores(left: Floats, right: Floats, rows: Ints, columns: Ints) -> Floats:
    """The score of each `left[row]` with its `right[column]`, as `top_k` would give it."""
    scores = np.empty(len(rows), np.float32)
    for span in spans(len(rows), 512):
        pairs = left.take(rows[span], axis=0), right.take(columns[span], axis=0)
        scores[span] = np.vecdot(*(side.astype(float) for side in pairs))
    return scores


def search_shard(task: Task) -> Ints:
    """Ranks of each query's best in one shard, leaving out any that fall below its floor."""
    queries, shard = np.asarray(task.queries, np.float32), np.asarray(task.shard, np.float32)
    ranks = np.full((len(queries), task.k), NOBODY)
    waiting = np.arange(len(queries))
    for products in _ever_finer(queries, shard, task.k, task.device):
        crowded = []
        for span in spans(len(waiting), _QUERIES_A_BLOCK):
            block = waiting[span]
            shortlist = products.shortlist(queries[block], task.k, task.floors[block])
            ranks[block] = _rescore(queries[block], shard, task.k, shortlist)
            crowded.append(block[shortlist.crowded])
        if not len(waiting := np.concatenate(crowded)):
            return ranks
    ranks[waiting] = NOBODY
    for columns in spans(len(shard), max(4096, task.k)):
        tile, numbers = shard[columns].T.astype(float), np.arange(columns.start, columns.stop)
        for span in spans(len(waiting), _QUERIES_A_BLOCK):
            block = waiting[span]
            found = ranked((queries[block].astype(float) @ tile).astype(np.float32), numbers)
            ranks[block] = best(np.hstack([ranks[block], found]), task.k)
    return ranks


def _search(queries: Floats, corpus: Floats, k: int, device: str | None, runtime: Runtime) -> Ints:
    work: Work = "native" if device in (None, "cpu") else "accelerator"
    workers = runtime.workers if work == "native" else 1
    count = -(-corpus.size // min(_SHARD_VALUES[work], runtime.memory // (16 * workers)))
    # Workers either share out the corpus, and each rescore k of it, or each round all of it.
    if len(corpus) >= max(16384 * workers, len(queries) * k):
        count += -count % workers
    plan = [
        (rows, columns)
        for columns in spans(len(corpus), -(-len(corpus) // count))
        for rows in spans(len(queries), -(-len(queries) // -(-workers // count)))
    ]
    ranks = np.full((len(queries), k), NOBODY)
    tasks = (Task(queries[q], corpus[c], k, scores_of(ranks[q, -1]), device) for q, c in plan)
    for (rows, columns), found in zip(
        plan, runtime.engine.map(search_shard, tasks, work), strict=True
    ):
        found = np.where(found == NOBODY, NOBODY, found - columns.start)
        ranks[rows] = best(np.hstack([ranks[rows], found]), k)
        release(corpus)
    return ranks


def _ever_finer(
    queries: Floats, shard: Floats, k: int, device: str | None
) -> Iterator[Int8Products | Fp32Products | DeviceProducts]:
    """Each is tried on the queries whose neighbours the one before could not tell apart."""
    if device is None or (device == "cpu" and k > len(shard) // 48):  # too few to rule out
        return
    from .bounds import DeviceProducts, Fp32Products, Int8Products, has_int8

    if device != "cpu":
        yield DeviceProducts(shard, device)
        return
    if has_int8():
        yield Int8Products(shard, queries)
    yield Fp32Products(shard)


def _rescore(queries: Floats, shard: Floats, k: int, shortlist: Shortlist) -> Ints:
    """Compute the most promising pairs in full, and then only those that might beat them."""
    rows, columns, uppers = shortlist.rows, shortlist.columns, shortlist.uppers
    shape = len(queries), k

    def in_full(chosen: Ints) -> Ints:
        scores = pair_scores(queries, shard, rows[chosen], columns[chosen])
        return best_by_row(rows[chosen], ranked(scores, columns[chosen]), shape)

    promising = best_by_row(rows, ranked(uppers, np.arange(len(rows))), shape)
    first = indices_of(promising[promising != NOBODY])
    ranks = in_full(first)
    possible = uppers >= scores_of(ranks[:, -1])[rows]
    possible[first] = False
    shortlist.crowded[
        np.bincount(rows[possible], minlength=len(queries)) > 8 * k + len(shard) // 64
    ] = True
    possible &= ~shortlist.crowded[rows]
    ranks = best(np.hstack([ranks, in_full(np.flatnonzero(possible))]), k)
    shortlist.crowded[scores_of(ranks[:, -1]) < shortlist.cuts] = True
    return ranks


def fingerprint(vectors: Floats) -> str:
    digest = xxh3_128(f"{vectors.shape} {vectors.dtype}".encode())
    for span in spans(len(vectors), 16384):
        part = np.ascontiguousarray(vectors[span])
        if not np.isfinite(part.sum(dtype=np.float32)):
            raise PairsmithError(
                "The model gave a vector that is not finite. Try --precision fp32."
            )
        digest.update(part.data)
        release(vectors)
    return digest.hexdigest()
