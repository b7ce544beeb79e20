"""Encoding and scoring beside sentence-transformers, with fidelity and use of the device's peak."""

import argparse
import copy
import itertools
import json
import tempfile
from functools import partial

import numpy as np
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

from pairsmith.core.machine import Machine
from pairsmith.core.models.encoder import Encoder
from pairsmith.core.models.hardware import choose_hardware
from pairsmith.core.models.scorer import Scorer
from pairsmith.core.runtime import start

from .timing import data_folder, timed

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
LABSE = "sentence-transformers/LaBSE"
ROBERTA = "cross-encoder/stsb-roberta-large"


def jobs(scale, hardware):
    data = data_folder()

    def lines(path, count):
        return (data / path).read_text(encoding="utf-8").split("\n")[: int(count * scale)]

    count = 300 if hardware.on_cpu else 5183
    abstracts = [json.loads(line)["text"] for line in lines("scifact/corpus.jsonl", count)]
    if not hardware.on_cpu:  # a GPU needs far more work to be timed
        sentences = [sentence for text in abstracts for sentence in text.split(". ")]
        yield "MiniLM-L6, sentences", MINILM, sentences
        yield "MiniLM-L6, abstracts", MINILM, abstracts
        yield "ms-marco-MiniLM-L6, pairs", RERANKER, list(zip(sentences, abstracts, strict=False))
        yield "LaBSE, sentences", LABSE, sentences
        yield "stsb-roberta-large, pairs", ROBERTA, list(itertools.pairwise(sentences[:8000]))
        return
    mixed = [*lines("news/en.txt", 128), *lines("flores200/devtest/hin_Deva.devtest", 128)]
    pairs = [tuple(line.split("\t")[5:7]) for line in lines("stsb/sts-dev.csv", 1500)[::12]]
    yield "MiniLM-L6, sentences", MINILM, lines("news/en.txt", 1000)
    yield "MiniLM-L6, abstracts", MINILM, abstracts
    yield "LaBSE, sentences", LABSE, mixed
    yield "stsb-roberta-large, pairs", ROBERTA, pairs


def peak_flops(hardware):
    """The best rate of one large matrix product on all of the device."""
    size = 2048 if hardware.on_cpu else 8192
    left, right = torch.randn(2, size, size, device=hardware.device).to(hardware.dtype)
    return 2 * size**3 / min(timed(lambda: (left @ right)[0, 0].item())[1] for _ in range(6))


def useful_flops(peer, inputs):
    """Multiplications and additions in the layers, for real tokens only."""
    config = peer[0].auto_model.config
    width, inner = config.hidden_size, config.intermediate_size
    tokens = peer.tokenizer(inputs, truncation=True, max_length=peer.max_seq_length)["input_ids"]
    lengths = np.array([len(ids) for ids in tokens])
    per_token = 8 * width**2 + 4 * width * inner + 4 * width * lengths
    return config.num_hidden_layers * int((lengths * per_token).sum())


def compare(name, inputs, hardware, rounds):
    """The sides take turns, since the machine's speed drifts. Times are medians."""
    inputs = [item for item in dict.fromkeys(inputs) if item]
    scoring = isinstance(inputs[0], tuple)
    # Other texts than those timed, so that the cache holds none of them.
    warm = [f"{'warm ' * n}up" for n in range(1 if hardware.on_cpu else 256)]
    warm = [(text, "up") for text in warm] if scoring else warm
    peers = [(CrossEncoder if scoring else SentenceTransformer)(name)]
    if hardware.precision == "bf16":
        peers.append(copy.deepcopy(peers[0]).to(torch.bfloat16))
    theirs = [p.predict if scoring else partial(p.encode, normalize_embeddings=True) for p in peers]
    if not hardware.on_cpu:
        theirs[1:] = [partial(theirs[-1], batch_size=size) for size in (128, 512)]
    times = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache, start(Machine(cache=cache, quiet=True)) as run:
            ours = partial(score, Scorer(name, run)) if scoring else Encoder(name, run).encode
            for work in (ours, *theirs):
                work(warm)
            results, seconds = zip(
                *(timed(partial(work, inputs)) for work in (ours, *theirs)), strict=True
            )
        times.append(seconds)
    (got, expected, *_), (seconds, *others) = results, np.median(times, axis=0)
    cells = [f"{len(inputs) / each:.1f}" for each in (seconds, others[0])]
    cells.append(f"{others[0] / seconds:.2f}x")
    cells.append(f"{min(others[1:]) / seconds:.2f}x" if others[1:] else "")
    if scoring:
        cells.append(f"within {np.abs(got - expected).max():.6f}")
    else:
        cells.append(f"cosine {(got * expected).sum(axis=1).min():.6f}")
    return cells, useful_flops(peers[0], inputs) / seconds


def score(scorer, pairs):
    return scorer.score(*zip(*pairs, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies each input's size")
    parser.add_argument("--rounds", type=int, default=3)
    options, hardware = parser.parse_args(), choose_hardware(Machine())
    torch.backends.cuda.enable_cudnn_sdp(False)  # it slows the peer in bf16, by planning each shape
    peak = peak_flops(hardware)
    print(
        f"{hardware.device}, {hardware.precision}; matrix products reach {peak / 1e9:.0f} GFLOP/s"
    )
    print("| Work | Ours, a second | Peer | Ratio | To the tuned peer | Fidelity | Of peak |")
    for label, name, inputs in jobs(options.scale, hardware):
        cells, rate = compare(name, inputs, hardware, options.rounds)
        print(f"| {label} | {' | '.join(cells)} | {rate / peak:.0%} |", flush=True)


if __name__ == "__main__":
    main()
