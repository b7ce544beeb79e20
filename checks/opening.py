"""Finding the configs and splits of anyone's dataset, as `load_dataset` would."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ..cards.merge import config_entries, parse_card
from ..core.arrays import spans
from ..core.dataset.folder import DatasetFolder
from ..core.dataset.manifest import CARD, MANIFEST
from ..core.dataset.overlap import split_order
from ..core.errors import PairsmithError, unknown_name
from ..core.runtime import Runtime
from ..core.settings import Rows, Source
from ..core.sources.batch import Batch
from ..core.sources.beir import is_beir, read_beir
from ..core.sources.files import SourceFile, find_files, is_hub_id
from ..core.sources.hub import HubDataset
from ..core.sources.lines import read_text
from ..core.sources.tables import TABLE_SUFFIXES, is_table, read_table, source_name, split_in
from .layout import expected_names
from .settings import Columns

type Reader = Callable[[Sequence[str]], Iterator[Batch]]
"""Reads a split from its start, given column names that help to find a header."""
type Splits = dict[str, Reader]

_MOST_SPLITS = 20
_LANGUAGE_PAIR = re.compile(r"(?<![a-z])[a-z]{2}-[a-z]{2}(?![a-z])")


@dataclass(frozen=True)
class Opened:
    name: str
    configs: dict[str, Splits]
    """The default config comes first."""
    split: str | None = None
    """The split that a Hub id named."""
    folder: Path | None = None
    card: Mapping[str, Any] = field(default_factory=dict)
    missing: dict[str, list[str]] = field(default_factory=dict)
    """For each config, the files that the card lists and the folder lacks."""

    def complete(self) -> Opened:
        for patterns in filter(None, self.missing.values()):
            raise PairsmithError(f"The card of {self.name} lists {patterns[0]}, which is missing.")
        return self


def open_dataset(
    source: Source, runtime: Runtime, config: str | None = None, default_only: bool = False
) -> Opened:
    """Every config of a dataset, or only `config`, or only the default one."""
    name = source_name(source)
    if isinstance(source, Rows | Mapping):
        parts = source if isinstance(source, Mapping) else {"train": source}
        readers = {str(split): _reader([rows], runtime) for split, rows in parts.items()}
        return Opened(name, {"default": _by_split_column(readers)})
    if not is_hub_id(source):
        path = Path(source).expanduser()
        if (path / MANIFEST).is_file():
            DatasetFolder(path).manifest()  # finishes a build that was killed while moving in
        return _open_files(source, name, runtime, config, default_only)
    asked = HubDataset.parse(str(source))
    config, pinned = config or asked.config, asked.pinned(runtime.ledger)
    listed = _listed(_card(_download(pinned, [CARD, MANIFEST], runtime)))
    if {"corpus", "queries"} <= listed.keys() and not config:
        return Opened(name, {"default": _judged(source, runtime)}, asked.split)
    wanted = _chosen(listed, config, default_only) if listed else {}
    paths = (path for splits in wanted.values() for each in splits.values() for path in each)
    patterns = [path.replace("**/", "*") for path in paths]  # here * crosses folders
    folder = _download(pinned, patterns or [f"*{end}*" for end in TABLE_SUFFIXES], runtime)
    return replace(_open_files(folder, name, runtime, config, default_only), split=asked.split)


def _open_files(
    source: str | os.PathLike[str], name: str, runtime: Runtime, config: str | None, one: bool
) -> Opened:
    folder = Path(source).expanduser()
    card, missing = _card(folder), defaultdict(list)
    files: dict[str, dict[str, list[SourceFile]]] = defaultdict(lambda: defaultdict(list))
    if listed := _listed(card):
        for config_name, splits in _chosen(listed, config, one).items():
            files[config_name].clear()
            for split, pattern in ((s, p) for s, patterns in splits.items() for p in patterns):
                if found := _matches(folder, pattern):
                    files[config_name][split] += found
                else:
                    missing[config_name].append(pattern)
    elif is_beir(source):
        return Opened(name, {"default": _judged(source, runtime)})
    else:
        for file in find_files(source, TABLE_SUFFIXES if is_table(source) else None):
            files[_config_in(file.name)][split_in(file.name) or "train"].append(file)
    configs = {
        config_name: {s: _reader(splits[s], runtime) for s in sorted(splits, key=split_order)}
        for config_name, splits in _chosen(files, config, one).items()
    }
    if not listed:
        configs = {config_name: _by_split_column(each) for config_name, each in configs.items()}
    return Opened(name, configs, None, folder if folder.is_dir() else None, card, dict(missing))


def _chosen(configs: Mapping[str, Any], name: str | None, one: bool = False) -> dict[str, Any]:
    if list(configs) == ["default"]:  # so that `compare --config` can take a plain file
        return dict(configs)
    if name and name not in configs:
        raise unknown_name("config", name, configs)
    return {key: configs[key] for key in ([name] if name else list(configs)[: 1 if one else None])}


def _reader(parts: Sequence[Source | SourceFile], runtime: Runtime) -> Reader:
    return lambda expected: (b for part in parts for b in read_table(part, runtime, expected))


def _by_split_column(splits: Splits) -> Splits:
    """A lone table may say in a column which split each row is in."""
    if len(splits) != 1:
        return splits
    (read,) = splits.values()
    names: set[str] = set()
    for batch in read(("split", *expected_names(Columns()))):
        if not (column := batch.find("split")) or len(names) > _MOST_SPLITS:
            return splits
        names.update(batch.strings(column))

    def rows(name: str, expected: Sequence[str]) -> Iterator[Batch]:
        for batch in read(("split", *expected)):
            named = batch.strings(batch.pick("split", ()))
            if kept := [row for row, value in enumerate(named) if value == name]:
                table = batch.table().take(kept)
                columns = dict(zip(table.column_names, table.columns, strict=True))
                yield replace(batch, columns=columns, positions=[batch.positions[n] for n in kept])

    parted = {name or "unnamed": partial(rows, name) for name in sorted(names, key=split_order)}
    return dict(parted) if 1 < len(names) <= _MOST_SPLITS else splits


def _card(folder: Path) -> dict[str, Any]:
    return parse_card(read_text(folder / CARD)).values if (folder / CARD).is_file() else {}


def _listed(card: Mapping[str, Any]) -> dict[str, dict[str, list[str]]]:
    """The file patterns of each config and split, in any of the ways that a card may give them."""
    entries = sorted(
        (entry for entry in config_entries(card.get("configs")) if "data_files" in entry),
        key=lambda entry: not (entry.get("default") or entry["config_name"] == "default"),
    )
    listed: dict[str, dict[str, list[str]]] = {}
    for entry in entries:
        splits = listed[str(entry["config_name"])] = defaultdict(list)
        for item in _each(entry["data_files"]):
            part = item if isinstance(item, dict) else {"path": item}
            for path in _each(part.get("path")):
                pattern = PurePosixPath(str(entry.get("data_dir") or ""), str(path))
                if pattern.is_absolute() or ".." in pattern.parts or ":" in str(pattern):
                    raise PairsmithError(
                        f"The card lists {str(path)!r}, which is outside the dataset's folder."
                    )
                splits[str(part.get("split", "train"))].append(str(pattern))
    return listed


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _matches(folder: Path, pattern: str) -> list[SourceFile]:
    paths = sorted(folder.glob(re.sub(r"\*\*(?!/)", "**/*", pattern)))
    return [
        SourceFile(str(path.absolute()), path.relative_to(folder).as_posix(), path.stat().st_size)
        for path in paths
        if path.is_file()
    ]


def _config_in(path: str) -> str:
    """Without a card, a subfolder or a language pair in a file's name makes a config."""
    file = PurePosixPath(path)
    steps = [step for step in file.parent.parts if step != "data" and not split_in(step)]
    return "/".join(steps + _LANGUAGE_PAIR.findall(file.name)[:1]) or "default"


def _download(dataset: HubDataset, patterns: list[str], runtime: Runtime) -> Path:
    from huggingface_hub import snapshot_download

    with dataset.explained(), runtime.progress.task(f"Downloading {dataset.repo}"):
        folder = snapshot_download(
            dataset.repo, repo_type="dataset", revision=dataset.revision, allow_patterns=patterns
        )
    return Path(folder)


def _judged(source: Source, runtime: Runtime) -> Splits:
    """A BEIR collection as (query, document) pairs, labelled if any are judged not relevant."""
    collection = read_beir(source, runtime)
    documents = collection.corpus.joined(" ", runtime)
    labelled = any((judged.scores <= 0).any() for judged in collection.judgements.values())

    def read(split: str, expected: Sequence[str]) -> Iterator[Batch]:
        judged = collection.judgements[split]
        for span in spans(len(judged.scores), 8192):
            columns = {
                "query": collection.queries.take(judged.queries[span]),
                "document": documents.take(judged.documents[span]),
                **({"label": np.sign(judged.scores[span]).clip(0).tolist()} if labelled else {}),
            }
            yield Batch(columns, f"qrels of {split}", range(span.start + 1, span.stop + 1))

    return {s: partial(read, s) for s in sorted(collection.judgements, key=split_order)}
