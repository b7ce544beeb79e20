"""The shard writer: one split's rows to parquet files that are named after their content."""

import hashlib
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..arrays import spans
from .manifest import FileRecord

SHARD_BYTES = 500_000_000
ROW_GROUP_BYTES = 16_000_000
"""The least that a row group holds, once loaded. It holds under four times as much."""
_INDEXED = pa.dictionary(pa.int32(), pa.string())


def seal(root: Path, draft: Path, stem: str) -> FileRecord:
    """Rename a finished file to `stem` plus its hash. `datasets` caches on such names alone."""
    with draft.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    final = draft.rename(draft.with_name(f"{stem}-{checksum[:16]}{draft.suffix}"))
    return FileRecord(final.relative_to(root).as_posix(), final.stat().st_size, checksum)


class ShardWriter:
    """A text column may be given as a dictionary array. Its texts are then stored once a row
    group without ever being repeated in memory, and it reads back as plain strings."""

    def __init__(self, root: Path, config: str, split: str, schema: pa.Schema) -> None:
        self._root, self._split, self._schema = root, split, schema
        self._draft = root / config / f"{split}.parquet"
        self._draft.parent.mkdir(parents=True, exist_ok=True)
        self._writer: pq.ParquetWriter | None = None
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0
        self._shards: list[FileRecord] = []
        self.rows = 0
        self.text_bytes = 0
        """The size of the rows in memory once they are loaded."""

    def write(self, table: pa.Table) -> None:
        if not self.rows:
            self._schema = pa.schema(
                field.with_type(_INDEXED) if _is_indexed(given, field) else field
                for given, field in zip(table.schema, self._schema, strict=True)
            )
        table = _pruned(table).cast(self._schema)
        size = sum(map(_loaded_bytes, table.columns))
        self.rows += len(table)
        self.text_bytes += size
        self._waiting.append(table)
        self._waiting_bytes += size
        if self._waiting_bytes >= ROW_GROUP_BYTES:
            self._flush()

    def close(self) -> tuple[FileRecord, ...]:
        self._flush()
        self._thread.shutdown()
        self._seal(least=0)
        return tuple(self._shards)

    def _flush(self) -> None:
        """Compress the waiting rows in the background, once those before them are on disk."""
        if not self._waiting:
            return
        table = pa.concat_tables(self._waiting)
        groups = max(1, self._waiting_bytes // (2 * ROW_GROUP_BYTES))
        self._waiting, self._waiting_bytes = [], 0
        self._seal(least=SHARD_BYTES)
        self._writer = self._writer or _open(self._draft, self._schema)
        self._writing = self._thread.submit(_write_groups, self._writer, table, groups)

    def _seal(self, least: int) -> None:
        """Finish the current shard if it has reached `least` bytes."""
        if self._writing is not None:
            self._writing.result()
        if self._writer is not None and self._draft.stat().st_size >= least:
            self._writer.close()
            self._writer = None
            stem = f"{self._split}-{len(self._shards):05d}"
            self._shards.append(seal(self._root, self._draft, stem))


def _open(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    indexed = _INDEXED in schema.types
    return pq.ParquetWriter(
        path,
        schema,
        compression="zstd",
        write_page_index=True,
        use_content_defined_chunking=True,
        write_statistics=[field.name for field in schema if pa.types.is_primitive(field.type)],
        dictionary_pagesize_limit=8 * ROW_GROUP_BYTES if indexed else None,
        # With Arrow's schema in the file, readers would get dictionary arrays back.
        store_schema=not indexed,
    )


def _write_groups(writer: pq.ParquetWriter, table: pa.Table, groups: int) -> None:
    for span in spans(len(table), -(-len(table) // groups) or 1):
        writer.write_table((table if groups == 1 else _pruned(table[span])).unify_dictionaries())


def _is_indexed(given: pa.Field, declared: pa.Field) -> bool:
    return bool(pa.types.is_dictionary(given.type) and declared.type == pa.string())


def _pruned(table: pa.Table) -> pa.Table:
    """The table without the dictionary entries that no row uses, as parquet would store them."""
    columns = [
        pa.chunked_array(map(_used, column.chunks))
        if pa.types.is_dictionary(column.type) and column.num_chunks
        else column
        for column in table.columns
    ]
    return pa.table(columns, table.column_names)


def _used(chunk: pa.DictionaryArray) -> pa.DictionaryArray:
    used = chunk.indices.dictionary_encode()
    texts = chunk.dictionary.take(used.dictionary)
    if texts.null_count:  # parquet wants a missing value in the indices, not among the texts
        return texts.take(used.indices).dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, texts)


def _loaded_bytes(column: pa.ChunkedArray) -> int:
    if column.type != _INDEXED:
        return int(column.nbytes)
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
    return sum(pc.sum(each).as_py() or 0 for each in lengths) + 4 * len(column)
