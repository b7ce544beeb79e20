"""Any model that sentence-transformers loads, on any device, in batches of a token budget."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

from ..arrays import Floats
from ..errors import PairsmithError
from .checkpoint import Checkpoint
from .device import Budget, changing_shapes, needing_room
from .hardware import Hardware

_CHARACTERS_A_TOKEN = 4


class GeneralNetwork:
    """Maps texts to vectors or, with `pairs`, pairs of texts to logits."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        hardware: Hardware,
        max_length: int | None,
        *,
        pairs: bool,
        role: str | None = None,
        prompt: str = "",
    ) -> None:
        kind = CrossEncoder if pairs else SentenceTransformer
        try:
            self._model: Any = kind(str(checkpoint.folder), device="cpu")
        except (OSError, ValueError) as error:
            raise PairsmithError(f"The model {checkpoint.name} did not load: {error}") from error
        with needing_room():
            self._model.to(hardware.device, hardware.dtype)
        if max_length:
            self._model.max_seq_length = max_length
        self._pairs, self._role, self._prompt = pairs, role, prompt
        self._budget = Budget(2048 if hardware.on_cpu else 65536)

    def __call__(self, inputs: Sequence[Any]) -> Floats:
        characters = np.array([len("".join(item)) for item in inputs])
        tokens = (characters // _CHARACTERS_A_TOKEN + 2).clip(max=self._model.max_seq_length)
        order = np.argsort(-characters, kind="stable")

        def run(batch: slice) -> Floats:
            return self._run([inputs[at] for at in order[batch]])

        with changing_shapes():
            outputs = list(self._budget.run(tokens[order], run))
        results: Floats = np.concatenate(outputs)[np.argsort(order)]
        return results

    def _run(self, batch: list[Any]) -> Floats:
        options = {"batch_size": len(batch), "convert_to_tensor": True, "show_progress_bar": False}
        if self._pairs:
            output = self._model.predict(batch, activation_fn=torch.nn.Identity(), **options)
        else:
            encode = getattr(self._model, f"encode_{self._role}" if self._role else "encode")
            output = encode(batch, prompt=self._prompt, **options)
        rows: Floats = output.float().cpu().numpy().reshape(len(batch), -1)
        return rows
