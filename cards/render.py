"""The card renderer. It needs the manifest and the shards, and no model or source."""

import json
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from jinja2 import Environment, StrictUndefined

from ..core.dataset.manifest import ConfigRecord, Manifest
from ..core.dataset.summary import drop_rows, size_rows
from ..core.terminal import clip
from . import markdown
from .merge import merge_card
from .metadata import metadata

_EXAMPLES = 3


def render_card(manifest: Manifest, locate: Callable[[str], Path], existing: str | None) -> str:
    """The card for `manifest`, keeping what a person wrote in `existing`."""
    shards = {c.name: locate(c.splits[0].shards[0].path) for c in manifest.configs}
    schemas = {name: pq.read_schema(shard) for name, shard in shards.items()}
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    for escape in (markdown.text, markdown.sentence, markdown.code, markdown.fenced):
        environment.filters[escape.__name__] = escape
    template = files(__package__).joinpath("templates/card.md.j2").read_text(encoding="utf-8")
    body = environment.from_string(template).render(
        manifest=manifest,
        about=manifest.about,
        table=markdown.table,
        quick_start=_quick_start(manifest.configs[0]),
        sizes=size_rows(manifest),
        drops=drop_rows(manifest.stages),
        columns={
            config.name: [
                (column.name, str(field.type), column.meaning)
                for column, field in zip(config.columns, schemas[config.name], strict=False)
            ]
            for config in manifest.configs
        },
        examples={c.name: _examples(c, shards[c.name]) for c in manifest.configs},
        overlaps=_overlaps(manifest),
        settings=[
            (key, json.dumps(value, ensure_ascii=False)) for key, value in manifest.recipe.items()
        ],
        sources=[(s.name, s.revision or s.checksum, s.license) for s in manifest.sources[:20]],
        models=[(m.name, m.role, m.revision, m.precision) for m in manifest.models],
    )
    return merge_card(metadata(manifest, schemas), body, existing)


def _quick_start(config: ConfigRecord) -> str:
    return (
        "from datasets import load_dataset\n\n"
        "# The first argument is this dataset's Hub id, or the path of its folder.\n"
        f'dataset = load_dataset("OWNER/NAME", {json.dumps(config.name)})\n'
        f"print(dataset[{json.dumps(config.splits[0].name)}][0])"
    )


def _examples(config: ConfigRecord, shard: Path) -> list[list[Any]]:
    """A few real rows from far apart, with each label where the first rows have it."""
    with pq.ParquetFile(shard) as file:
        rows = next(file.iter_batches(batch_size=60, row_groups=[0])).to_pylist()
    spread = rows[:: max(1, len(rows) // _EXAMPLES)][:_EXAMPLES]
    for label in (column.name for column in config.columns if column.role == "label"):
        shown = [row[label] for row in spread]
        spread += [row for row in rows if row[label] not in shown][:1]
    return [
        [v if isinstance(v, int | float | None) else clip(str(v), 200) for v in row.values()]
        for row in spread
    ]


def _overlaps(manifest: Manifest) -> list[tuple[Any, ...]]:
    """A row for each column that shares texts, and one for each config that shares none."""
    rows: list[tuple[Any, ...]] = []
    for config in manifest.configs:
        shared = [overlap for overlap in config.overlaps if overlap.shared]
        rows += [(config.name, o.column, o.split, o.other, o.texts, o.shared) for o in shared]
        if config.overlaps and not shared:
            texts = sum({(o.split, o.column): o.texts for o in config.overlaps}.values())
            rows.append((config.name, "all texts", "held-out splits", "any other", texts, 0))
    return rows
