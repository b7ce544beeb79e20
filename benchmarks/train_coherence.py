"""Pk on held-out articles, before and after training static embeddings on our section pairs.

The control trains on the same pairs with their labels shuffled.
"""

import argparse
import tempfile

import numpy as np
from sentence_transformers.sentence_transformer.losses import CoSENTLoss

import pairsmith

from .static_model import static_model
from .timing import data_folder
from .training import evaluated, read_split, spread, token_counts, trained

MEASURES = ("pk", "acc_3", "acc_5", "acc_10")


def show(name, runs):
    print(
        f"| {name} | {' | '.join(spread([run[m] for run in runs]) for m in MEASURES)} |", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--articles", type=int, help="default: all")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    recipe = pairsmith.Sections(
        data_folder() / "wiki_vital", configs=("pair", "segmentation"), limit=arguments.articles
    )
    with tempfile.TemporaryDirectory() as folder:
        pairsmith.build(recipe, folder, quiet=True)
        pairs = read_split(folder, "pair", "train")
        columns = [token_counts(pairs[name].to_pylist()) for name in ("sentence1", "sentence2")]
        before = evaluated(static_model(), folder, config="segmentation")
        print(f"{len(pairs):,} training pairs, {before.rows} test articles\n")
        print(f"| Model | {' | '.join(MEASURES)} |\n|---|{'--:|' * len(MEASURES)}")
        for name, measures in {**before.baselines, "untrained": before.measures}.items():
            show(name, [measures])
        for name in ("trained on our pairs", "trained on shuffled labels"):
            runs = []
            for seed in range(arguments.seeds):
                labels = pairs["label"].to_numpy()
                if "shuffled" in name:
                    labels = np.random.default_rng(seed).permutation(labels)
                model = trained(
                    columns, labels, CoSENTLoss, seed=seed, epochs=1, batch_size=512, rate=0.01
                )
                runs.append(evaluated(model, folder, config="segmentation").measures)
            show(name, runs)


if __name__ == "__main__":
    main()
