"""Any table, a batch of rows at a time."""

import io
import os
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..errors import PairsmithError
from ..ledger import SourceRecord
from ..settings import Rows, Source
from .batch import Batch, as_text
from .delimited import delimited_batches
from .files import SourceFile, find_files, is_hub_id, read_files
from .grid import grid_batches
from .hub import HubDataset
from .jsonrows import json_batches
from .limits import BATCH_BYTES, BATCH_ROWS, WHOLE_FILE_BYTES, check_expansion
from .streams import COMPRESSED

if TYPE_CHECKING:
    from ..runtime import Runtime

_JSON = (".jsonl", ".ndjson", ".json")
_ARROW = (".parquet", ".arrow", ".feather")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", *_JSON, *_ARROW, *_WORKBOOKS)
_SPLIT = re.compile(r"(?<![a-z])(train|validation|valid|val|dev|test)(?![a-z])")


def is_table(source: Source | SourceFile) -> bool:
    """Whether the source holds rows with columns, rather than plain text."""
    if isinstance(source, Rows | Mapping) or is_hub_id(source):
        return True
    files = [source] if isinstance(source, SourceFile) else find_files(source)
    return any(file.suffix in TABLE_SUFFIXES for file in files)


def read_table(
    source: Source | SourceFile | HubDataset,
    runtime: "Runtime",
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
    source: Source | SourceFile | HubDataset, runtime: "Runtime", expected: Collection[str]
) -> Iterator[Batch]:
    if is_hub_id(source):
        source = HubDataset.parse(str(source))
    if isinstance(source, HubDataset):
        dataset = source.pinned(runtime.ledger)
        for split, rows in dataset.streams().items():
            with dataset.explained():
                yield from _dataset_batches(rows, f"{dataset.repo} ({split})", split)
    elif isinstance(source, Rows | Mapping):
        for name, rows in source.items() if isinstance(source, Mapping) else [(None, source)]:
            runtime.ledger.read(SourceRecord("Dataset", getattr(rows, "_fingerprint", None)))
            yield from _dataset_batches(rows, "Dataset", name and str(name))
    else:
        suffixes = TABLE_SUFFIXES if is_table(source) else None
        for file in read_files(source, runtime, suffixes):
            for batch in _file_batches(file, expected):
                yield replace(batch, split=split_in(file.name))


def _file_batches(file: SourceFile, expected: Collection[str]) -> Iterator[Batch]:
    if file.suffix in _ARROW:
        return _arrow_batches(file)
    if file.suffix in _WORKBOOKS:
        return _workbook_batches(file, expected)
    return json_batches(file) if file.suffix in _JSON else delimited_batches(file, expected)


def _numbered(tables: Iterable[Any], origin: str, split: str | None = None) -> Iterator[Batch]:
    first = 1
    for table in tables:
        columns = dict(zip(table.schema.names, table.columns, strict=True))
        yield Batch(columns, origin, range(first, first + len(table)), split=split)
        first += len(table)


def _dataset_batches(rows: Rows, origin: str, split: str | None) -> Iterator[Batch]:
    return _numbered(rows.with_format("arrow").iter(batch_size=1000), origin, split)


def _arrow_batches(file: SourceFile) -> Iterator[Batch]:
    packed = file.name.lower().endswith(COMPRESSED)
    with file.open() if packed else file.stored() as stream:
        content = io.BytesIO(_whole(stream, file)) if packed else stream
        try:
            yield from _numbered(_record_batches(content, file), file.name)
        except pa.ArrowException as error:
            raise PairsmithError(
                f"{file.name} is not a sound {file.suffix} file: {error}"
            ) from None


def _record_batches(stream: Any, file: SourceFile) -> Iterator[pa.RecordBatch]:
    magic = stream.read(6)
    stream.seek(0)
    if file.suffix == ".parquet":
        from pyarrow.parquet import ParquetFile

        parquet = ParquetFile(stream, buffer_size=BATCH_BYTES, pre_buffer=False)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        size = sum(group.total_byte_size for group in groups)
        check_expansion(file.name, file.size, size)
        rows = min(BATCH_ROWS, 1 + BATCH_BYTES * parquet.metadata.num_rows // max(size, 1))
        yield from parquet.iter_batches(rows, use_threads=False)
    elif magic == b"ARROW1":
        reader = pa.ipc.open_file(stream)
        yield from map(reader.get_batch, range(reader.num_record_batches))
    else:
        yield from pa.ipc.open_stream(stream)


def _whole(stream: Any, file: SourceFile) -> bytes:
    content: bytes = stream.read(WHOLE_FILE_BYTES + 1)
    if len(content) > WHOLE_FILE_BYTES:
        raise PairsmithError(
            f"{file.name} is over {WHOLE_FILE_BYTES >> 20} MB and can only be read whole. "
            "Save it as CSV or as plain parquet."
        )
    return content


def _workbook_batches(file: SourceFile, expected: Collection[str]) -> Iterator[Batch]:
    from python_calamine import CalamineError, CalamineWorkbook

    with file.open() as stream:
        content = io.BytesIO(_whole(stream, file))
        if zipfile.is_zipfile(content):
            parts = zipfile.ZipFile(content).infolist()
            check_expansion(file.name, file.size, sum(part.file_size for part in parts))
    content.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(content)
        sheets = [workbook.get_sheet_by_name(name) for name in workbook.sheet_names]
    except CalamineError as error:
        raise PairsmithError(f"{file.name} is not a sound workbook: {error}.") from None
    for sheet in sheets:
        cells = ([as_text(cell) for cell in row] for row in sheet.iter_rows())
        if sheet.height:
            yield from grid_batches(enumerate(cells, 1), file.name, "row", expected)
            return
