"""Train an embedding model on a dataset that `pairsmith build triplets` made.

    pip install accelerate
    python examples/train.py DATASET --out my-model

DATASET is a built folder or a Hub id. This script does not need pairsmith.
"""

import argparse

from datasets import load_dataset
from sentence_transformers import (
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
)
from sentence_transformers.sentence_transformer.evaluation import TripletEvaluator
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("dataset")
parser.add_argument("--out", required=True, help="folder for the trained model")
parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
parser.add_argument("--config", default="triplet", choices=["triplet", "n-tuple"])
parser.add_argument("--epochs", type=float, default=1)
parser.add_argument("--batch-size", type=int, default=32)
parser.add_argument("--learning-rate", type=float, default=2e-5, help="0.005 for a static model")
given = parser.parse_args()

dataset = load_dataset(given.dataset, given.config)
model = SentenceTransformer(given.model)


def report(when):
    for split in sorted(set(dataset) - {"train"}):
        anchors, positives, *slots = dataset[split].to_dict().values()
        negatives = [text for slot in slots for text in slot]
        evaluator = TripletEvaluator(anchors * len(slots), positives * len(slots), negatives)
        accuracy = evaluator(model)[evaluator.primary_metric]
        print(f"{split} triplet accuracy {when} training: {accuracy:.3f}")


report("before")
arguments = SentenceTransformerTrainingArguments(
    output_dir=given.out,
    num_train_epochs=given.epochs,
    per_device_train_batch_size=given.batch_size,
    learning_rate=given.learning_rate,
    warmup_steps=0.1,
    # The loss takes the rest of a batch as negatives, so no text may be in a batch twice.
    batch_sampler="no_duplicates",
    save_strategy="no",
    report_to="none",
)
loss = MultipleNegativesRankingLoss(model)
SentenceTransformerTrainer(model, arguments, dataset["train"], loss=loss).train()
report("after")
model.save_pretrained(given.out)
print(f"Saved the model to {given.out}")
