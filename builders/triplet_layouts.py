"""The configs of `build triplets`, each a projection of the table of triplets."""

from functools import partial

import numpy as np
import pyarrow as pa

from ..core.arrays import Ints
from ..core.dataset.config import Column, Config, text_column
from ..generators.negatives.settings import Mining

_TEXTS, _SCORES = pa.list_(pa.string()), pa.list_(pa.float32())
_PASSAGE = pa.struct([(name, pa.string()) for name in ("docid", "title", "text")])
FULL_ROWS = ("n-tuple", "distillation")
"""The configs that leave out a pair with fewer negatives than were asked for."""


def layouts(settings: Mining, count: int) -> tuple[Config, ...]:
    anchor = text_column("anchor", "a query, question or sentence")
    query = text_column("query", anchor.meaning)
    positive = text_column("positive", "a text that answers or matches it")
    negative = text_column("negative", "a text that resembles it, but is taken not to match")
    negatives = [text_column(f"negative_{n + 1}", "a hard negative") for n in range(count)]
    teacher = "cross-encoder" if settings.rescorer else "retriever"
    list_scores = [
        Column(f"{side}_scores", _SCORES, "the cross-encoder's") for side in ("pos", "neg")
    ]
    on_request = partial(Config, on_request=True)
    return (
        Config("triplet", "a row for each negative", (anchor, positive, negative)),
        Config(
            "n-tuple",
            "a row for each pair, its hardest negative first",
            (anchor, positive, *negatives),
            partial(_tuples, count),
        ),
        Config(
            "raw",
            "the triplets with their ids, ranks and scores",
            (anchor, positive, negative, *_provenance(settings, teacher)),
        ),
        on_request(
            "labeled-pair",
            "for binary and contrastive losses",
            (
                query,
                text_column("document", "one of its positives or negatives"),
                Column("label", pa.int64(), "1 for a positive, 0 for a negative", "label"),
            ),
            _labeled_pairs,
        ),
        on_request(
            "labeled-list",
            "for listwise losses",
            (
                query,
                Column("documents", _TEXTS, "its positives, then its negatives", "text"),
                Column("labels", pa.list_(pa.int64()), "1 for a positive, 0 for a negative"),
            ),
            _labeled_lists,
        ),
        on_request(
            "distillation",
            "for losses that copy a teacher's scores",
            (
                query,
                positive,
                *negatives,
                Column("scores", _SCORES, f"the {teacher}'s, for the positive and each negative"),
            ),
            partial(_tuples, count),
        ),
        on_request(
            "flag-embedding",
            "for FlagEmbedding",
            (
                query,
                Column("pos", _TEXTS, "its positives", "text"),
                Column("neg", _TEXTS, "its negatives", "text"),
                *(list_scores if settings.rescorer else []),
            ),
            _flag_embedding,
        ),
        on_request(
            "tevatron",
            "for Tevatron",
            (
                Column("query_id", pa.string(), "the query's id, or its row in the source"),
                query,
                Column("positive_passages", pa.list_(_PASSAGE), "its positives", "text"),
                Column("negative_passages", pa.list_(_PASSAGE), "its negatives", "text"),
            ),
            _tevatron,
        ),
    )


def _provenance(settings: Mining, teacher: str) -> list[Column]:
    roles = "positive", "negative"
    further = settings.retriever_order if settings.has_further_scores else []
    return [
        Column("anchor_id", pa.string(), "the query's id, or its row in the source"),
        *(Column(f"{role}_id", pa.string(), "its id, or the pair that has it") for role in roles),
        Column("negative_rank", pa.int32(), "from 1, among all but the anchor's positives"),
        *(Column(f"{role}_score", pa.float32(), f"the {teacher}'s") for role in roles),
        *(
            Column(f"{role}_{name}_score", pa.float32(), f"the {name} retriever's")
            for name in further
            for role in roles
        ),
        Column("doubt", pa.float32(), "how relevant it looks; 0 is the mean of the candidates"),
        Column("reason", pa.string(), "why the negative was chosen"),
    ]


def _tuples(count: int, results: pa.Table) -> pa.Table:
    _, starts, sizes = np.unique(results["pair"], return_index=True, return_counts=True)
    rows = starts[sizes == count, None] + np.arange(count)
    first = results.take(rows[:, 0])
    scores = np.c_[first["positive_score"], results["negative_score"].to_numpy()[rows]]
    return pa.table(
        {
            "anchor": first["anchor"],
            "query": first["anchor"],
            "positive": first["positive"],
            **{f"negative_{n + 1}": results["negative"].take(rows[:, n]) for n in range(count)},
            "scores": _lists(pa.array(scores.ravel()), np.full(len(rows), count + 1)),
        }
    )


class _ByAnchor:
    """Each anchor with all its positives and one set of negatives.

    A margin gives each pair its own negatives. Those of the lowest-scoring positive, among the
    pairs that have the most, keep the margin for the others too.
    """

    def __init__(self, results: pa.Table) -> None:
        pair = results["pair"].to_numpy()
        _, starts, sizes = np.unique(pair, return_index=True, return_counts=True)
        groups = results["group"].to_numpy()[starts]
        _, firsts, self.positive_counts = np.unique(groups, return_index=True, return_counts=True)
        scores = results["positive_score"].to_numpy()[starts]
        strictest = np.lexsort((scores, -sizes, groups))[firsts]
        self.anchors = results.take(starts[firsts])
        self.positives = results.take(starts)
        self.negatives = results.filter(np.isin(pair, pair[starts[strictest]]))
        self.negative_counts = sizes[strictest]

    def labeled(self) -> tuple[Ints, pa.Array, pa.Array]:
        """For each document, positives first: its anchor's position, its text and its label."""
        counts = self.positive_counts, self.negative_counts
        owners = np.concatenate([np.repeat(np.arange(len(each)), each) for each in counts])
        order = np.argsort(owners, kind="stable")
        texts = _plain(self.positives["positive"]), _plain(self.negatives["negative"])
        labels = (order < len(self.positives)).astype(np.int64)
        return owners[order], pa.concat_arrays(texts).take(order), pa.array(labels)


def _labeled_pairs(results: pa.Table) -> pa.Table:
    grouped = _ByAnchor(results)
    owners, texts, labels = grouped.labeled()
    queries = grouped.anchors["anchor"].take(owners)
    return pa.table({"query": queries, "document": texts, "label": labels})


def _labeled_lists(results: pa.Table) -> pa.Table:
    grouped = _ByAnchor(results)
    owners, texts, labels = grouped.labeled()
    sizes = np.bincount(owners)
    lists = {"documents": _lists(texts, sizes), "labels": _lists(labels, sizes)}
    return pa.table({"query": _plain(grouped.anchors["anchor"])} | lists)


def _flag_embedding(results: pa.Table) -> pa.Table:
    grouped = _ByAnchor(results)
    positives, negatives = grouped.positives, grouped.negatives
    return pa.table(
        {
            "query": _plain(grouped.anchors["anchor"]),
            "pos": _lists(_plain(positives["positive"]), grouped.positive_counts),
            "neg": _lists(_plain(negatives["negative"]), grouped.negative_counts),
            "pos_scores": _lists(_plain(positives["positive_score"]), grouped.positive_counts),
            "neg_scores": _lists(_plain(negatives["negative_score"]), grouped.negative_counts),
        }
    )


def _tevatron(results: pa.Table) -> pa.Table:
    grouped = _ByAnchor(results)
    positives = _passages(grouped.positives, "positive")
    negatives = _passages(grouped.negatives, "negative")
    return pa.table(
        {
            "query_id": grouped.anchors["anchor_id"],
            "query": _plain(grouped.anchors["anchor"]),
            "positive_passages": _lists(positives, grouped.positive_counts),
            "negative_passages": _lists(negatives, grouped.negative_counts),
        }
    )


def _passages(rows: pa.Table, role: str) -> pa.Array:
    """Tevatron puts the title before the text itself, so the two are parted again."""
    ids, texts = rows[f"{role}_id"].to_pylist(), rows[role].to_pylist()
    titled = f"{role}_title" in rows.column_names
    titles = rows[f"{role}_title"].to_pylist() if titled else [""] * len(rows)
    passages = []
    for docid, title, text in zip(ids, titles, texts, strict=True):
        body = text.removeprefix(f"{title.lstrip()} ") if title.strip() else text
        passages.append((docid, title if body != text else "", body))
    return pa.array(passages, _PASSAGE)


def _plain(column: pa.ChunkedArray) -> pa.Array:
    whole = column.combine_chunks()
    return whole.dictionary_decode() if pa.types.is_dictionary(whole.type) else whole


def _lists(values: pa.Array, sizes: Ints) -> pa.Array:
    return pa.ListArray.from_arrays(np.r_[0, np.cumsum(sizes)].astype(np.int32), values)
