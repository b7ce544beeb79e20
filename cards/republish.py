"""The card to publish over one that is on the Hub already: a three-way merge.

The base is the local card as it was last published. Without one, nothing counts as deleted.
"""

import dataclasses
import itertools
import re
from collections.abc import Collection
from typing import Any, Literal

from .merge import LOADED, Card, config_entries, paragraphs, parse_card, yaml_block

_LIST_ITEM = re.compile(r"([-*+]|\d+[.)]) ")


def republished(
    local: str, remote: str, base: str, published: Collection[str]
) -> tuple[str, list[str]]:
    """The merged card, and notes for the user. `published` names pairsmith's configs there."""
    ours, theirs = parse_card(local), parse_card(remote)
    old = parse_card(base if theirs.marker else "")
    values, notes = _values(ours, theirs, old, published)
    blocks = {
        key: _block(key, values, ours, theirs, old)
        for key in dict.fromkeys([*theirs.blocks, *ours.blocks])
    }
    merged = dataclasses.replace(ours, blocks=blocks, values=values)
    before, after = (_prose(part, ours, theirs, old) for part in ("before", "after"))
    if ours.marker == theirs.marker and ours.insertions() == old.insertions():
        merged = dataclasses.replace(merged, generated=theirs.generated)
    else:
        local_text = {*ours.insertions(), *old.insertions(), *paragraphs(after)}
        if moved := [text for text in theirs.insertions() if text not in local_text]:
            after = _joined([*moved, *paragraphs(after)])
            notes.append("Text written on the Hub inside the generated part was moved below it.")
    merged = dataclasses.replace(merged, before=before, after=after)
    return remote if merged.text() == theirs.text() else merged.text(), notes


def _values(
    ours: Card, theirs: Card, old: Card, published: Collection[str]
) -> tuple[dict[str, Any], list[str]]:
    values: dict[str, Any] = {}
    notes = []
    for key in dict.fromkeys([*theirs.values, *ours.values]):
        local, remote = ours.values.get(key), theirs.values.get(key)
        origin = old.hash(key) or theirs.hashes.get(key)
        if key in LOADED:
            values[key] = _configs(local, remote, published)
        elif theirs.hash(key) in (origin, theirs.hashes.get(key, origin)):
            values |= {key: local} if key in ours.values else {}
        elif ours.hash(key) != origin and isinstance(local, list) and isinstance(remote, list):
            values[key] = remote + [item for item in local if item not in remote]
        elif key in theirs.values:
            values[key] = remote
            if key in ours.values and local != remote:
                notes.append(f"The card keeps the Hub's {key}, which differs from the folder's.")
    names = {entry["config_name"] for entry in config_entries(ours.values.get("configs"))}
    for entry in config_entries(theirs.values.get("configs")):
        if (name := entry["config_name"]) in names and name not in published:
            notes.append(f"The config {name} now means this folder's rows. Its old files stay.")
    return values, notes


def _configs(local: Any, remote: Any, published: Collection[str]) -> list[dict[str, Any]]:
    """The folder's entries, then those of configs that someone else put in the repo."""
    ours = config_entries(local)
    replaced = [*published, *(entry["config_name"] for entry in ours)]
    others = [entry for entry in config_entries(remote) if entry["config_name"] not in replaced]
    # `load_dataset` refuses two defaults, and readers may rely on the one that is there.
    if any(entry.get("default") or entry["config_name"] == "default" for entry in others):
        ours = [{k: v for k, v in entry.items() if k != "default"} for entry in ours]
    return ours + others


def _block(key: str, values: dict[str, Any], ours: Card, theirs: Card, old: Card) -> str:
    """A key's YAML as one side wrote it, if that has the merged value."""
    written = theirs.blocks.get(key, "")
    edited_here = written == old.blocks.get(key, "")
    for card in (ours, theirs) if edited_here else (theirs, ours):
        if key in card.blocks and card.values.get(key) == values.get(key):
            comments = re.findall(r"(?m)^#.*\n", "" if edited_here else written)
            return card.blocks[key] + "".join(c for c in comments if c not in card.blocks[key])
    return yaml_block(key, values, written)


def _prose(part: Literal["before", "after"], ours: Card, theirs: Card, old: Card) -> str:
    """The Hub's text, less what was deleted here and plus what was written here since the base."""
    local, remote = str(getattr(ours, part)), str(getattr(theirs, part))
    if _written(theirs) == _written(old):
        return local
    deleted = set(paragraphs(_written(old))) - set(paragraphs(_written(ours)))
    earlier, merged, position = set(paragraphs(_written(old))), paragraphs(remote), 0
    for text in paragraphs(local):
        if text in merged[position:]:
            position = merged.index(text, position) + 1
        elif text not in earlier and f"\n{text}\n" not in _written(theirs):
            merged.insert(position, text)
            position += 1
    merged = [text for text in merged if text not in deleted]
    return remote if merged == paragraphs(remote) else _joined(merged)


def _written(card: Card) -> str:
    return f"\n{card.before}\n\n{card.after}\n"


def _joined(texts: list[str]) -> str:
    parts = texts[:1]
    for previous, text in itertools.pairwise(texts):
        parts += ["\n" if _LIST_ITEM.match(previous) and _LIST_ITEM.match(text) else "\n\n", text]
    return "".join(parts)
