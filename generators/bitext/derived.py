"""Pairs that follow from mined ones: across two languages, and within one."""

import numpy as np
import pyarrow as pa

from ...core.arrays import Floats, Ints, release, repeats, spans
from ...core.ledger import Stage
from ...core.search.exact import pair_scores
from .corpus import Corpus
from .filters import Filters
from .mining import PAIRS

# Paraphrases grow with the square of a sentence's translations.
_TRANSLATIONS_PARAPHRASED = 16


def pivot(
    legs: tuple[pa.Table, pa.Table],
    corpora: tuple[Corpus, Corpus],
    vectors: tuple[Floats, Floats],
    filters: Filters,
    min_cosine: float,
    stage: Stage,
) -> pa.Table:
    """`PAIRS` of the best translations, in two languages, of each sentence that has both.

    Each leg is `Miner.select`'s table. `pivot_row` is the sentence that they translate.
    """
    first, second = (leg.take(_starts(leg["source_row"].to_numpy())) for leg in legs)
    shared, here, there = np.intersect1d(
        first["source_row"], second["source_row"], assume_unique=True, return_indices=True
    )
    sources, targets = first["target_row"].to_numpy()[here], second["target_row"].to_numpy()[there]
    repeated = repeats(sources << 32 | targets)
    scores, kept = np.empty(len(shared), np.float32), np.empty(len(shared), np.bool_)
    for span in spans(len(shared), 2048):
        scores[span] = pair_scores(*vectors, sources[span], targets[span])
        for matrix in vectors:
            release(matrix)
        faults = {
            "duplicate": repeated[span],
            "cosine too low": scores[span].astype(float) < min_cosine,
            **filters.faults(*corpora, sources[span], targets[span]),
        }
        kept[span] = stage.sift(span.stop - span.start, faults)
    confidence = first["confidence"].to_numpy()[here] * second["confidence"].to_numpy()[there]
    unknown = pa.nulls(len(shared))
    columns = [sources, targets, scores, unknown, pa.array(confidence, from_pandas=True)]
    pairs = pa.table([*columns, unknown, unknown], names=PAIRS.names).cast(PAIRS)
    return pairs.append_column("pivot_row", pa.array(shared)).filter(kept)


def paraphrases(pairs: pa.Table) -> tuple[Ints, Ints]:
    """Rows of two targets that translate one source, from `Miner.select`'s table. Each once."""
    sources, targets = pairs["source_row"].to_numpy(), pairs["target_row"].to_numpy()
    best = np.arange(len(sources)) - np.searchsorted(sources, sources) < _TRANSLATIONS_PARAPHRASED
    sources, targets = sources[best], targets[best]
    ends = []
    for step in range(1, _TRANSLATIONS_PARAPHRASED):
        at = np.flatnonzero(sources[step:] == sources[:-step])
        ends.append(np.sort([targets[at], targets[at + step]], axis=0))
    first, second = np.concatenate(ends, axis=1)
    once = np.unique(first << 32 | second, return_index=True)[1]
    return first[once], second[once]


def _starts(ordered: Ints) -> Ints:
    return np.flatnonzero(np.diff(ordered, prepend=-1))
