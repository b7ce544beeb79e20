"""Plain text, whose headings are `== marked ==`, Wiki-727K separators or bare lines."""

import itertools
import re

from .document import Part
from .headings import find_headings, without_categories
from .prose import LONG, ends_sentence, prose

EQUALS_HEADING = re.compile(r"\n(==++(?=[^\n]*?[^\s=])[^\n]*==)[ \t]*+(?=\n|\Z)")
WIKI727K_HEADING = re.compile(r"^========,(\d),(.*)$", re.MULTILINE)
_PLACEHOLDER = re.compile(r"\*\*\*(?:LIST|formula|codice)\*\*\*")
# Wikipedia's plain-text API spills a formula over indented lines, a symbol each, then its TeX.
_FORMULA = re.compile(r"\n  \n((?:    [^\n]*+\n)++)(?:  )?")
_WRAP_WIDTHS = range(50, 121)
_RULE = re.compile(r"^[ \t]*+[-=_*~]{3,}+[ \t]*+(?:\n|\Z)", re.MULTILINE)


def equals_heading(line: str) -> tuple[int, str]:
    """The level and text of a line such as `=== Early life ===`."""
    level = min(len(line) - len(line.lstrip("=")), len(line) - len(line.rstrip("=")))
    return level, line[level:-level].strip()


def parse_equals(text: str) -> list[Part]:
    lead, *rest = EQUALS_HEADING.split("\n" + _FORMULA.sub(_symbols, text))
    bodies = [body.split("\n") for body in (lead, *rest[1::2])]
    if _is_wrapped(bodies):
        bodies = [_unwrapped(body) for body in bodies]
    return _parts([(0, ""), *map(equals_heading, rest[::2])], bodies)


def parse_wiki727k(text: str) -> list[Part]:
    """The format keeps no paragraph breaks, so each line, a sentence, counts as a paragraph."""
    lead, *rest = WIKI727K_HEADING.split(text)
    headings = [(0, "")] + [
        (int(level), "" if level == "1" else heading.strip().removesuffix("."))
        for level, heading in zip(rest[::3], rest[1::3], strict=True)
    ]
    parts = []
    for (level, heading), body in zip(headings, [lead, *rest[2::3]], strict=True):
        lines = _filled(body.split("\n"))
        kept = [line for line in lines if not _PLACEHOLDER.search(line)]
        parts.append(Part(level, heading, kept, len(lines) - len(kept)))
    return parts


def parse_bare(text: str) -> list[Part]:
    """Bare headings show no level, so all are taken as top-level."""
    whole = _RULE.sub("\n", _FORMULA.sub(_symbols, text)).split("\n")
    if _is_wrapped([whole]):
        whole = _unwrapped(whole)
    lines = without_categories(whole)
    starts = find_headings(lines)
    bodies = [lines[a + 1 : b] for a, b in itertools.pairwise([-1, *starts, len(lines)])]
    # One leading space is what is left of a list marker; an indented paragraph has more.
    unlisted = [
        [f"*{line}" if line[:1] == " " and line[1:2].strip() else line for line in body]
        for body in bodies
    ]
    *parts, last = _parts([(0, ""), *((1, lines[at].strip()) for at in starts)], unlisted)
    return [*parts, last._replace(skipped=last.skipped + len(_filled(whole[len(lines) :])))]


def _parts(headings: list[tuple[int, str]], bodies: list[list[str]]) -> list[Part]:
    filled = [_filled(body) for body in bodies]
    punctuated = any(ends_sentence(line) for lines in filled for line in lines)
    return [
        Part(level, heading, kept := prose(lines, punctuated), len(lines) - len(kept))
        for (level, heading), lines in zip(headings, filled, strict=True)
    ]


def _filled(lines: list[str]) -> list[str]:
    return list(filter(None, map(str.strip, lines)))


def _symbols(formula: re.Match[str]) -> str:
    symbols, is_formula, _ = formula[1].rpartition("    {\\")
    return " ".join(symbols.split()) if is_formula else formula[0]


def _is_wrapped(bodies: list[list[str]]) -> bool:
    """Whether lines were broken at a fixed width: most full lines stop in mid-sentence."""
    if any(len(line) >= LONG for lines in bodies for line in lines):
        return False
    breaks = [
        not ends_sentence(line.rstrip())
        for lines in bodies
        for line, following in itertools.pairwise(lines)
        if len(line) in _WRAP_WIDTHS and following.strip()
    ]
    continued = any(
        len(line) in _WRAP_WIDTHS
        and following.lstrip()[:1].islower()
        and not ends_sentence(line.rstrip())
        for lines in bodies
        for line, following in itertools.pairwise(lines)
    )
    return continued and 2 * sum(breaks) > len(breaks)


def _unwrapped(lines: list[str]) -> list[str]:
    """Each paragraph on one line. A short line ends one, as it would not have been wrapped."""
    joined: list[list[str]] = []
    full = False
    for line in lines:
        if full and line.strip():
            joined[-1].append(line.strip())
        else:
            joined.append([line.strip()])
        full = len(line.rstrip()) >= 40
    return [" ".join(pieces) for pieces in joined]
