"""`audit` and `compare` on a million labelled pairs, beside the same exact checks in pandas.

Each text joins two random stretches of Wikipedia prose, so that texts are distinct but natural.
"""

import argparse
import gzip
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .timing import PAIRSMITH, data_folder, time_process

PLANTED = 100
SHARES = {"train": 0.8, "validation": 0.1, "test": 0.1}


def write_pairs(folder, pairs, characters):
    (path,) = (data_folder() / "wiki_vital").glob("*.jsonl.gz")
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        prose = " ".join(json.loads(line)["text"] for line in lines).replace("\n", " ")
    draw = np.random.default_rng(0)

    def texts(count):
        starts = draw.integers(len(prose) - characters, size=(count, 2)).tolist()
        halves = draw.integers(characters // 4, 3 * characters // 4, count).tolist()
        return [
            f"{prose[a : a + n]} {prose[b : b + n]}"
            for (a, b), n in zip(starts, halves, strict=True)
        ]

    tables = {}
    for split, share in SHARES.items():
        rows = round(pairs * share)
        columns = {"sentence1": texts(rows), "sentence2": texts(rows)}
        tables[split] = pa.table({**columns, "label": draw.integers(2, size=rows)})
    tables["test"] = pa.concat_tables([tables["test"][PLANTED:], tables["train"][:PLANTED]])
    for split, table in tables.items():
        pq.write_table(table, folder / f"{split}.parquet", row_group_size=100_000)


def with_pandas(folder):
    """Blank, duplicate, mirrored, conflicting and shared rows, ignoring case and outer spaces."""
    import pandas as pd

    rows = pd.concat(pd.read_parquet(folder / f"{s}.parquet").assign(split=s) for s in SHARES)
    texts = pd.concat([rows.sentence1, rows.sentence2]).str.lower().str.strip(" .!?")
    ids = pd.factorize(texts)[0].reshape(2, -1)
    rows = pd.DataFrame(
        {"a": ids.min(0), "b": ids.max(0), "label": rows.label, "split": rows.split}
    )
    train, held_out = rows[rows.split == "train"], rows[rows.split != "train"]
    print(
        (texts == "").sum(),
        rows.duplicated(["a", "b", "split"]).sum(),
        (rows.groupby(["a", "b"]).label.nunique() > 1).sum(),
        np.isin(held_out[["a", "b"]], train[["a", "b"]]).sum(),
        len(held_out.merge(train, on=["a", "b"])),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=1_000_000)
    parser.add_argument("--characters", type=int, default=120, help="mean length of a text")
    parser.add_argument("--pandas", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.pandas:
        return with_pandas(arguments.pandas)
    with tempfile.TemporaryDirectory() as name:
        write_pairs(folder := Path(name), arguments.pairs, arguments.characters)
        peer = time_process(sys.executable, "-m", "benchmarks.audit", "--pandas", folder)
        print(f"pandas, exact checks: {peer}")
        for title, flags in {"exact checks": ["--no-near-duplicates"], "all checks": []}.items():
            # `audit` exits with 1 on the planted faults.
            command = "sh", "-c", '"$@"; test $? = 1', "sh", PAIRSMITH, "audit", folder
            ours = time_process(*command, "--json", "--quiet", *flags)
            (config,) = json.loads(ours.output)["configs"]
            shared = sum(f["count"] for f in config["findings"] if f["check"] == "shared-pairs")
            ratio = peer.seconds / ours.seconds
            print(f"audit, {title}: {ours}, {ratio:.2f}x; {shared} of {PLANTED} planted leaks")
        print(f"compare with itself: {time_process(PAIRSMITH, 'compare', folder, folder)}")
    return None


if __name__ == "__main__":
    main()
