"""How many mined negatives are positives whose judgements were hidden from the miner.

The miner gets one random positive a query and the whole corpus. Ranks are computed here, by
brute force. Give other BEIR collections as FOLDER:SPLIT.

python -m benchmarks.false_negatives [nfcorpus:test cranfield:test] [--seeds 5]
"""

import argparse
from functools import partial

import numpy as np

from pairsmith.core.terminal import print_table

from .judged import ENCODER, NEGATIVES, encode, ours, read_judged
from .timing import data_folder

MINERS = {
    "top 5": {"sampling": "top"},
    "skip 10": {"sampling": "top", "range_min": 10},
    "skip 30": {"sampling": "top", "range_min": 30},
    "95% margin, top 100": {"sampling": "top", "relative_margin": 0.05, "range_max": 100},
    "default": {},
    "default, in three splits": {"splits": None},
    "--median-rank 12": {"median_rank": 12},
}


def measure(judged, split, seed, settings, encoder):
    """False share, fill, median and 90th percentile rank, and two ratios to plain skipping."""
    pairs = judged.pairs(split, 1, seed)
    row = {query: number for number, (query, _) in enumerate(pairs)}
    column = {document: number for number, document in enumerate(judged.documents)}
    scores = encode(list(row), encoder) @ encode(judged.documents, encoder).T
    hidden = np.zeros(scores.shape, bool)
    for query, positive in pairs:
        hidden[row[query], [column[each] for each in judged.grades[split][query]]] = True
        scores[row[query], column[positive]] = -np.inf
    order = np.argsort(-scores, axis=1, kind="stable")
    false_at = np.take_along_axis(hidden, order, axis=1).mean(axis=0)
    triplets = ours(pairs, judged.documents, encoder=encoder, **settings)
    mined = tuple(np.transpose([(row[query], column[negative]) for query, _, negative in triplets]))
    ranks, false = order.argsort(axis=1)[mined] + 1, hidden[mined].mean()
    median = int(np.median(ranks))
    skipped = max(median - 1 - NEGATIVES // 2, 0)
    return (
        false,
        len(triplets) / (NEGATIVES * len(pairs)),
        median,
        np.percentile(ranks, 90),
        false / false_at[skipped : skipped + NEGATIVES].mean(),
        false / false_at[ranks - 1].mean(),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collections", nargs="*", default=["nfcorpus:test", "cranfield:test"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", choices=MINERS)
    parser.add_argument("--encoder", default=ENCODER)
    given = parser.parse_args()
    for collection in given.collections:
        folder, split = collection.rsplit(":", 1)
        judged, rows = read_judged(data_folder() / folder), []
        for name in [given.only] if given.only else MINERS:
            once = partial(measure, judged, split, settings=MINERS[name], encoder=given.encoder)
            runs = np.array(list(map(once, range(given.seeds))))
            false, filled, median, tail, ratio, matched = runs.mean(axis=0)
            shares, ranks = (f"{false:.1%}", f"{filled:.1%}"), (round(median), round(tail))
            ratios = f"{ratio:.2f} ± {runs[:, 4].std():.2f}", f"{matched:.2f}"
            rows.append((name, *shares, *ranks, *ratios))
        header = "false", "filled", "median rank", "90%", "to skipping", "to the same ranks"
        print_table(collection, ("miner", *header), rows)


if __name__ == "__main__":
    main()
