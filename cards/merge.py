"""Replacing the generated parts of a card, and nothing that a person wrote.

The generated text lies between two comments. The first lists a hash of each YAML value that was
generated, which tells a value that someone changed from one that is only out of date, and
likewise a hash of each paragraph.
"""

import itertools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml
from markdown_it import MarkdownIt
from xxhash import xxh32_hexdigest

from ..core.errors import PairsmithError

_FRONT = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_GENERATED = re.compile(
    r"^<!-- pairsmith:begin([^\n]*)-->$\n?(.*)^<!-- pairsmith:end -->$", re.DOTALL | re.MULTILINE
)
_NOTICE = "Text up to pairsmith:end is generated and will be replaced. Write above or below it."
_MOST_REPEATS = 200_000
LOADED = ("configs", "dataset_info")
"""`load_dataset` fails unless these keys describe the shards, so they are always generated."""


@dataclass(frozen=True)
class Card:
    """A card taken apart."""

    blocks: dict[str, str]
    """Each top-level YAML key's text, comments included."""
    values: dict[str, Any]
    before: str
    marker: str
    """The inside of the first comment; empty for a card that pairsmith did not generate."""
    generated: str
    after: str

    @property
    def hashes(self) -> dict[str, str]:
        return dict(re.findall(r"(\w+)=([0-9a-f]{8})", self.marker))

    def hash(self, key: str) -> str | None:
        """The hash of a YAML key's present value, to compare with `hashes`."""
        return _hash(self.values[key]) if key in self.values else None

    def insertions(self) -> list[str]:
        """The paragraphs that a person added to the generated text, or changed there."""
        if not (listed := re.search(r"paragraphs:(\w*)", self.marker)):
            return []
        known = set(re.findall(".{6}", listed[1]))
        return [text for text in paragraphs(self.generated) if _hash(text)[:6] not in known]

    def text(self) -> str:
        generated = f"<!-- pairsmith:begin{self.marker}-->\n\n{self.generated}\n\n"
        parts = filter(None, (self.before, generated + "<!-- pairsmith:end -->", self.after))
        return f"---\n{''.join(self.blocks.values())}---\n\n" + "\n\n".join(parts) + "\n"


def parse_card(text: str) -> Card:
    text = text.replace("\r\n", "\n")
    front = _FRONT.match(text)
    blocks, values = _parse_yaml(front[1]) if front else ({}, {})
    body = text[front.end() :] if front else text
    if not (generated := _GENERATED.search(body)):
        return Card(blocks, values, body.strip("\n"), "", "", "")
    before, after = body[: generated.start()].strip("\n"), body[generated.end() :].strip("\n")
    return Card(blocks, values, before, generated[1], generated[2].strip(), after)


def merge_card(metadata: Mapping[str, Any], body: str, existing: str | None) -> str:
    """A card of this YAML and text, with all that a person wrote in `existing`."""
    old = parse_card(existing or "")
    blocks = dict(old.blocks)
    for key in dict.fromkeys([*metadata, *old.hashes]):
        if key in LOADED or old.hashes.get(key) == old.hash(key):
            blocks[key] = yaml_block(key, metadata, blocks.get(key, ""))
    hashes = " ".join(f"{k}={_hash(v)}" for k, v in metadata.items() if k not in LOADED)
    known = "".join(dict.fromkeys(_hash(text)[:6] for text in paragraphs(body)))
    marker = f" {_NOTICE} {hashes} paragraphs:{known} "
    return Card(blocks, {}, old.before, marker, body.strip(), old.after).text()


def yaml_block(key: str, values: Mapping[str, Any], replaced: str) -> str:
    """The YAML of one of `values`, if it is there, and the comments of the block it replaces."""
    comments = "".join(re.findall(r"(?m)^#.*\n", replaced))
    if key not in values:
        return comments
    value = {key: values[key]}
    return (
        yaml.dump(value, None, _Unaliased, sort_keys=False, allow_unicode=True, width=1e9)
        + comments
    )


def config_entries(value: Any) -> list[dict[str, Any]]:
    """The entries under a `LOADED` key. A lone default config may have no list and no name."""
    listed = value if isinstance(value, list) else [value]
    return [{"config_name": "default", **entry} for entry in listed if isinstance(entry, dict)]


def paragraphs(text: str) -> list[str]:
    """Markdown cut before each heading, paragraph, table, code block and list item."""
    tokens = MarkdownIt().disable("inline").parse(text)
    starts = {
        token.map[0]
        for token in tokens
        if token.map and token.level == (1 if token.type == "list_item_open" else 0)
    }
    lines = text.split("\n")
    spans = itertools.pairwise(sorted({0, *starts, len(lines)}))
    found = ("\n".join(lines[start:stop]).rstrip().lstrip("\n") for start, stop in spans)
    return list(filter(None, found))


def _parse_yaml(front: str) -> tuple[dict[str, str], dict[str, Any]]:
    sizes: dict[int, int] = {}
    try:
        node = yaml.compose(front, yaml.SafeLoader)
        if (size := _expanded_size(node, sizes)) > len(sizes) + _MOST_REPEATS:
            raise ValueError("its aliases (*name) expand hugely.")
        values = yaml.safe_load(front)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise PairsmithError(f"The YAML at the top of README.md is not valid: {error}") from None
    if node is None:
        return {"": front}, {}
    if not isinstance(node, yaml.MappingNode) or node.flow_style:
        raise PairsmithError("The YAML at the top of README.md must be `key: value` lines.")
    starts = [0, *(key.start_mark.index for key, _ in node.value), len(front)]
    keys = ["", *(key.value for key, _ in node.value)]
    blocks = {key: front[starts[n] : starts[n + 1]] for n, key in enumerate(keys)}
    if size > len(sizes):  # an alias may point into a block that is about to be replaced
        blocks = {key: yaml_block(key, values, block) for key, block in blocks.items()}
    return blocks, values


def _expanded_size(node: yaml.Node | None, sizes: dict[int, int]) -> int:
    """Nodes, counting each use of an alias. `sizes` ends with an entry for each distinct one."""
    if id(node) not in sizes:
        inner = node.value if isinstance(node, yaml.CollectionNode) else []
        children = itertools.chain(*inner) if isinstance(node, yaml.MappingNode) else inner
        sizes[id(node)] = 1 + sum(_expanded_size(child, sizes) for child in children)
    return sizes[id(node)]


class _Unaliased(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _hash(value: object) -> str:
    return xxh32_hexdigest(json.dumps(value, default=str, skipkeys=True).encode())
