"""Texts to unit vectors, with any sentence-transformers model."""

from functools import partial
from typing import Literal

import numpy as np

from ..arrays import Floats, Texts, strings, take
from ..cache import digests
from ..ledger import ModelRecord
from ..runtime import Runtime
from .checkpoint import Checkpoint, find_checkpoint
from .hardware import Hardware, choose_hardware
from .layout import encoder_layout, static_folder
from .runner import LazyNetwork, Network, Runner, load_bert

type Role = Literal["query", "document"]

_PROMPT_NAMES = {"query": ["query"], "document": ["document", "passage", "corpus"], None: []}
_LEAST_INT8_WIDTH = 512
"""In a narrower network, rounding the activations costs what the products save."""


class Encoder:
    """Weights load only when a text is not in the cache."""

    def __init__(self, name: str, runtime: Runtime, max_length: int | None = None) -> None:
        self.checkpoint = find_checkpoint(name)
        self._runtime, self._max_length = runtime, max_length
        self._static = static_folder(self.checkpoint) is not None
        bert = bool(encoder_layout(self.checkpoint, max_length))
        wide = bert and self.checkpoint.config("config.json")["hidden_size"] >= _LEAST_INT8_WIDTH
        hardware = choose_hardware(runtime.machine, int8=wide)
        self._hardware = Hardware("cpu", "fp32") if self._static else hardware
        self._fast = self._static or bert
        self._networks: dict[tuple[Role | None, str], LazyNetwork] = {}
        runtime.ledger.used(
            ModelRecord(
                self.checkpoint.name, "encoder", self.checkpoint.revision, self._hardware.arithmetic
            )
        )

    def prompt(self, role: Role | None) -> str:
        """The prefix that the model's own configuration gives this role."""
        config = self.checkpoint.config("config_sentence_transformers.json")
        prompts = config.get("prompts") or {}
        names = [*_PROMPT_NAMES[role], config.get("default_prompt_name")]
        return next((prompts[name] for name in names if prompts.get(name)), "")

    def encode(self, texts: Texts, role: Role | None = None, prompt: str | None = None) -> Floats:
        """One unit vector a text, memory-mapped if many. `prompt` overrides the model's own."""
        prompt = self.prompt(role) if prompt is None else prompt
        # The fast runners know nothing of roles: to them a prompt is part of the text.
        prefix, route = (prompt, (None, "")) if self._fast else ("", (role, prompt))
        return self._runner(*route).run(
            "Encoding",
            digests(prefix + text for text in strings(texts)),
            np.fromiter(map(len, strings(texts)), np.int64, len(texts)),
            lambda positions: [prefix + text for text in take(texts, positions)],
            unit_rows,
        )

    def _runner(self, role: Role | None, prompt: str) -> Runner:
        checkpoint, hardware = self.checkpoint, self._hardware
        load = partial(_load, checkpoint, hardware, self._max_length, role, prompt)
        network = self._networks.setdefault((role, prompt), LazyNetwork(load))
        identity = {
            "vectors of": checkpoint.revision,
            **hardware.identity,
            "max length": self._max_length,
            "route": [role, prompt],
        }
        shelf = self._runtime.cache.shelf(f"vectors of {checkpoint.name}", identity)
        work = hardware.shared if self._fast else hardware.whole
        size = 1_000_000 if self._static or not hardware.on_cpu else 40_000
        return Runner(self._runtime, shelf, network, work, size)


def unit_rows(vectors: Floats) -> Floats:
    """Each row scaled to length 1. A row of zeros stays so."""
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    return scaled


def _load(
    checkpoint: Checkpoint, hardware: Hardware, length: int | None, role: Role | None, prompt: str
) -> Network:
    checkpoint = checkpoint.here()
    if folder := static_folder(checkpoint):
        from .static import StaticNetwork

        return StaticNetwork(folder, length)
    if layout := encoder_layout(checkpoint, length):
        return load_bert(checkpoint, layout, hardware)
    from .general import GeneralNetwork

    return GeneralNetwork(checkpoint, hardware, length, pairs=False, role=role, prompt=prompt)
