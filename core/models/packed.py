"""BERT and RoBERTa on a CPU, with no padding between texts.

Texts are packed end to end into tiles of a fixed number of tokens. Every matrix product then
has one shape, and attention sees each text alone, so a text's result is the same bits whatever
it is packed with. That is what lets a resumed build equal an uninterrupted one.
"""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import Encoding, Tokenizer, normalizers
from torch import Tensor
from torch.nn import functional

from ..arrays import Floats
from .checkpoint import Checkpoint
from .kernels import Linear, single_threaded
from .layout import PackedLayout, first_position

TILE = 512
_POOLED_ROWS = 16


@dataclass(frozen=True)
class Layer:
    query_key_value: Linear
    attention_output: Linear
    attention_norm: tuple[Tensor, Tensor]
    expand: Linear
    contract: Linear
    output_norm: tuple[Tensor, Tensor]


def pack(lengths: Sequence[int], size: int) -> Iterator[list[int]]:
    """Positions of texts to run together: always the longest text that still fits."""
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        tile, room = [], size
        while fitting := bisect.bisect_right(waiting, room, key=lengths.__getitem__):
            tile.append(waiting.pop(fitting - 1))
            room -= lengths[tile[-1]]
        yield tile


class PackedNetwork:
    """Maps texts to pooled vectors, or pairs of texts to logits."""

    def __init__(self, checkpoint: Checkpoint, layout: PackedLayout, dtype: torch.dtype) -> None:
        config = checkpoint.config("config.json")
        weights = {
            name.removeprefix("bert.")
            .removeprefix("roberta.")
            .replace("Norm.gamma", "Norm.weight")
            .replace("Norm.beta", "Norm.bias"): tensor
            for name, tensor in load_file(checkpoint.folder / "model.safetensors").items()
        }

        def linear(*names: str, kind: torch.dtype = dtype, rows: int = TILE) -> Linear:
            weight, bias = ([weights[f"{n}.{part}"] for n in names] for part in ("weight", "bias"))
            joined = torch.cat(weight) if len(names) > 1 else weight[0]
            return Linear(joined, torch.cat(bias), kind, rows)

        def norm(name: str) -> tuple[Tensor, Tensor]:
            return weights[f"{name}.weight"].float(), weights[f"{name}.bias"].float()

        self._tokenizer = _tokenizer(checkpoint, layout.max_length)
        self._first_only = layout.pooling == "first"
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self._words = weights["embeddings.word_embeddings.weight"]
        self._places = weights["embeddings.position_embeddings.weight"][
            first_position(checkpoint) :
        ]
        self._segments = weights["embeddings.token_type_embeddings.weight"]
        self._segmented = config["model_type"] == "bert" and len(self._segments) > 1
        self._input_norm = norm("embeddings.LayerNorm")
        self._layers = [
            Layer(
                linear(*(f"{at}.attention.self.{part}" for part in ("query", "key", "value"))),
                linear(f"{at}.attention.output.dense"),
                norm(f"{at}.attention.output.LayerNorm"),
                linear(f"{at}.intermediate.dense"),
                linear(f"{at}.output.dense"),
                norm(f"{at}.output.LayerNorm"),
            )
            for at in (f"encoder.layer.{n}" for n in range(config["num_hidden_layers"]))
        ]
        # What follows pooling: each layer, and whether tanh follows it.
        self._head: list[tuple[Linear, bool]] = []
        if layout.classifier:
            names = ["classifier.dense", "classifier.out_proj"]
            if config["model_type"] == "bert":
                names = ["pooler.dense", "classifier"]
            for name in names:
                layer = linear(name, kind=torch.float32, rows=_POOLED_ROWS)
                self._head.append((layer, name == names[0]))
        for folder, tanh in layout.dense:
            dense = load_file(checkpoint.folder / folder / "model.safetensors")
            weight, bias = dense["linear.weight"], dense.get("linear.bias")
            self._head.append((Linear(weight, bias, torch.float32, _POOLED_ROWS), tanh))

    def __call__(self, inputs: Sequence[str] | Sequence[tuple[str, str]]) -> Floats:
        encodings = self._tokenizer.encode_batch_fast(inputs)
        tiles = list(pack([len(encoding) for encoding in encodings], TILE))
        with single_threaded():
            pooled = torch.cat([self._run([encodings[at] for at in tile]) for tile in tiles])
            padded = functional.pad(pooled, (0, 0, 0, -len(pooled) % _POOLED_ROWS))
            outputs = torch.cat([self._finish(rows) for rows in padded.split(_POOLED_ROWS)])
        results: Floats = outputs.numpy()[np.argsort(list(itertools.chain(*tiles)))]
        return results

    def _run(self, encodings: list[Encoding]) -> Tensor:
        lengths = [len(encoding) for encoding in encodings]
        runs = [(length, len(list(same))) for length, same in itertools.groupby(lengths)]
        ids = np.zeros((3, TILE), np.int64)
        ids[0, : sum(lengths)] = [token for encoding in encodings for token in encoding.ids]
        ids[1, : sum(lengths)] = [place for length in lengths for place in range(length)]
        if self._segmented:
            ids[2, : sum(lengths)] = [kind for encoding in encodings for kind in encoding.type_ids]
        words, places, segments = torch.from_numpy(ids)
        # The running sum stays in fp32: rounding it at every layer is most of bf16's error.
        states = self._words[words].float() + self._segments[segments] + self._places[places]
        states = self._normalise(states, self._input_norm)
        for layer in self._layers:
            attended = self._attend(layer.query_key_value(states), runs)
            if self._first_only and layer is self._layers[-1]:
                firsts = torch.tensor([0, *itertools.accumulate(lengths[:-1])])
                return torch.cat([states[firsts], attended[firsts]], dim=1)
            states = self._feed_forward(layer, states, attended)
        return torch.cat([texts.mean(dim=1) for texts in _by_length(states, runs)])

    def _finish(self, rows: Tensor) -> Tensor:
        if self._first_only:  # the last layer was left for the only tokens that need it
            states, attended = (half.contiguous() for half in rows.chunk(2, dim=1))
            rows = self._feed_forward(self._layers[-1], states, attended)
        for layer, tanh in self._head:
            rows = layer(rows).tanh() if tanh else layer(rows)
        return rows

    def _attend(self, projected: Tensor, runs: list[tuple[int, int]]) -> Tensor:
        projected = projected.view(TILE, 3, self._heads, -1)
        attended = projected.new_zeros(TILE, *projected.shape[2:])
        for texts, out in zip(_by_length(projected, runs), _by_length(attended, runs), strict=True):
            query, key, value = texts.permute(2, 0, 3, 1, 4)
            out.copy_(functional.scaled_dot_product_attention(query, key, value).transpose(1, 2))
        return attended.view(TILE, -1)

    def _feed_forward(self, layer: Layer, states: Tensor, attended: Tensor) -> Tensor:
        states = self._normalise(
            states.add_(layer.attention_output(attended)), layer.attention_norm
        )
        expanded = torch.ops.aten.gelu_(layer.expand(states))
        return self._normalise(states.add_(layer.contract(expanded)), layer.output_norm)

    def _normalise(self, states: Tensor, norm: tuple[Tensor, Tensor]) -> Tensor:
        return functional.layer_norm(states, states.shape[1:], *norm, self._epsilon)


def _by_length(tokens: Tensor, runs: list[tuple[int, int]]) -> Iterator[Tensor]:
    """Views of a tile, shaped (texts, length, ...), one for each run of equally long texts."""
    start = 0
    for length, count in runs:
        yield tokens[start : start + length * count].unflatten(0, (count, length))
        start += length * count


def _tokenizer(checkpoint: Checkpoint, max_length: int) -> Tokenizer:
    tokenizer: Tokenizer = Tokenizer.from_file(str(checkpoint.folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_length)
    # As in transformers, the tokenizer's configuration overrides what tokenizer.json says.
    config = checkpoint.config("tokenizer_config.json")
    if isinstance(tokenizer.normalizer, normalizers.BertNormalizer) and "do_lower_case" in config:
        tokenizer.normalizer = normalizers.BertNormalizer(
            handle_chinese_chars=config.get("tokenize_chinese_chars", True),
            strip_accents=config.get("strip_accents"),
            lowercase=config["do_lower_case"],
        )
    return tokenizer
