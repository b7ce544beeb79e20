"""Putting anyone's text into Markdown so that it stays text."""

import re
from collections.abc import Iterable, Sequence

from ..core.terminal import cell, printable

# An underscore inside a word is not emphasis, so `not_relevant` can stay as it is.
_SPECIAL = re.compile(r"[\\`*\[\]|~$#{}]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def text(value: object) -> str:
    """One line of plain text."""
    line = printable(" ".join(cell(value).split()))
    return _NUMBERED.sub(r"\1\\\2", _SPECIAL.sub(r"\\\g<0>", line)).translate(_ENTITIES)


def sentence(phrase: str) -> str:
    """A phrase as a sentence of plain text."""
    return text(f"{phrase[:1].upper()}{phrase[1:].removesuffix('.')}.")


def code(name: str) -> str:
    """A name in code type, or as plain text if it could break out of that."""
    return f"`{name}`" if re.fullmatch(r"[\w./@+-]+", name) else text(name)


def fenced(content: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    return f"{fence}{language}\n{printable(content).strip()}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    body = list(rows)
    rules = [
        "--:"
        if any(isinstance(value, int | float) for row in body for value in row[n : n + 1])
        else "---"
        for n in range(len(header))
    ]
    lines = [map(text, header), rules, *(map(text, row) for row in body)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
