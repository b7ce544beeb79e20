"""Pairs of texts to scores, with any cross-encoder."""

from functools import partial

import numpy as np

from ..arrays import Floats, Texts, strings, take
from ..cache import digests
from ..errors import PairsmithError
from ..ledger import ModelRecord
from ..runtime import Runtime
from .checkpoint import Checkpoint, find_checkpoint
from .hardware import Hardware, choose_hardware
from .layout import scorer_layout
from .runner import LazyNetwork, Network, Runner, load_bert


class Scorer:
    """Weights load only when a pair is not in the cache."""

    def __init__(self, name: str, runtime: Runtime, max_length: int | None = None) -> None:
        self.checkpoint = checkpoint = find_checkpoint(name)
        if not is_cross_encoder(checkpoint):
            raise PairsmithError(
                f"{checkpoint.name} is not a cross-encoder: it has no head that scores a pair. "
                "Use one such as cross-encoder/ms-marco-MiniLM-L6-v2."
            )
        config = checkpoint.config("config.json")
        names = config.get("id2label") or {"0": "score"}
        self.labels: list[str] = [names[key].lower() for key in sorted(names, key=int)]
        activation = (
            checkpoint.config("config_sentence_transformers.json").get("activation_fn")
            or config.get("sentence_transformers", {}).get("activation_fn")
            or config.get("sbert_ce_default_activation_function", "Sigmoid")
        )
        self._squashed = activation.endswith("Sigmoid")
        hardware = choose_hardware(runtime.machine)
        identity = {"logits of": checkpoint.revision, "max length": max_length, **hardware.identity}
        self._runner = Runner(
            runtime,
            runtime.cache.shelf(f"scores of {checkpoint.name}", identity),
            LazyNetwork(partial(_load, checkpoint, hardware, max_length)),
            hardware.shared if scorer_layout(checkpoint, max_length) else hardware.whole,
            24_000 if hardware.on_cpu else 500_000,
        )
        runtime.ledger.used(
            ModelRecord(checkpoint.name, "cross-encoder", checkpoint.revision, hardware.precision)
        )

    def score(self, firsts: Texts, seconds: Texts) -> Floats:
        """One score a pair, on the model's own scale, as `CrossEncoder.predict` gives it."""
        if len(self.labels) != 1:
            raise PairsmithError(
                f"{self.checkpoint.name} gives {len(self.labels)} classes, not one score. "
                "Use a similarity or reranking model."
            )
        logits = self.logits(firsts, seconds)[:, 0]
        scores: Floats = np.exp(-np.logaddexp(0, -logits)) if self._squashed else logits
        return scores

    def classify(self, firsts: Texts, seconds: Texts) -> Floats:
        """For each pair, the probability of each of `labels`."""
        logits = self.logits(firsts, seconds)
        shares: Floats = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        return shares

    def logits(self, firsts: Texts, seconds: Texts) -> Floats:
        def pairs() -> zip[tuple[str, str]]:
            return zip(strings(firsts), strings(seconds), strict=True)

        logits = self._runner.run(
            "Scoring",
            digests(f"{len(first)}:{first}{second}" for first, second in pairs()),
            np.fromiter((len(first) + len(second) for first, second in pairs()), np.int64),
            lambda at: list(zip(take(firsts, at), take(seconds, at), strict=True)),
            lambda rows: rows,
        )
        return logits.reshape(len(firsts), len(self.labels))


def is_cross_encoder(checkpoint: Checkpoint) -> bool:
    declared = checkpoint.config("config_sentence_transformers.json").get("model_type")
    architecture = (checkpoint.config("config.json").get("architectures") or [""])[0]
    if declared or checkpoint.config("modules.json"):
        return bool(declared == "CrossEncoder")
    return bool(architecture.endswith("ForSequenceClassification"))


def _load(checkpoint: Checkpoint, hardware: Hardware, max_length: int | None) -> Network:
    checkpoint = checkpoint.here()
    if layout := scorer_layout(checkpoint, max_length):
        return load_bert(checkpoint, layout, hardware)
    from .general import GeneralNetwork

    return GeneralNetwork(checkpoint, hardware, max_length, pairs=True)
