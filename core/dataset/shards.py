"""The shard writer: one split's rows to parquet files that are named after their content."""

import hashlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .manifest import FileRecord

SHARD_BYTES = 500_000_000
ROW_GROUP_BYTES = 16_000_000


def seal(root: Path, draft: Path, stem: str) -> FileRecord:
    """Rename a finished file to `stem` plus its hash. `datasets` caches on such names alone."""
    with draft.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    final = draft.rename(draft.with_name(f"{stem}-{checksum[:16]}{draft.suffix}"))
    return FileRecord(final.relative_to(root).as_posix(), final.stat().st_size, checksum)


class ShardWriter:
    def __init__(self, root: Path, config: str, split: str, schema: pa.Schema) -> None:
        self._root, self._split, self._schema = root, split, schema
        self._draft = root / config / f"{split}.parquet"
        self._draft.parent.mkdir(parents=True, exist_ok=True)
        self._writer: pq.ParquetWriter | None = None
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0
        self._shards: list[FileRecord] = []
        self.rows = 0
        self.text_bytes = 0

    def write(self, table: pa.Table) -> None:
        table = table.cast(self._schema)
        self.rows += len(table)
        self.text_bytes += table.nbytes
        self._waiting.append(table)
        self._waiting_bytes += table.nbytes
        if self._waiting_bytes >= ROW_GROUP_BYTES:
            self._flush()

    def close(self) -> tuple[FileRecord, ...]:
        self._flush()
        self._seal()
        return tuple(self._shards)

    def _flush(self) -> None:
        if not self._waiting:
            return
        table = pa.concat_tables(self._waiting)
        groups = max(1, self._waiting_bytes // ROW_GROUP_BYTES)
        self._waiting, self._waiting_bytes = [], 0
        if self._writer is None:
            self._writer = pq.ParquetWriter(
                self._draft,
                self._schema,
                compression="zstd",
                write_page_index=True,
                use_content_defined_chunking=True,
            )
        self._writer.write_table(table, row_group_size=-(-len(table) // groups))
        if self._draft.stat().st_size >= SHARD_BYTES:
            self._seal()

    def _seal(self) -> None:
        if self._writer is not None:
            self._writer.close()
            self._writer = None
            stem = f"{self._split}-{len(self._shards):05d}"
            self._shards.append(seal(self._root, self._draft, stem))
