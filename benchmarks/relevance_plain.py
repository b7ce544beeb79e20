"""The baseline for `build relevance`: a plain script with scikit-learn and `datasets`.

It fits TF-IDF once for each config and scores all queries in one sparse product. It writes
parquet files, and no card, manifest or measure of overlap.
"""

import csv
import json
import random
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from datasets import Dataset
from sklearn.feature_extraction.text import TfidfVectorizer

VARIANTS = {
    "title_abstract": "{title}. {text}",
    "title": "{title}",
    "abstract": "{text}",
}


def read_rows(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def read_positives(path, places):
    positives = defaultdict(list)
    with path.open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if int(row["score"]) > 0:
                positives[row["query-id"]].append(places[row["corpus-id"]])
    return positives


def labelled(positives, scores, draws):
    """Each document for one query, and what kind of negative it is."""
    scores[positives] = -1
    hard = drawn = int(np.argmax(scores))
    while drawn == hard or drawn in positives:
        drawn = draws.randrange(len(scores))
    return [*((positive, "none") for positive in positives), (hard, "hard"), (drawn, "random")]


def main(source, out):
    corpus = read_rows(source / "corpus.jsonl")
    claims = {row["_id"]: row["text"] for row in read_rows(source / "queries.jsonl")}
    places = {row["_id"]: place for place, row in enumerate(corpus)}
    splits = {path.stem: read_positives(path, places) for path in source.glob("qrels/*.tsv")}
    for variant, form in VARIANTS.items():
        texts, draws = [form.format(**row) for row in corpus], random.Random(42)
        tfidf = TfidfVectorizer(stop_words="english", min_df=2, max_features=50_000)
        documents = tfidf.fit_transform(texts)
        for split, judged in splits.items():
            cosines = (tfidf.transform([claims[query] for query in judged]) @ documents.T).toarray()
            rows = [
                {
                    "split": split,
                    "field_variant": variant,
                    "query_id": query,
                    "doc_id": corpus[place]["_id"],
                    "claim": claims[query],
                    "title": corpus[place]["title"],
                    "abstract": corpus[place]["text"],
                    "document_text": texts[place],
                    "label": "relevant" if kind == "none" else "not_relevant",
                    "label_id": int(kind == "none"),
                    "negative_type": kind,
                }
                for (query, positives), scores in zip(judged.items(), cosines, strict=True)
                for place, kind in labelled(positives, scores, draws)
            ]
            Dataset.from_list(rows).to_parquet(out / variant / f"{split}.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
