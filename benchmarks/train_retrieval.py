"""nDCG@10 of static embeddings after training on each miner's negatives.

MiniLM mines; the model that trains is its token table, mean-pooled. The loss is that of
`MultipleNegativesRankingLoss`, on token counts that are computed once, since tokenising every
batch would take most of the time. Every arm has the same epochs, batch size and learning rate.

python -m benchmarks.train_retrieval [scifact nfcorpus] [--seeds 3] [--split test]
"""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np
import torch
from scipy.sparse import csr_array
from torch.nn import functional

from pairsmith.core.terminal import print_table

from .judged import NEGATIVES, ours, peers, read_judged
from .static_model import static_model
from .timing import data_folder

MINERS = {
    "no mined negatives": lambda pairs, documents: [(*pair, None) for pair in pairs],
    "mine_hard_negatives": peers,
    "mine_hard_negatives, 5% margin": partial(peers, relative_margin=0.05),
    "pairsmith": ours,
}
POSITIVES_A_QUERY = 4
BATCH, STEPS, LEARNING_RATE, SCALE = 128, 120, 0.005, 20


class Texts:
    """Token counts of every text, and the vectors of the tokens that occur."""

    def __init__(self, judged):
        queries = [query for split in judged.grades.values() for query in split]
        texts = list(dict.fromkeys([*judged.documents, *queries]))
        self.numbers = {text: number for number, text in enumerate(texts)}
        module = static_model()[0]
        tokens = [e.ids for e in module.tokenizer.encode_batch(texts, add_special_tokens=False)]
        used, columns = np.unique(np.concatenate(tokens), return_inverse=True)
        ends = np.cumsum([0, *map(len, tokens)])
        self.counts = csr_array((np.ones(len(columns), np.float32), columns, ends))
        self.counts.sum_duplicates()
        self.table = module.embedding.weight.detach().numpy()[used]

    def tuples(self, triplets):
        """A row of text numbers for each pair: anchor, positive, negatives; -1 where short."""
        negatives = defaultdict(list)
        for anchor, positive, negative in triplets:
            negatives[anchor, positive].append(negative)
        rows = [[*pair, *each, *[None] * NEGATIVES] for pair, each in negatives.items()]
        return np.array([[self.numbers.get(t, -1) for t in row[: 2 + NEGATIVES]] for row in rows])


def train(texts, rows, epochs, seed):
    table, random = torch.nn.Parameter(torch.tensor(texts.table)), np.random.default_rng(seed)
    optimizer = torch.optim.Adam([table], fused=True)
    orders = (random.permutation(rows) for _ in range(epochs))
    batches = [each for order in orders for each in np.array_split(order, -(-len(rows) // BATCH))]
    for step, batch in enumerate(batches):
        size, documents = len(batch), batch[:, 1:].T.ravel()
        documents = documents[documents >= 0]
        counts = texts.counts[np.r_[batch[:, 0], documents]]
        sums = torch.from_numpy(counts @ table.detach().numpy()).requires_grad_()
        vectors = functional.normalize(sums)
        # What the no-duplicates sampler does: a query's own positives are not its negatives.
        own = (batch[:, :1] == batch[:, 0]) @ (batch[:, 1:2] == documents)
        own[np.arange(size), np.arange(size)] = False
        logits = (SCALE * vectors[:size] @ vectors[size:].T).masked_fill(torch.tensor(own), -1e4)
        functional.cross_entropy(logits, torch.arange(size)).backward()
        table.grad = torch.from_numpy(counts.T @ sums.grad.numpy())
        done = (step + 0.5) / len(batches)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(done / 0.1, (1 - done) / 0.9)
        optimizer.step()
    return table.detach().numpy()


def ndcg(texts, table, judged, split):
    vectors = functional.normalize(torch.from_numpy(texts.counts @ table))
    grades, discounts = judged.grades[split], 1 / np.log2(np.arange(2, 12))
    queries = vectors[[texts.numbers[query] for query in grades]]
    best = (queries @ vectors[: len(judged.documents)].T).topk(10).indices.tolist()
    ratios = []
    for graded, found in zip(grades.values(), best, strict=True):
        ideal = sorted(graded.values(), reverse=True)[:10]
        gains = [graded.get(judged.documents[at], 0) for at in found]
        ratios.append(gains @ discounts / (ideal @ discounts[: len(ideal)]))
    return np.mean(ratios)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collections", nargs="*", default=["scifact", "nfcorpus"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--split", default="test")
    given = parser.parse_args()
    for name in given.collections:
        judged = read_judged(data_folder() / name)
        texts, results = Texts(judged), defaultdict(list)
        for seed in range(given.seeds):
            pairs = judged.pairs("train", POSITIVES_A_QUERY, seed)
            epochs = max(1, round(STEPS * BATCH / len(pairs)))
            for miner, mine in MINERS.items():
                rows = texts.tuples(mine(pairs, judged.documents))
                score = ndcg(texts, train(texts, rows, epochs, seed), judged, given.split)
                results[miner].append((len(rows), score))
        table = [("untrained", 0, ndcg(texts, texts.table, judged, given.split), "")]
        for miner, runs in results.items():
            sizes, scores = np.transpose(runs)
            spread = f"{scores.min():.3f} to {scores.max():.3f}"
            table.append((miner, round(sizes.mean()), scores.mean(), spread))
        print_table(f"{name} {given.split}", ("negatives", "pairs", "nDCG@10", "range"), table)


if __name__ == "__main__":
    main()
