"""A judged collection, and the miners that the benchmarks of negatives compare on it."""

import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import pairsmith
from pairsmith.builders.triplets import Triplets
from pairsmith.core.machine import Machine
from pairsmith.core.models.encoder import Encoder
from pairsmith.core.runtime import start
from pairsmith.core.sources.beir import read_beir

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
NEGATIVES = 5


@dataclass(frozen=True)
class Judged:
    """Distinct texts stand for queries and documents, as they do for a miner."""

    documents: list[str]
    grades: dict[str, dict[str, dict[str, float]]]
    """By split, query and document; positives only."""

    def pairs(self, split, most, seed):
        """Up to `most` random positives of each query."""
        random = np.random.default_rng(seed)
        return [
            (query, list(positives)[at])
            for query, positives in self.grades[split].items()
            for at in random.permutation(len(positives))[:most]
        ]


def read_judged(folder):
    with start(Machine(quiet=True)) as runtime:
        source = read_beir(folder, runtime)
        documents = source.corpus.joined(" ", runtime).to_pylist()
        queries = [query.strip() for query in source.queries.to_pylist()]
    grades = {split: defaultdict(dict) for split in source.judgements}
    for split, judged in source.judgements.items():
        rows = zip(judged.queries, judged.documents, judged.scores, strict=True)
        for query, document, score in rows:
            if score > 0 and documents[document]:
                grades[split][queries[query]][documents[document]] = score
    return Judged(list(dict.fromkeys(filter(None, documents))), grades)


def encode(texts, encoder=ENCODER):
    """Through the work cache, so that every miner and measure shares one pass of the encoder."""
    with start(Machine(quiet=True)) as runtime:
        return np.array(Encoder(encoder, runtime).encode(texts))


def ours(pairs, documents, **settings):
    """The triplets of a whole `build triplets`."""
    with tempfile.TemporaryDirectory() as scratch:
        source, corpus, out = (Path(scratch, name) for name in ("a.parquet", "b.parquet", "out"))
        pq.write_table(_columns(["anchor", "positive"], zip(*pairs, strict=True)), source)
        pq.write_table(_columns(["text"], [documents]), corpus)
        settings = {"splits": {"train": 1}, "configs": ["triplet"]} | settings
        pairsmith.build(Triplets(source, corpus=corpus, **settings), out, quiet=True)
        return [tuple(row.values()) for row in pq.read_table(out / "triplet").to_pylist()]


def peers(pairs, documents, **settings):
    """The triplets of `mine_hard_negatives`, given the same vectors."""
    from datasets import Dataset
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.util import mine_hard_negatives

    model = SentenceTransformer(ENCODER, device="cpu")
    model.encode_query = model.encode_document = lambda texts, **_: encode(texts)
    dataset = Dataset(_columns(["anchor", "positive"], zip(*pairs, strict=True)))
    mined = mine_hard_negatives(
        dataset, model, corpus=documents, num_negatives=NEGATIVES, verbose=False, **settings
    )
    return [tuple(row.values()) for row in mined.to_list()]


def _columns(names, columns):
    return pa.table(dict(zip(names, map(list, columns), strict=True)))
