"""What `audit --model` says of mined negatives whose true relevance is known.

The miner gets one random positive a query. The other judgements show which negatives are false.
"""

import argparse

from datasets import Dataset

import pairsmith

from .false_negatives import MINERS
from .judged import ENCODER, ours, read_judged
from .timing import data_folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collections", nargs="*", default=["nfcorpus", "cranfield", "scifact"])
    parser.add_argument("--model", default=ENCODER)
    given = parser.parse_args()
    print("| Test queries | Miner | False | Called likely | False among those | Audit |")
    for name in given.collections:
        judged = read_judged(data_folder() / name)
        relevant = judged.grades["test"]
        for miner in ("default", "top 5"):
            rows = ours(judged.pairs("test", 1, seed=0), judged.documents, **MINERS[miner])
            names = ("anchor", "positive", "negative")
            dataset = Dataset.from_list([dict(zip(names, row, strict=True)) for row in rows])
            report = pairsmith.audit(dataset, model=given.model, examples=len(rows), quiet=True)
            likely = [
                example.second in relevant[example.first]
                for finding in report.findings
                if "as well as a typical positive" in finding.message
                for example in finding.examples
            ]
            false = sum(negative in relevant[anchor] for anchor, _, negative in rows)
            print(
                f"| {name} | {miner} | {false / len(rows):.1%} | {len(likely) / len(rows):.1%} "
                f"| {sum(likely)} of {len(likely)} | {'passes' if report.clean else 'fails'} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
