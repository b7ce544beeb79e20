"""Replacing the generated parts of a card, and nothing that a person wrote.

The generated text lies between two comments. The first lists a hash of each YAML value that was
generated, which tells a value that someone changed from one that is only out of date.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml
from xxhash import xxh32_hexdigest

from ..core.errors import PairsmithError

_FRONT = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_GENERATED = re.compile(
    r"^<!-- pairsmith:begin([^\n]*)-->$\n?(.*)^<!-- pairsmith:end -->$", re.DOTALL | re.MULTILINE
)
_NOTICE = "Text up to pairsmith:end is generated and will be replaced. Write above or below it."
# `load_dataset` fails unless these describe the shards, so they are always generated.
_LOADED = ("configs", "dataset_info")


@dataclass(frozen=True)
class Card:
    """A card taken apart."""

    blocks: dict[str, str]
    """Each top-level YAML key's text, comments included."""
    values: dict[str, Any]
    hashes: dict[str, str]
    before: str
    generated: str
    after: str


def parse_card(text: str) -> Card:
    text = text.replace("\r\n", "\n")
    front = _FRONT.match(text)
    blocks, values = _parse_yaml(front[1]) if front else ({}, {})
    body = text[front.end() :] if front else text
    if not (generated := _GENERATED.search(body)):
        return Card(blocks, values, {}, body, "", "")
    hashes = dict(re.findall(r"(\w+)=([0-9a-f]{8})", generated[1]))
    before, after = body[: generated.start()], body[generated.end() :]
    return Card(blocks, values, hashes, before, generated[2], after)


def merge_card(metadata: Mapping[str, Any], body: str, existing: str | None) -> str:
    """A card of this YAML and text, with all that a person wrote in `existing`."""
    old = parse_card(existing or "")
    blocks = dict(old.blocks)
    for key in dict.fromkeys([*metadata, *old.hashes]):
        untouched = old.hashes.get(key) == (_hash(old.values[key]) if key in old.values else None)
        if not untouched and key not in _LOADED:
            continue
        comments = "".join(re.findall(r"(?m)^#.*\n", blocks.get(key, "")))
        value = {key: metadata[key]} if key in metadata else None
        dumped = yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=1e9)
        blocks[key] = (dumped if value else "") + comments
    hashes = " ".join(f"{k}={_hash(v)}" for k, v in metadata.items() if k not in _LOADED)
    generated = (
        f"<!-- pairsmith:begin {_NOTICE} {hashes} -->\n\n{body.strip()}\n\n<!-- pairsmith:end -->"
    )
    parts = (old.before.strip("\n"), generated, old.after.strip("\n"))
    return f"---\n{''.join(blocks.values())}---\n\n" + "\n\n".join(filter(None, parts)) + "\n"


def _parse_yaml(front: str) -> tuple[dict[str, str], dict[str, Any]]:
    try:
        node, values = yaml.compose(front, yaml.SafeLoader), yaml.safe_load(front)
    except (yaml.YAMLError, RecursionError) as error:
        raise PairsmithError(f"The YAML at the top of README.md is not valid: {error}") from None
    if node is None:
        return {"": front}, {}
    if not isinstance(node, yaml.MappingNode) or node.flow_style:
        raise PairsmithError("The YAML at the top of README.md must be `key: value` lines.")
    starts = [0, *(key.start_mark.index for key, _ in node.value), len(front)]
    keys = ["", *(key.value for key, _ in node.value)]
    return {key: front[starts[n] : starts[n + 1]] for n, key in enumerate(keys)}, values


def _hash(value: object) -> str:
    return xxh32_hexdigest(json.dumps(value, default=str).encode())
