"""Labelled (query, document) pairs from judgements: the positives, hard and random negatives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Ints, Keys, Mask, repeats, spans
from ..core.randomness import generator, mix
from ..core.runtime import Runtime
from ..core.sources import beir
from ..core.splits import connected_groups, split_by_size
from ..core.text import BLANK_KEY, text_keys
from .negatives.collection import Collection
from .negatives.mining import Miner
from .negatives.settings import Mining
from .negatives.splitting import make_splits

KINDS = "none", "hard", "random"
"""What kind of negative a pair is. A positive is `none`."""
POSITIVE, HARD, RANDOM = range(3)
_CELLS_A_DRAW = 1 << 18


@dataclass(frozen=True)
class Positives:
    collection: Collection
    splits: dict[str, Ints]
    """Each split's rows of the collection's pairs."""
    shown: dict[str, Keys]
    """For each field that a config shows alone, its text keys; the whole's where it is blank."""
    seeds: Keys
    """A key for each query, from its text and id, so that twins get different random negatives."""
    pooled: bool = False
    """Whether the splits were made here. The source's own keep the repeats that they have."""
    apart: bool = False
    """Whether they are known to share no positive."""

    def keys(self, rows: Ints) -> tuple[Keys, Keys]:
        """The text keys of these pairs' queries and documents."""
        queries, documents = self.collection.pairs[rows].T
        return self.collection.anchor_keys[queries], self.collection.document_keys[documents]


def find_positives(source: beir.Collection, configs: Sequence[str], runtime: Runtime) -> Positives:
    """The judgements above 0, each once, whose query and document have a text."""
    corpus, judged = source.corpus, source.judgements.values()
    queries = np.concatenate([each.queries for each in judged])
    documents = np.concatenate([each.documents for each in judged])
    scores = np.concatenate([each.scores for each in judged])
    splits = np.repeat(np.arange(len(judged)), [len(each.scores) for each in judged])
    texts = Collection(source.queries, corpus.joined(" ", runtime), np.c_[queries, documents])
    pairs = (splits * len(source.queries) + queries) * len(corpus) + documents
    faults = {
        "judged not relevant": scores <= 0,
        "repeated": repeats(np.where(scores > 0, pairs, -1)),
        "blank query": texts.anchor_keys[queries] == BLANK_KEY,
        "blank document": texts.document_keys[documents] == BLANK_KEY,
    }
    kept = runtime.ledger.stage("Find positives", "judgements").sift(len(scores), faults)
    whole = texts.document_keys
    shown, groups = {"title": whole, "abstract": whole}, None
    if corpus.titles is not None:
        fields = {"title": text_keys(corpus.titles), "abstract": text_keys(corpus.texts)}
        shown = {name: np.where(keys == BLANK_KEY, whole, keys) for name, keys in fields.items()}
        # Documents that share a field are copies in the config that shows only that field.
        groups = connected_groups(*shown.values())
    collection = Collection(texts.anchors, texts.documents, texts.pairs[kept], groups)
    rows = {name: np.flatnonzero(splits[kept] == at) for at, name in enumerate(source.judgements)}
    seeds = mix(texts.anchor_keys, text_keys(source.query_ids))
    return Positives(collection, rows, {n: shown[n] for n in shown if n in configs}, seeds)


def split_again(
    positives: Positives, shares: Mapping[str, float], seed: int, runtime: Runtime
) -> Positives:
    """New splits that share no query, nor a positive unless those connect nearly all queries."""
    collection = positives.collection
    rows = distinct_pairs(positives, collection.pairs, "Pool the splits", runtime)
    groups = None if collection.groups is None else collection.groups[collection.pairs[:, 1]]
    if not (made := make_splits(collection, rows, shares, seed, runtime, groups)).warnings:
        return replace(positives, splits=made.pairs, pooled=True, apart=True)
    keys, group, sizes = np.unique(positives.keys(rows)[0], False, True, True)
    split = split_by_size(keys, sizes, shares, seed)[group]
    by_query = {name: rows[split == at] for at, name in enumerate(shares)}
    return replace(positives, splits=by_query, pooled=True)


def distinct_pairs(positives: Positives, pairs: Ints, stage: str, runtime: Runtime) -> Ints:
    """The first row for each pair of texts in any config, since a text may go by several ids."""
    collection = positives.collection
    shown = {"repeated": collection.document_keys} | {
        f"repeated in the {name} config": keys for name, keys in positives.shown.items()
    }
    queries = collection.anchor_keys[pairs[:, 0]]
    faults = {reason: repeats(mix(queries, keys[pairs[:, 1]])) for reason, keys in shown.items()}
    return np.flatnonzero(runtime.ledger.stage(stage, "pairs").sift(len(pairs), faults))


def unseen_queries(positives: Positives, split: str, train: str) -> Ints:
    """The queries of `split` whose text and positives never occur as a train query or positive."""
    rows = positives.splits[split]
    trained = np.concatenate(positives.keys(positives.splits[train]))
    seen = np.isin(np.stack(positives.keys(rows)), trained).any(axis=0)
    queries = positives.collection.pairs[rows, 0]
    return np.setdiff1d(queries, queries[seen])


def leak(positives: Positives, split: str, train: str) -> list[int]:
    """Distinct queries, those also in train, distinct positives, and those also train's."""
    ours, theirs = (positives.keys(positives.splits[name]) for name in (split, train))
    counts = []
    for keys, trained in zip(map(np.unique, ours), theirs, strict=True):
        counts += [len(keys), int(np.isin(keys, trained).sum())]
    return counts


class Labeller:
    """Adds negatives to a split's positives. One index of the corpus serves every split."""

    def __init__(self, positives: Positives, settings: Mining, runtime: Runtime, seed: int) -> None:
        self._collection, self._runtime, self._seed = positives.collection, runtime, seed
        self._positives = positives
        self._miner = Miner(positives.collection, settings, runtime, seed)
        self._by_words = "dense" not in settings.retrievers and not settings.rescorer

    def label(self, split: str, hard: int, random: int, per_positive: bool) -> Ints:
        """A row of (query, document, kind) for each of a split's pairs, sorted by query."""
        rows, available = self._positives.splits[split], self._available(split)
        pairs = self._collection.pairs[rows]
        queries, first, sizes = np.unique(pairs[:, 0], return_index=True, return_counts=True)
        shares = sizes if per_positive else np.ones_like(sizes)
        mined, unmatched = self._hard(rows[first], hard * shares, available)
        replacements = np.bincount(np.searchsorted(queries, unmatched), minlength=len(queries))
        drawn = self._random(queries, random * shares + replacements, mined, available)
        parts = (pairs, POSITIVE), (mined, HARD), (drawn, RANDOM)
        labelled = np.concatenate([np.c_[part, np.full(len(part), kind)] for part, kind in parts])
        if self._positives.pooled:
            stage = "Compare the pairs"
            labelled = labelled[distinct_pairs(self._positives, labelled, stage, self._runtime)]
        return labelled[np.argsort(labelled[:, 0], kind="stable")]

    def _available(self, split: str) -> Mask:
        """Of splits made here, train takes no other split's positive as a negative."""
        positives, keys = self._positives, self._collection.document_keys
        available = np.ones(len(keys), np.bool_)
        if positives.apart and split == "train":
            for name in positives.splits.keys() - {split}:
                available &= ~np.isin(keys, positives.keys(positives.splits[name])[1])
        return available

    def _hard(self, rows: Ints, counts: Ints, available: Mask) -> tuple[Ints, Ints]:
        """Hard (query, document) pairs, and the query of each that was not hard after all."""
        mined, hard = [np.empty((0, 2), np.int64)], [np.empty(0, np.bool_)]
        for alike in _by_magnitude(counts):
            for found in self._miner.mine(rows[alike], counts[alike], available):
                row, column = np.nonzero(found.documents >= 0)
                queries = self._collection.pairs[found.pairs[row], 0]
                mined.append(np.c_[queries, found.documents[row, column]])
                # Ties at 0 would give every unmatched query the corpus's first document.
                hard.append((found.scores[row, column] > 0) | (not self._by_words))
        pairs, fault = np.concatenate(mined), ~np.concatenate(hard)
        stage = self._runtime.ledger.stage("Keep hard negatives", "negatives")
        kept = stage.sift(len(pairs), {"no word in common, so a random one is drawn": fault})
        return pairs[kept], pairs[~kept, 0]

    def _random(self, queries: Ints, counts: Ints, taken: Ints, available: Mask) -> Ints:
        """Random (query, document) pairs. A query that draws too few usable ones draws more."""
        total = len(self._collection.documents)
        taken_keys = taken[:, 0] * total + taken[:, 1]
        drawn = [np.empty((0, 2), np.int64)]
        draws = 2 ** np.ceil(np.log2(1.25 * counts + 1)).astype(np.int64) * (counts > 0)
        with self._runtime.progress.task("Drawing random negatives", len(queries)) as progress:
            while draws.any():
                size = int(draws[draws > 0].min(initial=total))
                waiting = np.flatnonzero(draws.clip(max=total) == size)
                for span in spans(len(waiting), 1 + _CELLS_A_DRAW // size):
                    at = waiting[span]
                    documents, free = self._draw(queries[at], size)
                    free &= available[documents]
                    free &= ~np.isin(queries[at, None] * total + documents, taken_keys)
                    settled = (free.sum(axis=1) >= counts[at]) | (size == total)
                    chosen = free & settled[:, None] & (free.cumsum(axis=1) <= counts[at, None])
                    drawn.append(np.c_[queries[at][np.nonzero(chosen)[0]], documents[chosen]])
                    draws[at] = np.where(settled, 0, 4 * size)
                    progress.advance(int(settled.sum()))
        pairs = np.concatenate(drawn)
        stage = self._runtime.ledger.stage("Draw random negatives", "negatives")
        stage.see(counts.sum())
        stage.drop("the corpus has too few other documents", counts.sum() - len(pairs))
        return pairs

    def _draw(self, queries: Ints, size: int) -> tuple[Ints, Mask]:
        total, keys = len(self._collection.documents), self._positives.seeds[queries]
        streams = (generator(key, self._seed, "random negatives") for key in keys.tolist())
        documents = np.stack([stream.choice(total, size, replace=False) for stream in streams])
        return documents, ~self._miner.refused(queries, documents)


def _by_magnitude(counts: Ints) -> Iterator[Ints]:
    """Positions with counts of one order, as a search goes as deep as its greediest query."""
    magnitudes = np.where(counts > 0, np.log2(counts.clip(min=16)) // 2, -1)
    for magnitude in np.unique(magnitudes[magnitudes >= 0]):
        yield np.flatnonzero(magnitudes == magnitude)
