"""Small inputs for `build triplets`, and a way to read back what it wrote."""

import csv
import json
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import pairsmith
from pairsmith.builders.triplets import Triplets
from pairsmith.core.dataset.manifest import Manifest

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
with (files("pairsmith") / "sample/triplets/questions.csv").open() as _file:
    FAQ = [tuple(row) for row in csv.reader(_file)][1:]


def topical_pairs(count, seed=0):
    """Pairs of made-up words. Each shares words with others of its topic, and has its own."""
    random = np.random.default_rng(seed)
    words = ["".join(random.choice(list("bcdfghklmnprstvz"), 5)) for _ in range(200 + 9 * count)]
    pairs = []
    for number in range(count):
        topic, own = words[number % 10 * 20 :][:20], words[200 + 9 * number :][:9]
        anchor = [*random.choice(topic, 4, replace=False), *own[:2]]
        positive = [*random.choice(topic, 6, replace=False), *own[1:]]
        pairs.append((" ".join(anchor), " ".join(positive)))
    return pairs


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_beir(folder, queries, documents, qrels):
    """`documents` are (title, text); `qrels` has (query, document, score) for each split."""
    rows = [{"_id": f"d{n}", "title": t, "text": x} for n, (t, x) in enumerate(documents)]
    write_lines(folder / "corpus.jsonl", rows)
    write_lines(
        folder / "queries.jsonl", [{"_id": f"q{n}", "text": q} for n, q in enumerate(queries)]
    )
    (folder / "qrels").mkdir()
    for split, judged in qrels.items():
        lines = "".join(f"q{q}\td{d}\t{score}\n" for q, d, score in judged)
        (folder / f"qrels/{split}.tsv").write_text("query-id\tcorpus-id\tscore\n" + lines)
    return folder


@dataclass
class Built:
    folder: Path
    manifest: Manifest

    def rows(self, config="raw", split="*"):
        shards = sorted(self.folder.glob(f"{config}/{split}-*.parquet"))
        return [row for shard in shards for row in pq.read_table(shard).to_pylist()]

    def negatives(self, anchor):
        return [row["negative"] for row in self.rows() if row["anchor"] == anchor]

    def texts(self, split, columns=("anchor", "positive", "negative")):
        return {row[column] for row in self.rows("raw", split) for column in columns}

    def dropped(self, stage):
        return next(each.dropped for each in self.manifest.stages if each.name == stage)


def mine(folder, source, corpus=None, workers=None, precision="auto", **settings):
    """Build from a path, pairs or rows: into one split, unless `splits` is given."""
    if isinstance(source, list):
        rows = [r if isinstance(r, dict) else {"anchor": r[0], "positive": r[1]} for r in source]
        source = write_lines(folder / "pairs.jsonl", rows)
    if corpus is not None:
        rows = [each if isinstance(each, dict) else {"text": each} for each in corpus]
        settings["corpus"] = write_lines(folder / "more.jsonl", rows)
    recipe = Triplets(source, **{"splits": {"train": 1}} | settings)
    return Built(
        folder / "out",
        pairsmith.build(recipe, folder / "out", quiet=True, workers=workers, precision=precision),
    )
