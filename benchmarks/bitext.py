"""`pairsmith build bitext` beside a plain script of sentence-transformers, FAISS and margins.

Whole processes, with a cold cache, on English and Marathi sentences of which half are parallel.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from pairsmith.core.machine import Machine
from pairsmith.core.models.hardware import choose_hardware

from .bitext_threshold import flores, hidden, lines
from .timing import PAIRSMITH, time_process

PLAIN = """
import sys
import faiss, numpy as np, torch
from sentence_transformers import SentenceTransformer

english, other, out, dtype = sys.argv[1:]
model = SentenceTransformer("sentence-transformers/LaBSE", model_kwargs={"dtype": dtype})
texts = [open(name, encoding="utf-8").read().splitlines() for name in (english, other)]
x, y = (model.encode(side, normalize_embeddings=True) for side in texts)

def nearest(queries, corpus):
    index = faiss.IndexFlatIP(corpus.shape[1])
    index.add(corpus)
    return index.search(queries, 4)

(forward, targets), (backward, sources) = nearest(x, y), nearest(y, x)
x_mean, y_mean = forward.mean(axis=1), backward.mean(axis=1)
forward /= (x_mean[:, None] + y_mean[targets]) / 2
backward /= (y_mean[:, None] + x_mean[sources]) / 2
best = [(row.max(), i, targets[i, row.argmax()]) for i, row in enumerate(forward)]
best += [(row.max(), sources[j, row.argmax()], j) for j, row in enumerate(backward)]
used_x, used_y = set(), set()
with open(out, "w", encoding="utf-8") as file:
    for margin, i, j in sorted(best, reverse=True):
        if margin >= 1.06 and i not in used_x and j not in used_y:
            used_x.add(i), used_y.add(j)
            print(texts[0][i], texts[1][j], sep="\\t", file=file)
"""


def task_of(data, size):
    if data == "flores":
        english, marathi = flores("eng_Latn"), flores("mar_Deva")
    else:
        pairs = dict(line.split("\t")[:2] for line in lines("tatoeba_en_mr/mar.txt"))
        marathi, english = zip(*{mr: en for en, mr in pairs.items()}.items(), strict=True)
    if size * 1.5 > len(english):
        sys.exit(f"{data} has enough for --size {int(len(english) / 1.5)}.")
    return hidden("mr", english, marathi, size // 2, size - size // 2, seed=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000, help="sentences a side")
    parser.add_argument("--data", choices=["tatoeba", "flores"], default="tatoeba")
    parser.add_argument(
        "--bf16",
        action=argparse.BooleanOptionalAction,
        default=choose_hardware(Machine()).precision == "bf16",
        help="also time the script in bf16 (default: where the hardware has it)",
    )
    given = parser.parse_args()
    task = task_of(given.data, given.size)

    def f1(pairs):
        return f"F1 {200 * len(task.gold & set(pairs)) / (len(task.gold) + len(pairs)):.1f}"

    with tempfile.TemporaryDirectory() as name:
        english, marathi, out, found = (Path(name, part) for part in ("en", "mr", "out", "found"))
        english.write_text("\n".join(task.sources), "utf-8")
        marathi.write_text("\n".join(task.targets), "utf-8")
        ours = time_process(
            PAIRSMITH, "build", "bitext", f"en={english}", f"mr={marathi}", "--out", out
        )
        rows = pq.read_table(out / "en-mr").to_pylist()
        print(f"{given.size:,} {given.data} sentences a side")
        print(
            f"pairsmith: {ours}, {f1([(row['source'], row['target']) for row in rows])}", flush=True
        )
        for dtype in ["float32", "bfloat16"][: 1 + given.bf16]:
            peer = time_process(sys.executable, "-c", PLAIN, english, marathi, found, dtype)
            pairs = [tuple(line.split("\t")) for line in found.read_text("utf-8").splitlines()]
            ratio = peer.seconds / ours.seconds
            print(f"plain script, {dtype}: {peer}, {f1(pairs)}; pairsmith is {ratio:.2f}x as fast")


if __name__ == "__main__":
    main()
