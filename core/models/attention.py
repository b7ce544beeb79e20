"""Attention for replies packed end to end, each after a prompt that is stored once.

It plugs into a transformers model, which then needs no padding and no cache of its own.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AttentionInterface

IMPLEMENTATION = "pairsmith"

# The only form of attention that also returns its normaliser, by which two parts are joined.
_flash = torch._scaled_dot_product_flash_attention_for_cpu
_BLOCK = 16


@dataclass(frozen=True)
class Segment:
    """New tokens of one sequence: its whole prompt, or the token it has just chosen."""

    tokens: Sequence[int]
    shared: Tensor | None
    """Keys and values of the prompt before it, shaped like the pool."""
    start: int
    """Where its own keys begin in the pool."""
    past: int
    """How many of them are there."""


class Step:
    """One pass of the model. `pool` is (layers, keys and values, 1, heads, tokens, width)."""

    def __init__(self, pool: Tensor, segments: Sequence[Segment]) -> None:
        """Segments with the same shared prompt come together."""
        self._pool, self._segments = pool, segments
        self._sizes = [len(segment.tokens) for segment in segments]
        tokens: list[int] = []
        positions, places = [], []
        for segment in segments:
            own = range(segment.past, segment.past + len(segment.tokens))
            offset = 0 if segment.shared is None else segment.shared.shape[-2]
            tokens += segment.tokens
            positions += [offset + at for at in own]
            places += [segment.start + at for at in own]
        self.tokens, self.positions = torch.tensor([[tokens], [positions]], device=pool.device)
        self.lasts = torch.tensor(self._sizes, device=pool.device).cumsum(0) - 1
        self._places = torch.tensor(places, device=pool.device)
        self._groups = []
        for _, group in itertools.groupby(segments, lambda segment: id(segment.shared)):
            members = list(group)
            self._groups.append((members[0].shared, sum(len(each.tokens) for each in members)))

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """From (1, heads, tokens, width) to (tokens, key heads, queries to a key, width)."""
        for stored, new in zip(self._pool[layer], (key, value), strict=True):
            stored.index_copy_(2, self._places, new.to(stored.dtype))
        query = query[0].transpose(0, 1).unflatten(1, (key.shape[1], -1))
        return self._mix(layer, query.to(self._pool.dtype).contiguous(), scale)

    def _mix(self, layer: int, query: Tensor, scale: float) -> Tensor:
        raise NotImplementedError


class SeparateStep(Step):
    """For a CPU. No sum's shape depends on other sequences, so neither does its result."""

    def __init__(self, pool: Tensor, segments: Sequence[Segment]) -> None:
        super().__init__(pool, segments)
        flat = pool.flatten(0, 1)
        self._own = [
            flat.narrow(-2, each.start, each.past + len(each.tokens)).unbind() for each in segments
        ]

    def _mix(self, layer: int, query: Tensor, scale: float) -> Tensor:
        mixed, weights = [], []
        for rows, size, own in zip(query.split(self._sizes), self._sizes, self._own, strict=True):
            key, value = own[2 * layer], own[2 * layer + 1]
            if size == 1:
                output, weight = _flash(rows, key, value, scale=scale)
            else:
                key, value = (each.expand(rows.shape[2], -1, -1, -1) for each in (key, value))
                output, weight = _flash(
                    rows.transpose(0, 2), key, value, is_causal=True, scale=scale
                )
                output, weight = output.transpose(0, 2), weight.transpose(0, 2)
            mixed.append(output)
            weights.append(weight)
        outputs, normalisers, start = torch.cat(mixed), torch.cat(weights), 0
        for shared, size in self._groups:
            rows = slice(start, start := start + size)
            if shared is not None:
                output, weight = _attend_in_blocks(query[rows], shared[layer], scale)
                gap = (weight - normalisers[rows])[..., None].expand_as(output).contiguous()
                outputs[rows] += (output - outputs[rows]) * gap.sigmoid_()
        return outputs


def _attend_in_blocks(query: Tensor, stored: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    tokens, heads, group, width = query.shape
    rows = query.transpose(0, 1).reshape(heads, -1, width)
    blocks = functional.pad(rows, (0, 0, 0, -rows.shape[1] % _BLOCK)).unflatten(1, (-1, _BLOCK))
    key, value = stored.transpose(1, 2).expand(-1, -1, blocks.shape[1], -1, -1)
    output, weight = (
        part.flatten(1, 2)[:, : tokens * group].unflatten(1, (tokens, group)).transpose(0, 1)
        for part in _flash(blocks, key, value, scale=scale)
    )
    return output, weight


class MaskedStep(Step):
    """For an accelerator, where one large masked product beats many small ones."""

    def __init__(self, pool: Tensor, segments: Sequence[Segment]) -> None:
        super().__init__(pool, segments)
        self._stores = [pool, *(shared for shared, _ in self._groups if shared is not None)]
        starts = torch.tensor([each.start for each in segments for _ in each.tokens])
        columns = torch.arange(pool.shape[-2], device=pool.device)
        own = (columns >= starts.to(pool.device)[:, None]) & (columns <= self._places[:, None])
        blocks = [
            own.new_ones(size, 0 if shared is None else shared.shape[-2])
            for shared, size in self._groups
        ]
        self._mask = torch.cat([own, torch.block_diag(*blocks)], dim=1)

    def _mix(self, layer: int, query: Tensor, scale: float) -> Tensor:
        key, value = torch.cat([store[layer] for store in self._stores], dim=-2)
        key, value = (each.expand(query.shape[2], -1, -1, -1) for each in (key, value))
        return functional.scaled_dot_product_attention(
            query.transpose(0, 2), key, value, self._mask, scale=scale
        ).transpose(0, 2)


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, **options: Any
) -> tuple[Tensor, None]:
    output = options["step"].attend(module.layer_idx, query, key, value, options["scaling"])
    return output.flatten(1, 2)[None].to(query.dtype), None


AttentionInterface.register(IMPLEMENTATION, _attention)
