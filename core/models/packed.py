"""BERT and RoBERTa on a CPU, with no padding between texts.

Texts are packed end to end into tiles of a fixed number of tokens. Every matrix product then
sums in one order, and attention sees each text alone, so a text's result is the same bits whatever
it is packed with. That is what lets a resumed build equal an uninterrupted one.
"""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import Encoding, Tokenizer, normalizers
from torch import Tensor
from torch.nn import functional

from ..arrays import Floats
from .checkpoint import Checkpoint
from .int8 import LEAST_COSINE, PROBES, Int8Linear
from .kernels import Linear, single_threaded, steady_rows
from .layout import PackedLayout, first_position

TILE = 512
_SHORT_TILES = (128, 256, 384)
_POOLED_ROWS = 16
_LONG_TEXT = 64

Dense: TypeAlias = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Layer:
    query_key_value: Dense
    attention_output: Dense
    attention_norm: tuple[Tensor, Tensor]
    expand: Dense
    contract: Dense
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

    def __init__(
        self, checkpoint: Checkpoint, layout: PackedLayout, dtype: torch.dtype, int8: bool = False
    ) -> None:
        """With `int8`, the layers run in 8 bits if that keeps the vectors of some probes."""
        config = checkpoint.config("config.json")
        weights = {
            name.removeprefix("bert.")
            .removeprefix("roberta.")
            .replace("Norm.gamma", "Norm.weight")
            .replace("Norm.beta", "Norm.bias"): tensor
            for name, tensor in load_file(checkpoint.folder / "model.safetensors").items()
        }

        self._tokenizer = _tokenizer(checkpoint, layout.max_length)
        self._first_only = layout.pooling == "first"
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self._words = weights["embeddings.word_embeddings.weight"]
        self._places = weights["embeddings.position_embeddings.weight"][
            first_position(checkpoint) :
        ]
        self._segments = weights["embeddings.token_type_embeddings.weight"]
        self._segmented = config["model_type"] == "bert" and len(self._segments) > 1
        self._input_norm = _norm(weights, "embeddings.LayerNorm")
        floating = partial(Linear, dtype=dtype, rows=TILE)
        self._layers = [_layer(weights, n, floating) for n in range(config["num_hidden_layers"])]
        width, inner = config["hidden_size"], config["intermediate_size"]
        self._shapes = (3 * width, width), (width, width), (inner, width), (width, inner)
        self._dtype = dtype
        # A score is more easily moved than a vector's direction, so its attention stays in fp32.
        self._bf16_attention = dtype == torch.bfloat16 and not layout.classifier
        # What follows pooling: each layer, and whether tanh follows it.
        self._head: list[tuple[Linear, bool]] = []
        if layout.classifier:
            names = ["classifier.dense", "classifier.out_proj"]
            if config["model_type"] == "bert":
                names = ["pooler.dense", "classifier"]
            for name in names:
                layer = Linear(*_joined(weights, name), torch.float32, _POOLED_ROWS)
                self._head.append((layer, name == names[0]))
        for folder, tanh in layout.dense:
            dense = load_file(checkpoint.folder / folder / "model.safetensors")
            weight, bias = dense["linear.weight"], dense.get("linear.bias")
            self._head.append((Linear(weight, bias, torch.float32, _POOLED_ROWS), tanh))
        if int8:
            self._quantise(weights)

    def __call__(self, inputs: Sequence[str] | Sequence[tuple[str, str]]) -> Floats:
        encodings = self._tokenizer.encode_batch_fast(inputs)
        tiles = list(pack([len(encoding) for encoding in encodings], TILE))
        with single_threaded():
            pooled = torch.cat([self._run([encodings[at] for at in tile]) for tile in tiles])
            padded = functional.pad(pooled, (0, 0, 0, -len(pooled) % _POOLED_ROWS))
            outputs = torch.cat([self._finish(rows) for rows in padded.split(_POOLED_ROWS)])
        results: Floats = outputs.numpy()[np.argsort(list(itertools.chain(*tiles)))]
        return results

    def _quantise(self, weights: dict[str, Tensor]) -> None:
        floating, expected = self._layers, torch.from_numpy(self(PROBES))
        rounded = [_layer(weights, n, Int8Linear) for n in range(len(floating) - 1)]
        self._layers = [*rounded, floating[-1]]
        cosines = functional.cosine_similarity(torch.from_numpy(self(PROBES)), expected)
        if not cosines.min() >= LEAST_COSINE:
            self._layers = floating

    def _tile_size(self, tokens: int) -> int:
        """A tile that is far from full is cut short, where that changes no bit."""
        size = next((size for size in _SHORT_TILES if size >= tokens), TILE)
        steady = (steady_rows(*shape, self._dtype, TILE, (size,)) for shape in self._shapes)
        return size if size == TILE or all(steady) else TILE

    def _run(self, encodings: list[Encoding]) -> Tensor:
        lengths = [len(encoding) for encoding in encodings]
        runs = [(length, len(list(same))) for length, same in itertools.groupby(lengths)]
        ids = np.zeros((3, self._tile_size(sum(lengths))), np.int64)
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
        projected = projected.unflatten(1, (3, self._heads, -1))
        attended = torch.zeros_like(projected[:, 0])
        for texts, out in zip(_by_length(projected, runs), _by_length(attended, runs), strict=True):
            if self._bf16_attention and texts.shape[1] > _LONG_TEXT:
                for text, rows in zip(texts, out, strict=True):
                    rows.copy_(_attend_in_bf16(text))
                continue
            query, key, value = texts.float().permute(2, 0, 3, 1, 4)
            out.copy_(functional.scaled_dot_product_attention(query, key, value).transpose(1, 2))
        return attended.flatten(1)

    def _feed_forward(self, layer: Layer, states: Tensor, attended: Tensor) -> Tensor:
        states = self._normalise(
            states.add_(layer.attention_output(attended)), layer.attention_norm
        )
        expanded = torch.ops.aten.gelu_(layer.expand(states))
        return self._normalise(states.add_(layer.contract(expanded)), layer.output_norm)

    def _normalise(self, states: Tensor, norm: tuple[Tensor, Tensor]) -> Tensor:
        return functional.layer_norm(states, states.shape[1:], *norm, self._epsilon)


def _layer(weights: dict[str, Tensor], number: int, make: Callable[..., Dense]) -> Layer:
    def dense(*names: str) -> Dense:
        return make(*_joined(weights, *(f"encoder.layer.{number}.{name}" for name in names)))

    return Layer(
        dense("attention.self.query", "attention.self.key", "attention.self.value"),
        dense("attention.output.dense"),
        _norm(weights, f"encoder.layer.{number}.attention.output.LayerNorm"),
        dense("intermediate.dense"),
        dense("output.dense"),
        _norm(weights, f"encoder.layer.{number}.output.LayerNorm"),
    )


def _joined(weights: dict[str, Tensor], *names: str) -> tuple[Tensor, Tensor]:
    """The weight and bias of one layer that gives these layers' outputs side by side."""
    weight, bias = ([weights[f"{name}.{part}"] for name in names] for part in ("weight", "bias"))
    return torch.cat(weight) if len(names) > 1 else weight[0], torch.cat(bias)


def _norm(weights: dict[str, Tensor], name: str) -> tuple[Tensor, Tensor]:
    return weights[f"{name}.weight"].float(), weights[f"{name}.bias"].float()


def _attend_in_bf16(text: Tensor) -> Tensor:
    """For a long text, two plain products beat the fused kernel, which cannot use bf16's speed."""
    query, key, value = text.permute(1, 2, 0, 3).bfloat16().contiguous()
    scores = torch.bmm(query * query.shape[-1] ** -0.5, key.transpose(1, 2))
    return torch.bmm(torch.softmax(scores, -1, out=scores), value).transpose(0, 1)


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
