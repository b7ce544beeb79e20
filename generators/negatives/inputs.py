"""Pairs, a BEIR collection or bare passages, as one kind of input to the miner."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.arrays import Ints, Keys, repeats
from ...core.errors import PairsmithError, unknown_name
from ...core.ledger import Ledger
from ...core.randomness import mix
from ...core.runtime import Runtime
from ...core.sources import beir
from ...core.sources.columns import TextColumn
from ...core.sources.corpus import Corpus
from ...core.sources.documents.document import Document, Origin
from ...core.sources.pairs import Pairs
from ...core.text import BLANK_KEY, text_keys
from .collection import Collection, joined, picked

SHORTEST_PASSAGE = 50


@dataclass(frozen=True)
class Inputs:
    collection: Collection
    anchor_ids: pa.Array
    document_ids: pa.Array
    titles: pa.Array | None = None
    """For each document, the title that its text starts with, or nothing."""
    splits: Mapping[str, Ints] = field(default_factory=dict)
    """The source's own, if it has several."""
    origins: Keys | None = None
    """For each pair, the document that its passage was cut from."""
    judged_by_id: bool = False
    """Whether the pairs name their documents. If not, a text is known by its first id."""


def from_pairs(pairs: Pairs, runtime: Runtime) -> Inputs:
    """A row labelled 0 gives no pair, but its text may become a negative."""
    kept = runtime.ledger.stage("Read labels", "pairs").sift(
        len(pairs), {"not labelled positive": ~pairs.relevant}
    )
    numbers = np.flatnonzero(kept)
    groups = text_keys(pairs.groups) if pairs.groups is not None else None
    collection = Collection(pairs.anchors, pairs.positives, np.c_[numbers, numbers], groups)
    ordinals = pa.array(np.arange(1, len(pairs) + 1)).cast(pa.string())
    document_ids = pc.binary_join_element_wise("pair", ordinals, "-")
    splits = {name: np.searchsorted(numbers, at[kept[at]]) for name, at in pairs.splits.items()}
    return Inputs(collection, pa.array(pairs.rows).cast(pa.string()), document_ids, splits=splits)


def from_beir(source: beir.Collection, runtime: Runtime) -> Inputs:
    pairs, splits, count = [], {}, 0
    for name, judged in source.judgements.items():
        kept = runtime.ledger.stage("Read labels", "pairs").sift(
            len(judged.scores), {"not labelled positive": ~(judged.scores > 0)}
        )
        pairs.append(np.c_[judged.queries[kept], judged.documents[kept]])
        splits[name] = np.arange(count, count := count + len(pairs[-1]))
    corpus = source.corpus
    collection = Collection(source.queries, corpus.joined(" ", runtime), np.vstack(pairs))
    own = splits if len(splits) > 1 else {}
    return Inputs(collection, source.query_ids, corpus.ids, corpus.titles, own, judged_by_id=True)


@dataclass(frozen=True)
class Passages:
    ids: pa.Array
    texts: pa.Array
    documents: Keys
    origins: frozenset[Origin]


def cut_passages(documents: Iterable[Document], runtime: Runtime) -> Passages:
    """Each distinct paragraph that is long enough to ask about."""
    ids, texts = TextColumn(runtime), TextColumn(runtime)
    owners, origins = [np.empty(0, np.uint64)], set()
    for document in documents:
        paragraphs = pa.array(document.paragraphs, pa.large_string())
        ids.append(pa.array(f"{document.id}#{n + 1}" for n in range(len(paragraphs))))
        texts.append(paragraphs)
        owners.append(np.repeat(mix(text_keys(paragraphs)[:1], BLANK_KEY), len(paragraphs)))
        origins.add(document.origin)
    column = texts.finish()
    faults = {
        f"under {SHORTEST_PASSAGE} characters": pc.utf8_length(column).to_numpy()
        < SHORTEST_PASSAGE,
        "repeat": repeats(text_keys(column)),
    }
    kept = np.flatnonzero(
        runtime.ledger.stage("Cut passages", "passages").sift(len(column), faults)
    )
    chosen = joined([picked(column, kept)], runtime)
    return Passages(
        ids.finish().take(kept), chosen, np.concatenate(owners)[kept], frozenset(origins)
    )


def from_passages(passages: Passages, queries: pa.Array, asked: Ints) -> Inputs:
    """`asked` is the passage that each query was written for."""
    numbers = np.arange(len(queries))
    collection = Collection(queries, passages.texts, np.c_[numbers, asked])
    ids = pa.array(numbers + 1).cast(pa.string())
    return Inputs(collection, ids, passages.ids, origins=passages.documents[asked])


def with_corpus(inputs: Inputs, corpus: Corpus, runtime: Runtime) -> Inputs:
    """The corpus goes first, so that a positive which it holds is known by the corpus's id."""
    old = inputs.collection
    documents = joined([corpus.joined(" ", runtime), old.documents], runtime)
    groups = None
    if old.groups is not None:
        ungrouped = np.full(len(corpus), BLANK_KEY)
        groups = np.r_[ungrouped if corpus.groups is None else text_keys(corpus.groups), old.groups]
    titles = None
    if corpus.titles is not None or inputs.titles is not None:
        sides = (corpus.titles, len(corpus)), (inputs.titles, len(old.documents))
        titles = joined([[""] * size if each is None else each for each, size in sides], runtime)
    return replace(
        inputs,
        collection=Collection(
            old.anchors, documents, old.pairs + np.array([0, len(corpus)]), groups
        ),
        document_ids=joined([corpus.ids, inputs.document_ids], runtime),
        titles=titles,
    )


def sound_pairs(
    inputs: Inputs, wanted: tuple[str, ...] | None, pooled: bool, ledger: Ledger
) -> dict[str, Ints]:
    """The pairs to mine, each once, by the source's split; all under "" if `pooled` or unsplit."""
    collection = inputs.collection
    splits = dict(inputs.splits) or {"": np.arange(len(collection.pairs))}
    if wanted and not inputs.splits:
        raise PairsmithError("The source has no splits to choose from. Leave out --source-splits.")
    if wanted:
        for name in wanted:
            if name not in splits:
                raise unknown_name("split in the source", name, splits)
        stage, splits = ledger.stage("Choose splits", "pairs"), {n: splits[n] for n in wanted}
        stage.see(len(collection.pairs))
        stage.drop("not in --source-splits", stage.seen - sum(map(len, splits.values())))
    if pooled or len(splits) == 1:
        splits = {"": np.sort(np.concatenate(list(splits.values())))}
    for name, pairs in splits.items():
        anchors, positives = collection.pairs[pairs].T
        left, right = collection.anchor_keys[anchors], collection.document_keys[positives]
        faults = {
            "blank anchor": left == BLANK_KEY,
            "blank positive": right == BLANK_KEY,
            "repeat": repeats(mix(left, right)),
            "mirror of an earlier pair": repeats(mix(*np.sort([left, right], axis=0))),
        }
        splits[name] = pairs[ledger.stage("Check pairs", "pairs").sift(len(pairs), faults)]
    return splits


def count_documents(collection: Collection, ledger: Ledger) -> None:
    keys = collection.document_keys
    faults = {"blank": keys == BLANK_KEY, "repeat": repeats(keys)}
    ledger.stage("Gather candidates", "documents").sift(len(keys), faults)
