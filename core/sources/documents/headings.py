"""Finding headings that are bare lines, as in the rows of `wikimedia/wikipedia`."""

import re

from .prose import LONG, ends_sentence
from .references import heads_list

_LONGEST = 100
_MOST_WORDS = 14
_NOT_A_HEADING = re.compile(r"\A[-*•|!{}(,;:]|[,;=]\Z|[|{}]|://| = ")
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
    padded = ["", *lines, "", ""]
    found: list[int] = []
    previous = ""
    for at, line in enumerate(lines):
        if not (text := line.strip()):
            continue
        before, after = padded[at].strip(), padded[at + 2]
        if len(text) <= _LONGEST and not line[0].isspace() and _could_head(text):
            if heads_list(text):
                heading = True
            elif before:
                # Without a blank line above, only prose on both sides sets a heading apart.
                stacked = bool(found) and found[-1] == at - 1
                heading = (stacked or _is_sentence(before)) and _is_paragraph(after)
                heading = heading and not before.endswith(":")
            elif _is_item(after):
                # The first line of a list, unless nothing has announced one.
                announced = previous.endswith(":") or (
                    bool(found) and lines[found[-1]].strip() == previous
                )
                heading = not announced and len(text.split()) <= 4
            else:
                heading = True
            if heading:
                found.append(at)
        previous = text
    return found


def _could_head(text: str) -> bool:
    return (
        not _is_sentence(text)
        and len(text.split()) <= _MOST_WORDS
        and any(map(str.isalnum, text))
        and not _NOT_A_HEADING.search(text)
    )


def _is_sentence(text: str) -> bool:
    """Headings and categories may be short questions, or end in an abbreviation."""
    if not ends_sentence(text):
        return False
    return len(text.split()) > 8 or not (text[-1] in "?!" or _ABBREVIATION.search(text))


def _is_paragraph(line: str) -> bool:
    return (
        len(line) > _LONGEST
        and not line[0].isspace()
        and (len(line) >= LONG or ends_sentence(line.rstrip()))
    )


def _is_item(line: str) -> bool:
    """Whether a line is an unindented list item."""
    return (
        bool(line.strip())
        and not line[0].isspace()
        and len(line) < LONG
        and not ends_sentence(line.rstrip())
    )
