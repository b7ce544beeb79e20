"""From lines to sections: leaving out reference lists, and applying the depth."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays import Ints, Mask
from ...ledger import Stage
from .lines import DEEPEST, START, Lines
from .prose import find_prose
from .references import heads_list, never_heads_prose


class Outline(NamedTuple):
    """A batch of documents' sections, each with at least one paragraph, in reading order."""

    paragraphs: pa.DictionaryArray
    """Positions among all lines, so that only those that are wanted get copied."""
    sections: Ints
    """Each paragraph's section."""
    headings: pa.StringArray
    documents: Ints
    """Each section's document."""


def outline(lines: Lines, depth: int, counted: Stage) -> Outline:
    """A part runs from one heading to the next. More than `depth` down, it joins the one above."""
    opens = lines.kinds >= START
    part, documents = opens.cumsum() - 1, lines.documents[opens]
    levels = _without_titles(lines.kinds[opens], documents)
    headings = pc.if_else(levels > START, pc.utf8_trim(lines.texts.filter(opens), "= \t"), "")
    prose = find_prose(lines)
    has_prose = np.bincount(part[prose], minlength=len(levels)) > 0
    named = _named_lists(headings, levels, documents, has_prose)

    listed, nesting = np.zeros(len(levels), np.bool_), np.zeros(len(levels), np.int64)
    for level in range(1, DEEPEST + 1):
        above = _latest(levels <= level)
        listed |= (levels[above] == level) & named[above]
        nesting += levels[above] == level
    kept = ~opens
    faults = {"not prose": ~prose[kept], "in a reference or link section": listed[part[kept]]}
    kept[~opens] = counted.sift(int(kept.sum()), faults)
    starts = (nesting <= depth) & ((levels > START) | (lines.kinds[opens] == START))
    firsts, sections = np.unique(_latest(starts)[part[kept]], return_inverse=True)
    paragraphs = pa.DictionaryArray.from_arrays(np.flatnonzero(kept), lines.texts)
    return Outline(paragraphs, sections, headings.take(firsts), documents[firsts])


def _latest(marked: Mask) -> Ints:
    """For each part, the nearest marked one at or before it."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), 0))


def _without_titles(levels: Ints, documents: Ints) -> Ints:
    """A first heading that alone is of level 1 is the title, and its text is part of the lead."""
    _, own = np.unique(documents, return_inverse=True)
    alone = np.bincount(own, levels == 1)[own] == 1
    return np.where((levels == 1) & alone & (np.roll(levels, 1) == START), START, levels)


def _named_lists(headings: pa.Array, levels: Ints, documents: Ints, has_prose: Mask) -> Mask:
    """Which headings stand over references or links. "Notes" does only at a document's end."""
    coded = headings.dictionary_encode()
    maybe = np.fromiter(map(heads_list, coded.dictionary.to_pylist()), np.bool_)[coded.indices]
    _, own = np.unique(documents, return_inverse=True)
    top, last = np.full(len(levels), DEEPEST), np.zeros(len(levels), np.int64)
    np.minimum.at(top, own[levels > START], levels[levels > START])
    outermost = levels <= top[own]
    body = np.flatnonzero(has_prose & ~maybe[_latest(outermost)])
    np.maximum.at(last, own[body], body)
    named: Mask = maybe & outermost & (np.arange(len(levels)) > last[own])
    for at in np.flatnonzero(maybe & ~named):
        named[at] = never_heads_prose(headings[at].as_py())
    return named
