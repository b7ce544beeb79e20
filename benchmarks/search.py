"""Exact top 16 of random unit vectors, beside `semantic_search` and a flat FAISS index."""

import argparse
import tempfile

import faiss
import numpy as np
import torch
from sentence_transformers.util import semantic_search

from pairsmith.core.machine import Machine
from pairsmith.core.models.encoder import unit_rows
from pairsmith.core.runtime import start
from pairsmith.core.search.exact import top_k

from .timing import timed


def compare(queries, corpus):
    with tempfile.TemporaryDirectory() as cache, start(Machine(cache=cache, quiet=True)) as runtime:
        top_k(queries[:512], corpus[:20000], 16, runtime)
        (_, found), ours = timed(lambda: top_k(queries, corpus, 16, runtime))
    index = faiss.IndexFlatIP(corpus.shape[1])
    index.add(corpus)
    (_, expected), flat = timed(lambda: index.search(queries, 16))
    tensors = torch.from_numpy(queries), torch.from_numpy(corpus)
    _, peer = timed(lambda: semantic_search(*tensors, top_k=16))
    print(
        f"| {len(corpus):,} | {ours:.2f} s | {peer:.2f} s | {flat:.2f} s "
        f"| {min(peer, flat) / ours:.2f}x | {(found == expected).mean():.4%} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    random = np.random.default_rng(0)
    print("| Corpus | Ours | semantic_search | FAISS flat | Ratio | Same as FAISS |")
    for size in parser.parse_args().sizes:
        compare(*(unit_rows(random.standard_normal((n, 384), np.float32)) for n in (4096, size)))


if __name__ == "__main__":
    main()
