"""Telling prose from list items and other lines, where no markup does."""

import re

SENTENCE_ENDS = frozenset(".!?:…。！？：।॥۔؟։።။។")
LONG = 200
"""Characters from which a line is too long for a heading, a category or a plain list item."""
_CLOSERS = "\"'”’»«“)]」』）"
_BULLET = re.compile(r"[-*•·▪◦–] |[|!{]")


def ends_sentence(line: str) -> bool:
    return line.rstrip(_CLOSERS)[-1:] in SENTENCE_ENDS


def prose(lines: list[str], punctuated: bool) -> list[str]:
    """The stripped lines that read as paragraphs.

    In a document that is not `punctuated`, as in Thai, the way a line ends says nothing.
    """
    return [
        line
        for line in lines
        if (len(line) >= LONG or not punctuated or ends_sentence(line)) and not _BULLET.match(line)
    ]
