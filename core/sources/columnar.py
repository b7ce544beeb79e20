"""Rows from parquet and Arrow files."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from ..errors import PairsmithError
from .batch import Batch
from .files import SourceFile
from .limits import BATCH_BYTES, BATCH_ROWS, COLUMNAR_EXPANSION, check_expansion
from .streams import COMPRESSED

# A parquet file does not say how large its rows are once their dictionary is undone.
_ROWS_AT_A_TIME = 128


def numbered(tables: Iterable[pa.Table], origin: str) -> Iterator[Batch]:
    first = 1
    for table in tables:
        columns = dict(zip(table.schema.names, table.columns, strict=True))
        yield Batch(columns, origin, range(first, first + len(table)))
        first += len(table)


def columnar_batches(file: SourceFile) -> Iterator[Batch]:
    with file.stored() as stream:
        packed = file.name.lower().endswith(COMPRESSED)
        pieces = _pieces(io.BytesIO(file.read_bytes()) if packed else stream, file)
        try:
            yield from numbered(_gathered(pieces, file), file.name)
        except (pa.ArrowException, UnicodeError, MemoryError) as error:
            raise PairsmithError(
                f"{file.name} is not a sound {file.suffix[1:]} file: {error}"
            ) from None


def _pieces(stream: Any, file: SourceFile) -> Iterator[pa.RecordBatch]:
    magic = stream.read(6)
    stream.seek(0)
    if file.suffix == ".parquet":
        from pyarrow.parquet import ParquetFile

        parquet = ParquetFile(stream, buffer_size=BATCH_BYTES, pre_buffer=False)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        check_expansion(file.name, file.size, sum(group.total_byte_size for group in groups))
        yield from parquet.iter_batches(_ROWS_AT_A_TIME, use_threads=False)
    elif magic == b"ARROW1":
        reader = pa.ipc.open_file(stream)
        yield from map(reader.get_batch, range(reader.num_record_batches))
    else:
        yield from pa.ipc.open_stream(stream)


def _gathered(pieces: Iterable[pa.RecordBatch], file: SourceFile) -> Iterator[pa.Table]:
    held, rows, size, total = [], 0, 0, 0
    for piece in pieces:
        total += piece.nbytes
        check_expansion(file.name, file.size, total, COLUMNAR_EXPANSION)
        piece.validate(full=True)
        for start in range(0, len(piece), BATCH_ROWS):
            held.append(piece.slice(start, BATCH_ROWS))
            rows, size = rows + len(held[-1]), size + held[-1].nbytes
            if rows >= BATCH_ROWS or size >= BATCH_BYTES:
                yield pa.Table.from_batches(held)
                held, rows, size = [], 0, 0
    if held:
        yield pa.Table.from_batches(held)
