"""BERT and RoBERTa on an accelerator, in large batches of texts of like length."""

import itertools
import threading
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..arrays import Floats, Ints, ranges
from .bert import Bert, Dense, Norm, read_weights
from .checkpoint import Checkpoint
from .device import Budget, changing_shapes, needing_room
from .hardware import Hardware
from .layout import BertLayout

_TOKENS = 65536


class PaddedNetwork(Bert):
    """Several threads may call it: one computes while the others tokenise."""

    def __init__(self, checkpoint: Checkpoint, layout: BertLayout, hardware: Hardware) -> None:
        fast, exact = (partial(_dense, dtype=dtype) for dtype in (hardware.dtype, torch.float32))
        with needing_room():
            weights = read_weights(checkpoint, hardware.device)
            super().__init__(checkpoint, layout, weights, fast, exact)
        self._device, self._budget, self._turn = hardware.device, Budget(_TOKENS), threading.Lock()

    def __call__(self, inputs: Sequence[str] | Sequence[tuple[str, str]]) -> Floats:
        encodings = self._tokenizer.encode_batch_fast(inputs)
        lengths = np.fromiter(map(len, encodings), np.int64, len(encodings))
        order = np.argsort(-lengths, kind="stable")
        starts, lengths = (lengths.cumsum() - lengths)[order], lengths[order]
        tokens = np.zeros((2, lengths.sum()), np.int32)
        tokens[0] = np.fromiter(itertools.chain(*(each.ids for each in encodings)), np.int32)
        if self._segmented and not isinstance(inputs[0], str):
            kinds = itertools.chain(*(each.type_ids for each in encodings))
            tokens[1] = np.fromiter(kinds, np.int32)

        def run(batch: slice) -> Tensor:
            return self._run(tokens[:, ranges(starts[batch], lengths[batch])], lengths[batch])

        with self._turn, changing_shapes():
            outputs = [rows.cpu() for rows in list(self._budget.run(lengths, run))]
        results: Floats = torch.cat(outputs).numpy()[np.argsort(order)]
        return results

    def _run(self, tokens: np.typing.NDArray[np.int32], lengths: Ints) -> Tensor:
        """`tokens` are the words and segments of texts end to end, the longest first."""
        sizes = torch.from_numpy(lengths).to(self._device)[:, None]
        places = torch.arange(int(lengths[0]), device=self._device)
        real = places < sizes
        at = (sizes.cumsum(0) - sizes + places * real).flatten()
        words, segments = torch.from_numpy(tokens).to(self._device)[:, at]
        ids = torch.stack([words, places.repeat(len(lengths)), segments])

        def attend(projected: Tensor) -> Tensor:
            query, key, value = projected.view(*real.shape, 3, self._heads, -1).unbind(2)
            mixed = functional.scaled_dot_product_attention(
                query.transpose(1, 2),
                key.transpose(1, 2),
                value.transpose(1, 2),
                None if lengths[0] == lengths[-1] else real[:, None, None],
            )
            return mixed.transpose(1, 2).reshape(len(projected), -1)

        states, attended = (each.unflatten(0, real.shape) for each in self._encode(ids, attend))
        if self._first_only:
            return self._finish(torch.cat([states[:, 0], attended[:, 0].float()], dim=1))
        return self._finish((states * real[..., None]).sum(dim=1) / sizes)

    def _add(self, states: Tensor, update: Tensor, norm: Norm) -> Tensor:
        return functional.layer_norm(states.add_(update), states.shape[1:], *norm, self._epsilon)


def _dense(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Dense:
    weight, bias = weight.to(dtype), None if bias is None else bias.to(dtype)
    return lambda inputs: functional.linear(inputs.to(dtype), weight, bias)
