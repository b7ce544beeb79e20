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

from ..arrays import Floats, Ints, ranges
from .checkpoint import Checkpoint
from .fused import add_and_normalise, attend, round_to_bf16, shared
from .hardware import has_amx
from .int8 import LEAST_COSINE, PROBES, Int8Linear
from .kernels import Linear, single_threaded, steady_rows
from .layout import PackedLayout, first_position

TILE = 512
_SHORT_TILES = (128, 256, 384)
_POOLED_ROWS = 16
_LEAST_FOR_AMX = 7000
"""A text's tokens times a head's depth, from which torch's attention in bf16 is the faster."""

Dense: TypeAlias = Callable[[Tensor], Tensor]
Norm: TypeAlias = tuple[Floats, Floats]


@dataclass(frozen=True)
class Layer:
    query_key_value: Dense
    attention_output: Dense
    attention_norm: Norm
    expand: Dense
    contract: Dense
    output_norm: Norm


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
        words, places, segments = (
            weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ("word", "position", "token_type")
        )
        self._embeddings = words, places[first_position(checkpoint) :], segments
        self._segmented = config["model_type"] == "bert" and len(segments) > 1
        self._input_norm = _norm(weights, "embeddings.LayerNorm")
        floating = partial(_Floating, dtype=dtype, rows=TILE)
        self._layers = [_layer(weights, n, floating) for n in range(config["num_hidden_layers"])]
        width, inner = config["hidden_size"], config["intermediate_size"]
        self._shapes = (3 * width, width), (width, width), (inner, width), (width, inner)
        self._dtype = dtype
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
        lengths = np.array([len(encoding) for encoding in encodings])
        firsts, used = lengths.cumsum() - lengths, lengths.sum()
        ids = np.zeros((3, self._tile_size(used)), np.int64)
        ids[0, :used] = [token for encoding in encodings for token in encoding.ids]
        ids[1, :used] = ranges(0, lengths)
        if self._segmented:
            ids[2, :used] = [kind for encoding in encodings for kind in encoding.type_ids]
        # The running sum stays in fp32: rounding it at every layer is most of bf16's error.
        states, places, segments = (
            table.index_select(0, rows).float()
            for table, rows in zip(self._embeddings, torch.from_numpy(ids), strict=True)
        )
        self._add(states, places.add_(segments), self._input_norm)
        attended = torch.zeros_like(states)
        for layer in self._layers:
            self._attend(layer.query_key_value(states), lengths, attended)
            if self._first_only and layer is self._layers[-1]:
                return torch.cat([states[firsts], attended[firsts]], dim=1)
            self._feed_forward(layer, states, attended)
        return torch.stack([text.mean(dim=0) for text in states[:used].split(lengths.tolist())])

    def _attend(self, projected: Tensor, lengths: Ints, out: Tensor) -> None:
        """`lengths` come longest first."""
        depth, start = out.shape[1] // self._heads, 0
        amx = projected.dtype == torch.bfloat16 and has_amx()
        long = amx & (lengths * depth >= _LEAST_FOR_AMX)
        for length in lengths[long].tolist():
            text = projected[start : start + length].view(1, length, 3, self._heads, depth)
            mixed = functional.scaled_dot_product_attention(*text.permute(2, 0, 3, 1, 4))
            out[start : start + length] = mixed[0].transpose(0, 1).flatten(1)
            start += length
        if not long.all():
            attend(shared(projected[start:]), lengths[~long], self._heads, out[start:].numpy())

    def _finish(self, rows: Tensor) -> Tensor:
        if self._first_only:  # the last layer was left for the only tokens that need it
            rows, attended = (half.contiguous() for half in rows.chunk(2, dim=1))
            self._feed_forward(self._layers[-1], rows, attended)
        for layer, tanh in self._head:
            rows = layer(rows).tanh() if tanh else layer(rows)
        return rows

    def _feed_forward(self, layer: Layer, states: Tensor, attended: Tensor) -> None:
        """Updates `states` in place."""
        self._add(states, layer.attention_output(attended), layer.attention_norm)
        expanded = torch.ops.aten.gelu_(layer.expand(states))
        self._add(states, layer.contract(expanded), layer.output_norm)

    def _add(self, states: Tensor, update: Tensor, norm: Norm) -> None:
        add_and_normalise(states.numpy(), shared(update), *norm, self._epsilon)


class _Floating(Linear):
    def __call__(self, inputs: Tensor) -> Tensor:
        if inputs.dtype != self._dtype:  # torch rounds several times more slowly
            exact, inputs = inputs, torch.empty_like(inputs, dtype=self._dtype)
            round_to_bf16(exact.numpy(), shared(inputs))
        return super().__call__(inputs)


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


def _norm(weights: dict[str, Tensor], name: str) -> Norm:
    return weights[f"{name}.weight"].float().numpy(), weights[f"{name}.bias"].float().numpy()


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
