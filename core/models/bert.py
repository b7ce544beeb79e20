"""The weights, tokens and layers of BERT and RoBERTa, whichever way texts are batched."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, normalizers
from torch import Tensor

from .checkpoint import Checkpoint
from .layout import BertLayout, first_position

type Dense = Callable[[Tensor], Tensor]
type MakeDense = Callable[..., Dense]
"""From a weight and a bias."""
type Norm = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Layer:
    query_key_value: Dense
    attention_output: Dense
    attention_norm: Norm
    expand: Dense
    contract: Dense
    output_norm: Norm


class Bert:
    """A subclass batches texts, attends and pools, to give vectors or a classifier's logits."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        layout: BertLayout,
        weights: dict[str, Tensor],
        fast: MakeDense,
        exact: MakeDense,
    ) -> None:
        """`fast` makes the layers' products, and `exact` those that follow pooling."""
        config = checkpoint.config("config.json")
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
        self._layers = [layer(weights, n, fast) for n in range(config["num_hidden_layers"])]
        # What follows pooling: each layer, and whether tanh follows it.
        self._head: list[tuple[Dense, bool]] = []
        if layout.classifier:
            names = ["classifier.dense", "classifier.out_proj"]
            if config["model_type"] == "bert":
                names = ["pooler.dense", "classifier"]
            self._head = [(exact(*_joined(weights, name)), name == names[0]) for name in names]
        for folder, tanh in layout.dense:
            dense = load_file(checkpoint.folder / folder / "model.safetensors", str(words.device))
            self._head.append((exact(dense["linear.weight"], dense.get("linear.bias")), tanh))

    def _add(self, states: Tensor, update: Tensor, norm: Norm) -> Tensor:
        """The normalised sum. It may overwrite `states`."""
        raise NotImplementedError

    def _encode(self, ids: Tensor, attend: Dense) -> tuple[Tensor, Tensor]:
        """From words, positions and segments, to the last states and what they attended to.

        If only first tokens are pooled, the last feed-forward is left for `_finish`.
        """
        # The running sum stays in fp32: rounding it at every layer is most of bf16's error.
        states, places, segments = (
            table.index_select(0, rows).float()
            for table, rows in zip(self._embeddings, ids, strict=True)
        )
        states = self._add(states, places.add_(segments), self._input_norm)
        for each in self._layers:
            attended = attend(each.query_key_value(states))
            if not (self._first_only and each is self._layers[-1]):
                states = self._feed_forward(each, states, attended)
        return states, attended

    def _finish(self, rows: Tensor) -> Tensor:
        """`rows` are mean states, or first tokens' states beside what they attended to."""
        if self._first_only:
            rows, attended = (half.contiguous() for half in rows.chunk(2, dim=1))
            rows = self._feed_forward(self._layers[-1], rows, attended)
        for dense, tanh in self._head:
            rows = dense(rows).tanh() if tanh else dense(rows)
        return rows

    def _feed_forward(self, each: Layer, states: Tensor, attended: Tensor) -> Tensor:
        states = self._add(states, each.attention_output(attended), each.attention_norm)
        expanded = torch.ops.aten.gelu_(each.expand(states))
        return self._add(states, each.contract(expanded), each.output_norm)


def read_weights(checkpoint: Checkpoint, device: str = "cpu") -> dict[str, Tensor]:
    return {
        name.removeprefix("bert.")
        .removeprefix("roberta.")
        .replace("Norm.gamma", "Norm.weight")
        .replace("Norm.beta", "Norm.bias"): tensor.to(device)
        for name, tensor in load_file(checkpoint.folder / "model.safetensors").items()
    }


def layer(weights: dict[str, Tensor], number: int, make: MakeDense) -> Layer:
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
    return weights[f"{name}.weight"].float(), weights[f"{name}.bias"].float()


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
