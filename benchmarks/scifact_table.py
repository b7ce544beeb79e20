"""The published SciFact table, on our build: classifiers on e5-small-v2 features.

The figures and the classifiers' settings are those of
github.com/alexandreia/scifact-relevance-classifier. Each seed draws other random negatives.
"""

import argparse
import tempfile
from collections import defaultdict

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pairsmith
from pairsmith.core.machine import Machine
from pairsmith.core.models.encoder import Encoder
from pairsmith.core.runtime import start

from .timing import data_folder
from .training import read_split, spread

PUBLISHED = {
    "logistic regression": {"title": 0.778, "abstract": 0.799, "title_abstract": 0.804},
    "gradient boosting": {"title": 0.846, "abstract": 0.863, "title_abstract": 0.872},
}
SCORED = ("test", "test_unseen")


def classifier(name):
    if name == "logistic regression":
        model = LogisticRegression(class_weight="balanced", max_iter=2000)
        return make_pipeline(StandardScaler(), model)
    return HistGradientBoostingClassifier(
        max_iter=400, learning_rate=0.05, class_weight="balanced", random_state=42
    )


def features(folder, config, split, encoder):
    """[q, d, |q - d|, q * d, cosine], and the labels."""
    rows = read_split(folder, config, split)
    q = encoder.encode(rows["claim"].to_pylist(), prompt="query: ")
    d = encoder.encode(rows["document_text"].to_pylist(), prompt="passage: ")
    cosine = (q * d).sum(axis=1, keepdims=True)
    return np.hstack([q, d, np.abs(q - d), q * d, cosine]), rows["label_id"].to_numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configs", nargs="+", default=["title", "abstract", "title_abstract"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[42, 43, 44])
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    print("| Config | Classifier | Published | `test` | `test_unseen` |\n|---|---|--:|--:|--:|")
    with start(Machine(workers=arguments.workers)) as runtime:
        encoder = Encoder("intfloat/e5-small-v2", runtime)
        for config in arguments.configs:
            scores = defaultdict(list)
            for seed in arguments.seeds:
                with tempfile.TemporaryDirectory() as folder:
                    recipe = pairsmith.Relevance(data_folder() / "scifact", seed=seed)
                    pairsmith.build(recipe, folder, quiet=True)
                    splits = {s: features(folder, config, s, encoder) for s in ("train", *SCORED)}
                for name in PUBLISHED:
                    model = classifier(name).fit(*splits["train"])
                    for split in SCORED:
                        matrix, labels = splits[split]
                        guesses = model.predict(matrix)
                        scores[name, split].append(f1_score(labels, guesses, average="macro"))
            for name, published in PUBLISHED.items():
                ours = " | ".join(spread(scores[name, split]) for split in SCORED)
                print(f"| `{config}` | {name} | {published[config]} | {ours} |", flush=True)


if __name__ == "__main__":
    main()
