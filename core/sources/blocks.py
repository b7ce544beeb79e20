"""A text stream as lists of lines, with no line allowed to outgrow the limit."""

from collections.abc import Iterator
from typing import TextIO

from ..errors import PairsmithError
from .limits import BATCH_BYTES, RECORD_BYTES, record_too_large


def line_blocks(stream: TextIO, name: str) -> Iterator[tuple[int, list[str]]]:
    """The number of each block's first line, and its lines without their ends.

    Only a line feed ends a line, and the carriage returns that `stream` turns into one.
    """
    first = 1
    while block := stream.read(BATCH_BYTES):
        lines = block.split("\n")
        if last := lines.pop():
            lines.append(last + stream.readline(RECORD_BYTES).removesuffix("\n"))
            if len(lines[-1]) > RECORD_BYTES:
                raise record_too_large(f"{name}, line {first + len(lines) - 1}")
        if first == 1 and block.count("\0", 0, 4096) > 64:
            raise PairsmithError(f"{name} is not a text file. If it is an archive, unpack it.")
        yield first, lines
        first += len(lines)
