"""Telling prose from list items and other lines, where no markup does."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays import Mask
from .lines import PARAGRAPH, UNSURE, Lines

LONG = 200
"""Characters from which a line is too long for a heading, a category or a plain list item."""
_ENDS = frozenset(".!?:…。！？：।॥۔؟։።။។")
_CLOSERS = "\"'”’»«“)]」』）"
_BULLET = r"^([-*•·▪◦–] |[|!{])"


def ends_sentence(line: str) -> bool:
    return line.rstrip(_CLOSERS)[-1:] in _ENDS


def find_prose(lines: Lines) -> Mask:
    """Which lines are paragraphs."""
    unsure = np.flatnonzero(lines.kinds == UNSURE)
    # Sliced backwards, as a forward slice of a line's end would walk the whole line.
    tails = pc.utf8_ltrim(pc.utf8_slice_codeunits(lines.texts, -1, -5, -1).take(unsure), _CLOSERS)
    ended = np.asarray(pc.is_in(pc.utf8_slice_codeunits(tails, 0, 1), pa.array(_ENDS)))
    # Where no line ends in a full stop, as in Thai, the way that one ends says nothing.
    documents = lines.documents[unsure]
    reads = ended | ~np.isin(documents, documents[ended])
    reads[~reads] = np.asarray(pc.utf8_length(lines.texts.take(unsure[~reads]))) >= LONG
    starts = pc.utf8_slice_codeunits(lines.texts, 0, 2).take(unsure)
    prose: Mask = lines.kinds == PARAGRAPH
    prose[unsure] = reads & ~np.asarray(pc.match_substring_regex(starts, _BULLET))
    return prose
