"""Reading a checkpoint's configuration, to tell whether a fast runner computes the same thing."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .checkpoint import Checkpoint

_FAMILIES = ("bert", "roberta", "xlm-roberta")
_DENSE_ACTIVATIONS = ("Tanh", "Identity")
_LONGEST = 512


@dataclass(frozen=True)
class BertLayout:
    """A BERT-like network that `bert.py` can run."""

    max_length: int
    pooling: Literal["first", "mean"]
    classifier: bool = False
    dense: tuple[tuple[str, bool], ...] = ()
    """Layers after pooling: the folder of each, and whether tanh follows it."""


def static_folder(checkpoint: Checkpoint) -> Path | None:
    """Where a static model keeps its table of token vectors, if this is one."""
    kinds, folders = _modules(checkpoint)
    if kinds in (["StaticEmbedding"], ["StaticEmbedding", "Normalize"]):
        folder = checkpoint.folder / folders[0]
        return folder if (folder / "model.safetensors").is_file() else None
    return None


def encoder_layout(checkpoint: Checkpoint, max_length: int | None) -> BertLayout | None:
    kinds, folders = _modules(checkpoint)
    if kinds[-1:] == ["Normalize"]:
        kinds.pop()
    if kinds[:2] != ["Transformer", "Pooling"] or set(kinds[2:]) - {"Dense"} or folders[0]:
        return None
    pooling = checkpoint.config(f"{folders[1]}/config.json")
    modes = pooling.get("pooling_mode") or [
        name.removeprefix("pooling_mode_").split("_token")[0]
        for name, chosen in pooling.items()
        if name.startswith("pooling_mode_") and chosen
    ]
    dense = []
    for folder in folders[2 : len(kinds)]:
        config = checkpoint.config(f"{folder}/config.json")
        activation = config.get("activation_function", "Tanh").rpartition(".")[2]
        stored = (checkpoint.folder / folder / "model.safetensors").is_file()
        if activation not in _DENSE_ACTIVATIONS or not stored or config.get("use_residual"):
            return None
        dense.append((folder, activation == "Tanh"))
    length = _length(checkpoint, max_length)
    if not length or not pooling.get("include_prompt", True):
        return None
    if modes in ("cls", ["cls"]):
        return BertLayout(length, "first", dense=tuple(dense))
    return BertLayout(length, "mean", dense=tuple(dense)) if modes in ("mean", ["mean"]) else None


def scorer_layout(checkpoint: Checkpoint, max_length: int | None) -> BertLayout | None:
    architecture = (checkpoint.config("config.json").get("architectures") or [""])[0]
    length = _length(checkpoint, max_length)
    prompted = checkpoint.config("config_sentence_transformers.json").get("default_prompt_name")
    plain = _modules(checkpoint)[0] in ([], ["Transformer"]) and not prompted
    if length and plain and architecture.endswith("ForSequenceClassification"):
        return BertLayout(length, "first", classifier=True)
    return None


def first_position(checkpoint: Checkpoint) -> int:
    """RoBERTa numbers positions from just past its padding token."""
    config = checkpoint.config("config.json")
    return 0 if config["model_type"] == "bert" else int(config.get("pad_token_id", 1)) + 1


def _modules(checkpoint: Checkpoint) -> tuple[list[str], list[str]]:
    modules = checkpoint.config("modules.json")
    return [m["type"].rpartition(".")[2] for m in modules], [m["path"] for m in modules]


def _length(checkpoint: Checkpoint, asked: int | None) -> int | None:
    """The length to truncate to, or None if the network is not a plain BERT."""
    config = checkpoint.config("config.json")
    wrapper = checkpoint.config("sentence_bert_config.json")
    tokenizer = checkpoint.config("tokenizer_config.json")
    plain = (
        config.get("model_type") in _FAMILIES
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not (config.get("is_decoder") or config.get("auto_map") or wrapper.get("do_lower_case"))
        and tokenizer.get("truncation_side", "right") == "right"
        and (checkpoint.folder / "model.safetensors").is_file()
        and (checkpoint.folder / "tokenizer.json").is_file()
    )
    if not plain:
        return None
    room = config["max_position_embeddings"] - first_position(checkpoint)
    length = min(
        room, asked or wrapper.get("max_seq_length") or tokenizer.get("model_max_length", room)
    )
    return int(length) if length <= _LONGEST else None
