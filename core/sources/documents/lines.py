"""The form that every parser gives: lines, each a heading, a paragraph or something else.

A batch of documents is one table of lines, so that what follows parsing runs in Arrow.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...arrays import Ints

type Line = tuple[int, str]
"""A kind and a stripped text. A heading's kind is its level, from 1 to `DEEPEST`."""
DEEPEST = 6
START = 0
"""Opens each document, as an empty heading above all others."""
PARAGRAPH = -1
UNSURE = -2
"""A line of plain text, which is a paragraph if it reads like one."""
OTHER = -3
"""A list item, table row or the like. It is only counted, so its text may be left empty."""


class Lines(NamedTuple):
    documents: Ints
    """Each line's document, in rising order."""
    kinds: Ints
    texts: pa.StringArray


def gathered(parsed: Mapping[int, list[Line]], more: Lines) -> Lines:
    """The lines of each numbered document, in one table with those of `more`."""
    if not parsed:
        return more
    kinds, texts = zip(
        *(line for own in parsed.values() for line in [(START, ""), *own]), strict=True
    )
    documents = np.repeat(list(parsed), [len(own) + 1 for own in parsed.values()])
    documents = np.concatenate([documents, more.documents])
    order = np.argsort(documents, kind="stable")
    joined = pa.concat_arrays([pa.array(texts, pa.string()), more.texts])
    return Lines(documents[order], np.append(kinds, more.kinds)[order], joined.take(order))
