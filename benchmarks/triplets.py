"""`build triplets` beside `mine_hard_negatives`, as whole processes with a cold cache.

SciFact's train pairs, its whole corpus, 5 negatives, MiniLM-L6. Then the same build with another
margin, on the cache that the first one left.

python -m benchmarks.triplets [--documents 5183]
"""

import argparse
import csv
import json
import sys
import tempfile
from pathlib import Path

from .timing import PAIRSMITH, data_folder, time_process

PEER = """
import sys
from datasets import Dataset
from sentence_transformers import SentenceTransformer
from sentence_transformers.util import mine_hard_negatives

pairs, corpus, out = sys.argv[1:]
model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
texts = list(Dataset.from_json(corpus)["text"])
mine_hard_negatives(Dataset.from_json(pairs), model, corpus=texts, num_negatives=5).to_parquet(out)
"""


def write_inputs(folder, size):
    """The first `size` documents, and the train pairs whose positive is among them."""

    def texts(name):
        rows = map(json.loads, (data_folder() / "scifact" / name).read_bytes().splitlines())
        return {row["_id"]: f"{row.get('title', '')} {row['text']}".strip() for row in rows}

    queries, documents = texts("queries.jsonl"), dict(list(texts("corpus.jsonl").items())[:size])
    with (data_folder() / "scifact/qrels/train.tsv").open() as file:
        judged = [row for row in csv.reader(file, delimiter="\t") if row[1] in documents]
    tables = {
        "pairs.jsonl": [{"anchor": queries[q], "positive": documents[d]} for q, d, _ in judged],
        "corpus.jsonl": [{"text": text} for text in documents.values()],
    }
    for name, rows in tables.items():
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [folder / name for name in tables]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=5183)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        pairs, corpus = write_inputs(folder, parser.parse_args().documents)
        build = PAIRSMITH, "build", "triplets", pairs, "--corpus", corpus, "--out", folder / "out"
        ours = time_process(*build, cache=folder / "cache")
        print(f"pairsmith: {ours}", flush=True)
        again = time_process(*build, "--relative-margin", 0.05, cache=folder / "cache")
        print(f"pairsmith again, with a 5% margin: {again}", flush=True)
        peer = time_process(sys.executable, "-c", PEER, pairs, corpus, folder / "peer.parquet")
    print(f"mine_hard_negatives: {peer}")
    speed, memory = peer.seconds / ours.seconds, ours.peak_bytes / peer.peak_bytes
    print(f"{speed:.2f} times as fast, in {memory:.2f} times the memory")


if __name__ == "__main__":
    main()
