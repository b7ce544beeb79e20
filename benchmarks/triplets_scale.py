"""Time and peak memory of `build triplets` on a large BEIR collection, with a static encoder.

The collection is synthetic. A document is 56 words, the mean of MS MARCO, drawn from one stretch
of a real article; a query is 8 words of its positive.

python -m benchmarks.triplets_scale [--queries 100000 --documents 1000000] [-- BUILD FLAGS]
"""

import argparse
import gzip
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from .timing import PAIRSMITH, data_folder, time_process

DOCUMENT_WORDS, QUERY_WORDS, STRETCH = 56, 8, 400


def write_collection(folder, queries, documents):
    words = []
    for path in sorted((data_folder() / "wiki_vital").glob("*.gz")):
        with gzip.open(path) as file:
            words += [word for line in file for word in json.loads(line)["text"].split()]
    words, random = np.array(words, object), np.random.default_rng(0)
    asked = set(random.choice(documents, queries, replace=False).tolist())
    (folder / "qrels").mkdir(parents=True)
    with (
        (folder / "corpus.jsonl").open("w") as corpus,
        (folder / "queries.jsonl").open("w") as questions,
        (folder / "qrels/train.tsv").open("w") as qrels,
    ):
        print("query-id\tcorpus-id\tscore", file=qrels)
        for number, start in enumerate(random.integers(len(words) - STRETCH, size=documents)):
            text = words[start + random.integers(STRETCH, size=DOCUMENT_WORDS)]
            print(json.dumps({"_id": f"d{number}", "text": " ".join(text)}), file=corpus)
            if number in asked:
                query = {"_id": f"q{number}", "text": " ".join(text[:QUERY_WORDS])}
                print(json.dumps(query), file=questions)
                print(f"q{number}\td{number}\t1", file=qrels)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=100_000)
    parser.add_argument("--documents", type=int, default=1_000_000)
    parser.add_argument("--width", type=int, default=384, help="dimensions of the encoder")
    parser.add_argument("flags", nargs="*")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source, model, out = (Path(scratch, name) for name in ("source", "model", "out"))
        write_collection(source, given.queries, given.documents)
        time_process(sys.executable, "-m", "benchmarks.static_model", model, given.width)
        flags = "--encoder", model, "--out", out, "--quiet", *given.flags
        timing = time_process(PAIRSMITH, "build", "triplets", source, *flags)
    print(timing.output)
    print(f"{given.queries:,} queries and {given.documents:,} documents: {timing}")


if __name__ == "__main__":
    main()
