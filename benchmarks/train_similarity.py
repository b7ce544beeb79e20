"""STS-B Spearman, before and after training static embeddings on our paraphrases.

The learning rate is chosen on STS-B's dev split.
"""

import argparse

from sentence_transformers.sentence_transformer.losses import (
    CoSENTLoss,
    MultipleNegativesRankingLoss,
)

from .static_model import static_model
from .timing import data_folder
from .training import evaluated, examples, read_split, spread, trained

RATES = (0.001, 0.003, 0.01)
STEPS, BATCH = 60, 64


def spearman(model, split):
    columns = {"anchor": "6", "positive": "7", "label": "5"}
    return evaluated(model, data_folder() / "stsb", split=split, **columns).measures["spearman"]


def show(folder, config, loss, seeds):
    columns, labels = examples(read_split(folder, config, "train"))
    epochs = max(1, round(STEPS * BATCH / max(len(labels), BATCH)))

    def train(seed, rate):
        return trained(columns, labels, loss, seed=seed, epochs=epochs, batch_size=BATCH, rate=rate)

    rate = max(RATES, key=lambda rate: spearman(train(0, rate), "dev"))
    runs = [spearman(train(seed, rate), "test") for seed in range(seeds)]
    print(
        f"| `{config}`, {loss.__name__} | {len(labels):,} | {rate} | {spread(runs)} |", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="a folder that `pairsmith build paraphrases` wrote")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    print("| Trained on | Rows | Learning rate | STS-B test Spearman |\n|---|--:|--:|--:|")
    print(f"| nothing | | | {spearman(static_model(), 'test'):.3f} |")
    show(arguments.dataset, "pair-score-all", CoSENTLoss, arguments.seeds)
    show(arguments.dataset, "triplet", MultipleNegativesRankingLoss, arguments.seeds)


if __name__ == "__main__":
    main()
