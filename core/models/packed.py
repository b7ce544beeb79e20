"""BERT and RoBERTa on a CPU, with no padding between texts.

Texts are packed end to end into tiles of a fixed number of tokens. Every matrix product then
sums in one order, and attention sees each text alone, so a text's result is the same bits whatever
it is packed with. That is what lets a resumed build equal an uninterrupted one.
"""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from tokenizers import Encoding
from torch import Tensor
from torch.nn import functional

from ..arrays import Floats, Ints, ranges
from .bert import Bert, Norm, layer, read_weights
from .checkpoint import Checkpoint
from .fused import add_and_normalise, attend, round_to_bf16, shared
from .hardware import has_amx
from .int8 import LEAST_COSINE, PROBES, Int8Linear
from .kernels import Linear, single_threaded, steady_rows
from .layout import BertLayout

TILE = 512
_SHORT_TILES = (128, 256, 384)
_POOLED_ROWS = 16
_LEAST_FOR_AMX = 7000
"""A text's tokens times a head's depth, from which torch's attention in bf16 is the faster."""


def pack(lengths: Sequence[int], size: int) -> Iterator[list[int]]:
    """Positions of texts to run together: always the longest text that still fits."""
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        tile, room = [], size
        while fitting := bisect.bisect_right(waiting, room, key=lengths.__getitem__):
            tile.append(waiting.pop(fitting - 1))
            room -= lengths[tile[-1]]
        yield tile


class PackedNetwork(Bert):
    """Maps texts to pooled vectors, or pairs of texts to logits."""

    def __init__(
        self, checkpoint: Checkpoint, layout: BertLayout, dtype: torch.dtype, int8: bool = False
    ) -> None:
        """With `int8`, the layers run in 8 bits if that keeps the vectors of some probes."""
        config, weights = checkpoint.config("config.json"), read_weights(checkpoint)
        super().__init__(
            checkpoint,
            layout,
            weights,
            partial(_Floating, dtype=dtype, rows=TILE),
            partial(Linear, dtype=torch.float32, rows=_POOLED_ROWS),
        )
        width, inner = config["hidden_size"], config["intermediate_size"]
        self._shapes = (3 * width, width), (width, width), (inner, width), (width, inner)
        self._dtype = dtype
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
        rounded = [layer(weights, n, Int8Linear) for n in range(len(floating) - 1)]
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
        out = torch.zeros(ids.shape[1], self._shapes[0][1])
        states, attended = self._encode(torch.from_numpy(ids), partial(self._attend, lengths, out))
        if self._first_only:
            return torch.cat([states[firsts], attended[firsts]], dim=1)
        return torch.stack([text.mean(dim=0) for text in states[:used].split(lengths.tolist())])

    def _attend(self, lengths: Ints, out: Tensor, projected: Tensor) -> Tensor:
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
        return out

    def _add(self, states: Tensor, update: Tensor, norm: Norm) -> Tensor:
        scale, shift = norm[0].numpy(), norm[1].numpy()
        add_and_normalise(states.numpy(), shared(update), scale, shift, self._epsilon)
        return states


class _Floating(Linear):
    def __call__(self, inputs: Tensor) -> Tensor:
        if inputs.dtype != self._dtype:  # torch rounds several times more slowly
            exact, inputs = inputs, torch.empty_like(inputs, dtype=self._dtype)
            round_to_bf16(exact.numpy(), shared(inputs))
        return super().__call__(inputs)
