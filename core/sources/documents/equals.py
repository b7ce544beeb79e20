"""Plain text with `== Heading ==` lines. Whole batches are parsed at once, in Arrow."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays import Mask
from .lines import DEEPEST, OTHER, START, UNSURE, Lines


def parse_equals(texts: Mapping[int, bytes]) -> Lines:
    """The lines of each numbered document. Headings keep their marks."""
    # The blank first line stands for the document's start.
    padded = pa.array([b"\n" + text for text in texts.values()], pa.binary()).view(pa.string())
    split = pc.split_pattern(padded, "\n")
    starts, raw = np.asarray(split.offsets), split.values
    kinds = np.full(len(raw), UNSURE)
    broken, spilled = _formulas(raw)
    kinds[broken], kinds[starts[:-1]] = OTHER, START
    stripped = pc.utf8_trim_whitespace(raw)
    kept = (kinds == START) | ((np.asarray(pc.binary_length(stripped)) > 0) & ~spilled)
    lines, kinds = stripped.filter(kept), kinds[kept]

    marked = np.flatnonzero(pc.and_(pc.starts_with(lines, "="), pc.ends_with(lines, "=")))
    headings = lines.take(marked)
    size, *trimmed = (
        np.asarray(pc.binary_length(each))
        for each in (headings, pc.ascii_ltrim(headings, "="), pc.ascii_rtrim(headings, "="))
    )
    levels = (size - np.maximum(*trimmed)).clip(max=DEEPEST)
    kinds[marked] = np.where(trimmed[0] > 0, levels, OTHER)
    return Lines(np.repeat(np.array(list(texts), np.int64), np.diff(starts))[kept], kinds, lines)


def _formulas(lines: pa.StringArray) -> tuple[Mask, Mask]:
    """The lines that a formula cuts short, and the lines that it spills over.

    Wikipedia's plain-text API puts each symbol of a formula on an indented line, then its TeX,
    then the rest of the paragraph. What is left of such a paragraph is not prose.
    """
    indented = np.asarray(pc.starts_with(lines, "  "))
    paragraphs = np.cumsum(~indented)
    broken = np.zeros(len(lines) + 1, np.bool_)
    broken[paragraphs[np.asarray(pc.starts_with(lines, "    {\\"))]] = True
    return broken[paragraphs] & ~indented, broken[paragraphs] & indented
