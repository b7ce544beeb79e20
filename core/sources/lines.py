"""Sources that hold one text a line."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..errors import PairsmithError
from ..settings import Source
from .batch import Batch
from .files import SourceFile, find_files, is_hub_id
from .tables import is_table, line_batches, read_table, source_name

if TYPE_CHECKING:
    from ..runtime import Runtime

LINE_COLUMNS = ("text", "sentence", "sentences", "content")


@dataclass(frozen=True)
class Lines:
    texts: list[str]
    """Consecutive lines without their ends, blank ones included."""
    origin: str
    first: int
    """The number of the first of them in `origin`, from 1."""


def read_lines(
    source: Source | SourceFile, runtime: Runtime, limit: int | None = None
) -> Iterator[Lines]:
    """The first `limit` lines of a source. A table gives its `text` or `sentence` column."""
    count = 0
    for lines in _lines(source, runtime):
        if limit is not None and count + len(lines.texts) >= limit:
            yield replace(lines, texts=lines.texts[: limit - count])
            return
        count += len(lines.texts)
        yield lines
    if not count:
        raise PairsmithError(f"{source_name(source)} is empty.")


def read_text(path: str | os.PathLike[str]) -> str:
    """A small file, whole."""
    return find_files(path)[0].read_text()


def _lines(source: Source | SourceFile, runtime: Runtime) -> Iterator[Lines]:
    for batch in text_batches(source, runtime, LINE_COLUMNS):
        name = batch.names[0] if len(batch.names) == 1 else batch.pick(None, LINE_COLUMNS)
        yield Lines(batch.strings(name), batch.origin, int(batch.positions[0]))


def text_batches(
    source: Source | SourceFile, runtime: Runtime, expected: Collection[str]
) -> Iterator[Batch]:
    """The rows of a source's tables, and the lines of its other files as a column `text`."""
    if not isinstance(source, str | os.PathLike | SourceFile) or is_hub_id(source):
        yield from read_table(source, runtime, expected)
        return
    for file in [source] if isinstance(source, SourceFile) else find_files(source):
        if is_table(file):
            yield from read_table(file, runtime, expected)
        else:
            file.record(runtime)
            yield from line_batches(file)
