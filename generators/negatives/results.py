"""Mined negatives as a table: a row for each triplet, with its texts, ids and scores."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.arrays import Ints, Keys
from .gather import text_rows
from .inputs import Inputs
from .mining import Miner, Negatives
from .settings import Mining

_BATCH_BYTES = 16_000_000
_REASONS = {
    "clean": "least doubt for its rank",
    "top": "best candidate that passes the filters",
    "random": "drawn from the candidates that pass the filters",
}


def result_tables(
    found: Negatives, inputs: Inputs, miner: Miner, settings: Mining
) -> Iterator[tuple[pa.Table, dict[str, Keys]]]:
    """Batches of whole anchors, and the text keys of their columns.

    Rows with the same `pair` are adjacent, and so are those with the same `group`, the anchor.
    """
    collection, side = inputs.collection, miner.sides.documents
    pair, slot = np.nonzero(found.documents >= 0)
    anchors, positives = collection.pairs[found.pairs].T
    negatives = found.documents[pair, slot]
    groups = miner.sides.anchors.numbers[anchors][pair]
    numbers = {
        "pair": pair,
        "group": groups,
        "negative_rank": found.ranks[pair, slot],
        "positive_score": found.positive_scores[pair],
        "negative_score": found.scores[pair, slot],
        "doubt": pa.array(found.doubts[pair, slot], from_pandas=True),
    }
    if settings.has_further_scores:
        of_negatives = miner.scores(anchors[pair], negatives)
        for name, scores in miner.scores(anchors, positives).items():
            numbers[f"positive_{name}_score"] = scores[pair]
            numbers[f"negative_{name}_score"] = of_negatives[name]
    anchors, positives = anchors[pair], positives[pair]
    named = {"positive": side.firsts[side.numbers[positives]], "negative": negatives}
    if inputs.judged_by_id:
        named["positive"] = positives
    lengths = pc.binary_length(collection.documents).to_numpy()
    for span in _batches(lengths[positives] + lengths[negatives] + 200, groups):
        columns = {name: values[span] for name, values in numbers.items()} | {
            "anchor_id": inputs.anchor_ids.take(anchors[span]),
            "anchor": _coded(collection.anchors, anchors[span]),
            "positive": _coded(collection.documents, positives[span]),
            "negative": _coded(collection.documents, negatives[span]),
            "reason": pa.repeat(_REASONS[settings.sampling], span.stop - span.start),
        }
        for role, documents in named.items():
            columns[f"{role}_id"] = inputs.document_ids.take(documents[span])
            if inputs.titles is not None:
                columns[f"{role}_title"] = _coded(inputs.titles, documents[span])
        keys = {
            "anchor": collection.anchor_keys[anchors[span]],
            "positive": collection.document_keys[positives[span]],
            "negative": collection.document_keys[negatives[span]],
        }
        yield pa.table(columns), keys


def _batches(sizes: Ints, groups: Ints) -> Iterator[slice]:
    marks = np.flatnonzero(np.diff(np.cumsum(sizes) // _BATCH_BYTES, prepend=-1))
    starts = np.unique(np.searchsorted(groups, groups[marks])).tolist()
    yield from map(slice, starts, [*starts[1:], len(sizes)], strict=False)


def _coded(texts: pa.Array, positions: Ints) -> pa.DictionaryArray:
    used, indices = np.unique(positions, return_inverse=True)
    return pa.DictionaryArray.from_arrays(indices.astype(np.int32), text_rows(texts, used))
