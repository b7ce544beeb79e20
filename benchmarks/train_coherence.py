"""Pk on held-out articles, before and after training static embeddings on our section pairs.

The losses' settings were chosen on the validation split.
"""

import argparse
import tempfile

from sentence_transformers.sentence_transformer.losses import (
    CoSENTLoss,
    MultipleNegativesRankingLoss,
)

import pairsmith

from .static_model import static_model
from .timing import data_folder
from .training import evaluated, examples, read_split, spread, trained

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
    configs = ("triplet", "pair", "segmentation")
    source = data_folder() / "wiki_vital"
    with tempfile.TemporaryDirectory() as folder:
        recipe = pairsmith.Sections(source, configs=configs, limit=arguments.articles)
        pairsmith.build(recipe, folder, quiet=True)
        triplets, pairs = (read_split(folder, config, "train") for config in configs[:2])
        before = evaluated(static_model(), folder, config="segmentation")
        print(f"{len(triplets):,} training triplets, {before.rows} test articles\n")
        print(f"| Model | {' | '.join(MEASURES)} |\n|---|{'--:|' * len(MEASURES)}")
        for name, measures in {**before.baselines, "untrained": before.measures}.items():
            show(name, [measures])
        for name, (rows, loss, epochs, rate) in {
            "`triplet`, ranking loss": (triplets, MultipleNegativesRankingLoss, 2, 0.05),
            "`pair`, CoSENT loss": (pairs, CoSENTLoss, 1, 0.01),
        }.items():
            options = {"epochs": epochs, "batch_size": 512, "rate": rate}
            columns, labels = examples(rows)
            models = (
                trained(columns, labels, loss, seed=seed, **options)
                for seed in range(arguments.seeds)
            )
            show(name, [evaluated(m, folder, config="segmentation").measures for m in models])


if __name__ == "__main__":
    main()
