"""Encoding and scoring beside sentence-transformers, with fidelity and use of the CPU's peak."""

import argparse
import json
import tempfile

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


def jobs(scale):
    data = data_folder()

    def lines(path, count):
        return (data / path).read_text(encoding="utf-8").split("\n")[: int(count * scale)]

    abstracts = [json.loads(line)["text"] for line in lines("scifact/corpus.jsonl", 300)]
    mixed = [*lines("news/en.txt", 128), *lines("flores200/devtest/hin_Deva.devtest", 128)]
    pairs = [tuple(line.split("\t")[5:7]) for line in lines("stsb/sts-dev.csv", 1500)[::12]]
    yield "MiniLM-L6, sentences", MINILM, lines("news/en.txt", 1000)
    yield "MiniLM-L6, abstracts", MINILM, abstracts
    yield "LaBSE, sentences", "sentence-transformers/LaBSE", mixed
    yield "stsb-roberta-large, pairs", "cross-encoder/stsb-roberta-large", pairs


def peak_flops(dtype):
    """The best rate of one large matrix product on all cores."""
    left, right = torch.randn(2, 2048, 2048).to(dtype)
    return 2 * 2048**3 / min(timed(lambda: left @ right)[1] for _ in range(6))


def useful_flops(peer, inputs):
    """Multiplications and additions in the layers, for real tokens only."""
    config = peer[0].auto_model.config
    width, inner = config.hidden_size, config.intermediate_size
    tokens = peer.tokenizer(inputs, truncation=True, max_length=peer.max_seq_length)["input_ids"]
    lengths = np.array([len(ids) for ids in tokens])
    per_token = 8 * width**2 + 4 * width * inner + 4 * width * lengths
    return config.num_hidden_layers * int((lengths * per_token).sum())


def compare(name, inputs, hardware, runtime):
    inputs = [item for item in dict.fromkeys(inputs) if item]
    if isinstance(inputs[0], tuple):
        peer, scorer = CrossEncoder(name), Scorer(name, runtime)
        theirs, ours = peer.predict, lambda pairs: scorer.score(*zip(*pairs, strict=True))
        warm = [("warm", "up")]
    else:
        peer, ours, warm = SentenceTransformer(name), Encoder(name, runtime).encode, ["warm up"]
        theirs = lambda texts: peer.encode(texts, normalize_embeddings=True)  # noqa: E731
    ours(warm), theirs(warm)
    (got, seconds), (expected, default) = timed(lambda: ours(inputs)), timed(lambda: theirs(inputs))
    cells = [
        f"{len(inputs) / seconds:.1f}",
        f"{len(inputs) / default:.1f}",
        f"{default / seconds:.2f}x",
    ]
    cells.append("")
    if hardware.precision == "bf16":
        peer.to(torch.bfloat16)
        theirs(warm)
        cells[-1] = f"{timed(lambda: theirs(inputs))[1] / seconds:.2f}x"
    if got.ndim == 1:
        cells.append(f"within {np.abs(got - expected).max():.6f}")
    else:
        cells.append(f"cosine {(got * expected).sum(axis=1).min():.6f}")
    return cells, useful_flops(peer, inputs) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies each input's size")
    scale, hardware = parser.parse_args().scale, choose_hardware(Machine())
    peak = peak_flops(hardware.dtype)
    print(
        f"{hardware.device}, {hardware.precision}; matrix products reach {peak / 1e9:.0f} GFLOP/s"
    )
    print("| Work | Ours, a second | Peer | Ratio | To the peer in bf16 | Fidelity | Of peak |")
    for label, name, inputs in jobs(scale):
        with tempfile.TemporaryDirectory() as cache, start(Machine(cache=cache, quiet=True)) as run:
            cells, rate = compare(name, inputs, hardware, run)
        print(f"| {label} | {' | '.join(cells)} | {rate / peak:.0%} |", flush=True)


if __name__ == "__main__":
    main()
