"""Finding headings that are bare lines, as in the rows of `wikimedia/wikipedia`."""

import itertools
import re

from .prose import LONG, ends_sentence
from .references import heads_list, never_heads_prose

_LONGEST = 100
_MOST_WORDS = 14
_NOT_A_HEADING = re.compile(r"\A[-*•|!{}(,;:]|[,;=]\Z|[|{}⇌→]|://| [=+] ")
_ABBREVIATION = re.compile(r"(?:\b[A-Z]|\b(?:Jr|Sr|Inc|Ltd|Co|Bros|etc|al))\.\Z")


def without_categories(lines: list[str]) -> list[str]:
    """The lines without a last block of names, which is how category links are left behind."""
    end = len(lines)
    while end and not lines[end - 1].strip():
        end -= 1
    start = end
    while start and lines[start - 1].strip():
        start -= 1
    block = [line.strip() for line in lines[start:end]]
    if not start or any(len(line) >= LONG or _is_sentence(line) for line in block):
        return lines[:end]
    return lines[: start + 1] if heads_list(block[0]) else lines[:start]


def find_headings(lines: list[str]) -> list[int]:
    """The positions of the lines that are headings."""
    found: list[int] = []
    filled = -1
    for at, line in enumerate(lines):
        if not line.strip():
            continue
        below = lines[at + 1 : at + 4]
        if line[0] == " " == line[-1] and filled < at - 1 and _could_head(line[1:]):
            # The spaces of "== Heading ==" were left, so that it looks like a list item.
            if _leads_to_prose(list(filter(str.strip, below))):
                found.append(at)
        elif _could_head(line):
            above = lines[filled].strip() if filled >= 0 else ""
            under_heading = found[-1:] == [filled]
            if at == 0 or filled < at - 1:
                # Above other short lines it is a list's first item, if a list was announced.
                announced = under_heading or above.endswith(":") or len(line.split()) > 4
                heading = not (announced and below and _is_item(below[0]))
            else:
                # With no blank line above it, only the prose around it sets a heading apart.
                heading = _leads_to_prose(below) and not above.endswith(":")
                heading = heading and (under_heading or _is_sentence(above))
            if heading or never_heads_prose(line.strip()):
                found.append(at)
        filled = at
    return found


def _could_head(line: str) -> bool:
    if not 0 < len(text := line.rstrip()) <= _LONGEST or line[0].isspace():
        return False
    return (
        not _is_sentence(text)
        and len(words := text.split()) <= _MOST_WORDS
        and not (words[0].islower() and words[0][0].isalpha())
        and any(map(str.isalnum, text))
        and not _NOT_A_HEADING.search(text)
    )


def _is_sentence(text: str) -> bool:
    """Headings and categories may be short questions, or end in an abbreviation."""
    if not ends_sentence(text):
        return False
    return len(text.split()) > 8 or not (text[-1] in "?!" or _ABBREVIATION.search(text))


def _leads_to_prose(below: list[str]) -> bool:
    """Whether a paragraph follows, after at most two subheadings."""
    first = next(itertools.dropwhile(_could_head, below), "")
    return bool(first[:1].strip()) and (len(first) >= LONG or ends_sentence(first.rstrip()))


def _is_item(line: str) -> bool:
    """Whether a line is an unindented list item."""
    return bool(line[:1].strip()) and len(line) < LONG and not ends_sentence(line.rstrip())
