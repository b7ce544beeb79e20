"""Sources that hold one text a line."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..errors import PairsmithError
from ..settings import Source
from .blocks import line_blocks
from .files import SourceFile, find_files, read_files
from .tables import is_table, read_table, source_name

if TYPE_CHECKING:
    from ..runtime import Runtime

_COLUMNS = ("text", "sentence", "sentences", "content")


@dataclass(frozen=True)
class Lines:
    texts: list[str]
    """Consecutive lines without their ends, blank ones included."""
    origin: str
    first: int
    """The number of the first of them in `origin`, from 1."""


def read_lines(
    source: Source | SourceFile, runtime: "Runtime", limit: int | None = None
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


def _lines(source: Source | SourceFile, runtime: "Runtime") -> Iterator[Lines]:
    if is_table(source):
        for batch in read_table(source, runtime, _COLUMNS):
            name = batch.names[0] if len(batch.names) == 1 else batch.pick(None, _COLUMNS)
            yield Lines(batch.strings(name), batch.origin, batch.positions[0])
        return
    for file in read_files(source, runtime):
        with file.text() as stream:
            for first, texts in line_blocks(stream, file.name):
                yield Lines(texts, file.name, first)
