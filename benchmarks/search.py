"""Exact top 16 of random unit vectors, beside `semantic_search` and, on a CPU, flat FAISS."""

import argparse
import tempfile

import numpy as np
import torch
from sentence_transformers.util import semantic_search

from pairsmith.core.machine import Machine
from pairsmith.core.models.encoder import unit_rows
from pairsmith.core.models.hardware import choose_hardware
from pairsmith.core.runtime import start
from pairsmith.core.search.exact import top_k

from .timing import timed


def with_torch(queries, corpus, device):
    """Like ours, it starts from vectors in main memory."""
    tensors = (torch.from_numpy(vectors).to(device) for vectors in (queries, corpus))
    hits = semantic_search(*tensors, top_k=16, query_chunk_size=100 if device == "cpu" else 1024)
    return [[hit["corpus_id"] for hit in row] for row in hits]


def with_faiss(queries, corpus):
    import faiss

    index = faiss.IndexFlatIP(corpus.shape[1])
    index.add(corpus)
    return timed(lambda: index.search(queries, 16)[1])


def compare(queries, corpus):
    device = choose_hardware(Machine()).device
    with tempfile.TemporaryDirectory() as cache, start(Machine(cache=cache, quiet=True)) as runtime:
        top_k(queries[:512], corpus[:20000], 16, runtime)
        (_, found), ours = timed(lambda: top_k(queries, corpus, 16, runtime))
    with_torch(queries[:512], corpus[:20000], device)
    peers = [timed(lambda: with_torch(queries, corpus, device))]
    if device == "cpu":
        peers.append(with_faiss(queries, corpus))
    expected, seconds = zip(*peers, strict=True)
    cells = [*(f"{each:.2f} s" for each in (ours, *seconds)), ""][:3]
    print(
        f"| {len(corpus):,} | {' | '.join(cells)} "
        f"| {min(seconds) / ours:.2f}x | {(found == expected[-1]).mean():.4%} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    random = np.random.default_rng(0)
    print("| Corpus | Ours | semantic_search | FAISS flat | Ratio | Same as the last |")
    for size in parser.parse_args().sizes:
        compare(*(unit_rows(random.standard_normal((n, 384), np.float32)) for n in (4096, size)))


if __name__ == "__main__":
    main()
