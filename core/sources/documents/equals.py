"""Plain text with `== Heading ==` lines. Whole batches are parsed at once, in Arrow."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...arrays import Mask, few_true
from .lines import DEEPEST, OTHER, START, UNSURE, Lines


def parse_equals(texts: Mapping[int, bytes]) -> Lines:
    """The lines of each numbered document. Headings keep their marks."""
    content = b"\n".join([b"", *texts.values(), b""])
    openings = np.cumsum([0, *(len(text) + 1 for text in texts.values())])[:-1] + 1
    starts = few_true(np.frombuffer(content, np.uint8)[:-1] == ord("\n")) + 1
    broken, spilled = _formulas(raw := _cut(content, starts), np.isin(starts, openings))
    # Without a start of its own, a line is a tail of the one before, so nothing need be copied.
    kept = broken | (~spilled & (np.asarray(pc.binary_length(raw)) > 1))
    firsts = np.searchsorted(starts[kept], openings)
    starts = np.insert(starts[kept], firsts, openings)
    kinds = np.insert(np.where(broken[kept], OTHER, UNSURE), firsts, START)
    lines = pc.utf8_trim_whitespace(_cut(content, starts))
    _, offsets, trimmed_content = lines.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(lines) + 1)
    filled = (np.diff(bounds) > 0) | (kinds == START)
    lines, kinds = _cut(trimmed_content[: bounds[-1]], bounds[:-1][filled]), kinds[filled]

    marked = np.flatnonzero(pc.and_(pc.starts_with(lines, "="), pc.ends_with(lines, "=")))
    headings = lines.take(marked)
    size, *trimmed = (
        np.asarray(pc.binary_length(each))
        for each in (headings, pc.ascii_ltrim(headings, "="), pc.ascii_rtrim(headings, "="))
    )
    levels = (size - np.maximum(*trimmed)).clip(max=DEEPEST)
    kinds[marked] = np.where(trimmed[0] > 0, levels, OTHER)
    return Lines(np.array(list(texts), np.int64)[np.cumsum(kinds == START) - 1], kinds, lines)


def _cut(content: bytes | pa.Buffer, starts: NDArray[np.integer]) -> pa.StringArray:
    offsets = np.append(starts, len(content)).astype(np.int32)
    return pa.StringArray.from_buffers(len(starts), pa.py_buffer(offsets), pa.py_buffer(content))


def _formulas(lines: pa.StringArray, opening: Mask) -> tuple[Mask, Mask]:
    """The lines that a formula cuts short, and the lines that it spills over.

    Wikipedia's plain-text API puts each symbol of a formula on an indented line, then its TeX,
    then the rest of the paragraph. What is left of such a paragraph is not prose.
    """
    indented = np.asarray(pc.starts_with(lines, "  ")) & ~opening
    paragraphs = np.cumsum(~indented)
    broken = np.zeros(len(lines) + 1, np.bool_)
    broken[paragraphs[np.asarray(pc.starts_with(lines, "    {\\"))]] = True
    return broken[paragraphs] & ~indented, broken[paragraphs] & indented
