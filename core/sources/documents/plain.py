"""Plain text whose headings are Wiki-727K separators or bare lines, and wrapped lines."""

import itertools
import re

from .headings import find_headings, without_categories
from .lines import DEEPEST, OTHER, PARAGRAPH, UNSURE, Line
from .prose import LONG, ends_sentence

_SEPARATOR = re.compile(r"========,(\d),(.*)")
_PLACEHOLDER = re.compile(r"\*\*\*(?:LIST|formula|codice)\*\*\*")
_RULE = re.compile(r"^[ \t]*+[-=_*~]{3,}+[ \t]*+$", re.MULTILINE)
# What is left of a list marker is one space, and of a picture its options, as in "thumb|left|".
_LEFTOVER = re.compile(r" \S|[\w=.]{1,20}\|")
_FULL_LINE = 40
"""A shorter line ends its paragraph, as it would not have been wrapped."""
_WIDEST_WRAP = 120
_BARE_LEVEL = 2


def parse_wiki727k(text: str) -> list[Line]:
    """The format keeps no paragraph breaks, so each line, a sentence, counts as a paragraph."""
    lines: list[Line] = []
    for line in filter(None, map(str.strip, text.split("\n"))):
        if not (separator := _SEPARATOR.fullmatch(line)):
            lines.append((OTHER if _PLACEHOLDER.search(line) else PARAGRAPH, line))
        elif (level := int(separator[1])) > 1:  # level 1 is the "preface"
            lines.append((min(level, DEEPEST), separator[2].strip().removesuffix(".")))
    return lines


def parse_bare(text: str) -> list[Line]:
    """Bare headings show no level, so all are taken as top-level."""
    whole = unwrapped(_RULE.sub("", text)).split("\n")
    lines = without_categories(whole)
    kinds = [OTHER if _LEFTOVER.match(line) else UNSURE for line in lines]
    for at in find_headings(lines):
        kinds[at] = _BARE_LEVEL
    stripped = itertools.zip_longest(kinds, map(str.strip, whole), fillvalue=OTHER)
    return [(int(kind), str(line)) for kind, line in stripped if line]


def unwrapped(text: str) -> str:
    """The text with each paragraph on one line, if its lines were broken at a fixed width."""
    if not _is_wrapped(lines := text.split("\n")):
        return text
    joined: list[list[str]] = []
    full = False
    for line in map(str.strip, lines):
        heading = line.startswith("==")
        if full and line and not heading:
            joined[-1].append(line)
        else:
            joined.append([line])
        full = len(line) >= _FULL_LINE and not heading
    return "\n".join(map(" ".join, joined))


def _is_wrapped(lines: list[str]) -> bool:
    """Whether most full lines stop in mid-sentence, and go on in the next."""
    if max(map(len, lines)) >= LONG:
        return False
    full = [
        (line.rstrip(), following.lstrip())
        for line, following in itertools.pairwise(lines)
        if _FULL_LINE <= len(line) <= _WIDEST_WRAP and following.strip()
    ]
    cut = [following for line, following in full if not ends_sentence(line)]
    return 2 * len(cut) > len(full) and 3 * sum(not line[0].isupper() for line in cut) > len(cut)
