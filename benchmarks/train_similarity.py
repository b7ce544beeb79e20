"""STS-B Spearman, before and after training static embeddings on our paraphrases.

The learning rate is chosen on STS-B's dev split. The control trains on the same pairs with their
scores shuffled.
"""

import argparse

import numpy as np
from sentence_transformers.sentence_transformer.losses import CoSENTLoss

from .static_model import static_model
from .timing import data_folder
from .training import evaluated, read_split, spread, token_counts, trained

RATES = (0.001, 0.003, 0.01)
STEPS, BATCH = 60, 64


def spearman(model, split):
    columns = {"anchor": "6", "positive": "7", "label": "5"}
    return evaluated(model, data_folder() / "stsb", split=split, **columns).measures["spearman"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="a folder that `pairsmith build paraphrases` wrote")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    pairs = read_split(arguments.dataset, "pair-score-all", "train")
    columns = [token_counts(pairs[name].to_pylist()) for name in ("sentence1", "sentence2")]
    scores, epochs = pairs["score"].to_numpy(), max(1, round(STEPS * BATCH / len(pairs)))

    def train(labels, seed, rate):
        options = {"seed": seed, "epochs": epochs, "batch_size": BATCH, "rate": rate}
        return trained(columns, labels, CoSENTLoss, **options)

    rate = max(RATES, key=lambda rate: spearman(train(scores, 0, rate), "dev"))
    print(f"{len(pairs):,} training pairs, {epochs} epochs, learning rate {rate}\n")
    print("| Model | STS-B test Spearman |\n|---|--:|")
    print(f"| untrained | {spearman(static_model(), 'test'):.3f} |")
    for name, labels in {
        "trained on our pairs": lambda seed: scores,
        "trained on shuffled scores": lambda seed: np.random.default_rng(seed).permutation(scores),
    }.items():
        runs = [spearman(train(labels(n), n, rate), "test") for n in range(arguments.seeds)]
        print(f"| {name} | {spread(runs)} |", flush=True)


if __name__ == "__main__":
    main()
