"""Any table, a batch of rows at a time."""

import itertools
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ..errors import PairsmithError
from ..ledger import SourceRecord
from ..settings import Rows, Source
from .batch import Batch
from .blocks import line_blocks
from .columnar import columnar_batches, numbered
from .delimited import delimited_batches
from .files import SourceFile, find_files, is_hub_id, read_files
from .hub import HubDataset
from .jsonrows import json_batches
from .workbook import workbook_batches

if TYPE_CHECKING:
    from ..runtime import Runtime

_JSON = (".jsonl", ".ndjson", ".json")
_COLUMNAR = (".parquet", ".arrow", ".feather")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", *_JSON, *_COLUMNAR, *_WORKBOOKS)
_SPLIT = re.compile(r"(?<![a-z])(train|validation|valid|val|dev|test)(?![a-z])")


def is_table(source: Source | SourceFile) -> bool:
    """Whether the source holds rows with columns, rather than plain text."""
    if isinstance(source, Rows | Mapping) or is_hub_id(source):
        return True
    files = [source] if isinstance(source, SourceFile) else find_files(source)
    return any(file.suffix in TABLE_SUFFIXES for file in files)


def read_table(
    source: Source | SourceFile | HubDataset,
    runtime: Runtime,
    expected: Collection[str] = (),
    limit: int | None = None,
) -> Iterator[Batch]:
    """The first `limit` rows of a source. The `expected` column names help to find its header."""
    count = 0
    for batch in _batches(source, runtime, expected):
        if limit is not None and count + len(batch) >= limit:
            columns = {name: values[: limit - count] for name, values in batch.columns.items()}
            yield replace(batch, columns=columns, positions=batch.positions[: limit - count])
            return
        count += len(batch)
        if len(batch):
            yield batch
    if not count:
        raise PairsmithError(f"{source_name(source)} holds no rows.")


def source_name(source: Source | SourceFile | HubDataset) -> str:
    """A name for messages and cards, without folders or secrets."""
    if isinstance(source, SourceFile):
        return source.name
    if isinstance(source, HubDataset):
        return source.repo
    if not isinstance(source, str | os.PathLike):
        return "Dataset"
    if is_hub_id(source):
        return HubDataset.parse(str(source)).repo
    return os.path.abspath(os.fspath(source).partition("?")[0]).rpartition(os.sep)[2]  # noqa: PTH100


def split_in(name: str) -> str | None:
    """The split that a path names, as `data/train-00000.parquet` does."""
    found = _SPLIT.findall(name.lower())
    return found[-1] if found else None


def _batches(
    source: Source | SourceFile | HubDataset, runtime: Runtime, expected: Collection[str]
) -> Iterator[Batch]:
    if is_hub_id(source):
        source = HubDataset.parse(str(source))
    if isinstance(source, HubDataset):
        yield from _hub_batches(source.pinned(runtime.ledger), expected)
    elif isinstance(source, Rows | Mapping):
        for name, rows in source.items() if isinstance(source, Mapping) else [(None, source)]:
            runtime.ledger.read(SourceRecord("Dataset", getattr(rows, "_fingerprint", None)))
            tables = rows.with_format("arrow").iter(batch_size=1000)
            yield from (replace(b, split=name and str(name)) for b in numbered(tables, "Dataset"))
    else:
        suffixes = TABLE_SUFFIXES if is_table(source) else None
        for file in read_files(source, runtime, suffixes):
            for batch in _file_batches(file, expected):
                yield replace(batch, split=split_in(batch.origin))


def _hub_batches(dataset: HubDataset, expected: Collection[str]) -> Iterator[Batch]:
    for split, urls in dataset.files().items():
        for file in itertools.chain.from_iterable(map(find_files, urls)):
            named = replace(file, name=f"{dataset.repo}/{file.name}")
            batches = (
                line_batches(named) if file.suffix == ".txt" else _file_batches(named, expected)
            )
            yield from (replace(batch, split=split) for batch in batches)


def line_batches(file: SourceFile) -> Iterator[Batch]:
    """A text file as a table with the one column `text`, blank lines included."""
    with file.text() as stream:
        for first, lines in line_blocks(stream, file.name):
            yield Batch({"text": lines}, file.name, range(first, first + len(lines)), "line")


def _file_batches(file: SourceFile, expected: Collection[str]) -> Iterator[Batch]:
    if file.suffix in _COLUMNAR:
        return columnar_batches(file)
    if file.suffix in _WORKBOOKS:
        return workbook_batches(file, expected)
    return json_batches(file) if file.suffix in _JSON else delimited_batches(file, expected)
