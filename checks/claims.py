"""Where a card, or a manifest, disagrees with the shards."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..cards.merge import config_entries
from ..core.dataset.manifest import CARD, MANIFEST, parse_manifest
from ..core.sources.lines import read_text
from .findings import Finding
from .opening import Opened
from .pairs import Pairs


def false_claims(dataset: Opened, config: str, splits: Mapping[str, Pairs]) -> Iterator[Finding]:
    messages = [
        f"The card lists {path}, which is missing." for path in dataset.missing.get(config, ())
    ]
    for info in config_entries(dataset.card.get("dataset_info")):
        if str(info["config_name"]) == config:
            stated = {str(s.get("name")): s.get("num_examples") for s in _dicts(info.get("splits"))}
            messages += _sizes("The card's YAML", stated, splits)
            for pairs in splits.values():
                messages += _features(_dicts(info.get("features")), pairs)
    if dataset.folder:
        messages += _table(dataset.folder / CARD, config, splits)
        messages += _manifest(dataset.folder, config, splits)
    for message in dict.fromkeys(messages):
        yield Finding("card-mismatch", "fault", None, 1, message)


def _dicts(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _sizes(source: str, stated: Mapping[str, Any], splits: Mapping[str, Pairs]) -> Iterator[str]:
    for name in dict.fromkeys([*stated, *splits]) if stated else ():
        rows = splits[name].size if name in splits else 0
        if stated.get(name, 0) not in (rows, None):
            yield f"{source} gives {name} {stated.get(name, 0)} rows, and the shards hold {rows}."


def _features(features: list[dict[str, Any]], pairs: Pairs) -> Iterator[str]:
    declared = {str(feature.get("name")): feature.get("dtype") for feature in features}
    for name in dict.fromkeys([*declared, *pairs.types]) if declared else ():
        dtype, stored = declared.get(name), pairs.types.get(name)
        if name not in pairs.types:
            yield f"The card declares a column {name!r}, which {pairs.name} lacks."
        elif name not in declared:
            yield f"The card does not declare the column {name!r}."
        elif isinstance(dtype, str) and stored and _family(dtype) != _family(_plain(stored)):
            yield f"The card declares {name!r} as {dtype}, and the shards hold {stored}."
        elif isinstance(dtype, dict) and name == pairs.layout.label:
            named = len((dtype.get("class_label") or {}).get("names") or ())
            numbers = [int(label) for label in pairs.classes if label.isdecimal()]
            if named and max(numbers, default=0) >= max(named, 2):
                yield f"The card names {named} classes, and {name!r} goes up to {max(numbers)}."


def _plain(stored: pa.DataType) -> str:
    return str(stored.value_type if pa.types.is_dictionary(stored) else stored)


def _family(dtype: str) -> str | None:
    """Types of one family convert on loading, with no harm."""
    families = {"text": "(large_)?string", "whole": "u?int", "real": "(half)?float|double"}
    return next((name for name, start in families.items() if re.match(start, dtype)), None)


def _table(card: Path, config: str, splits: Mapping[str, Pairs]) -> Iterator[str]:
    """The sizes that a reader sees, in a table of config, split and rows."""
    text = read_text(card) if card.is_file() else ""
    if table := re.search(r"(?im)^\| Config \| Split \| Rows \|.*\n((\|.*\n)+)", text):
        rows = re.findall(rf"(?m)^\| {re.escape(config)} \| (\S+) \| ([\d,]*\d) \|", table[1])
        stated = {split: int(count.replace(",", "")) for split, count in rows}
        yield from _sizes("The card's table", stated, splits)


def _manifest(folder: Path, config: str, splits: Mapping[str, Pairs]) -> Iterator[str]:
    if not (folder / MANIFEST).is_file():
        return
    manifest = parse_manifest((folder / MANIFEST).read_bytes(), MANIFEST)
    records = [split for own in manifest.configs if own.name == config for split in own.splits]
    yield from _sizes(MANIFEST, {split.name: split.rows for split in records}, splits)
    for shard in (shard for split in records for shard in split.shards):
        if (path := folder / shard.path).is_file():
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != shard.sha256:
                    yield f"{shard.path} does not match its checksum in {MANIFEST}."
