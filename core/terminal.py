"""Printing that keeps users' text as text: no markup, no control characters."""

import re
import sys
from collections.abc import Iterable, Sequence

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with each control character spelled out, as in `\\x1b`."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def clip(text: str, length: int) -> str:
    """The text on one line, cut to `length` characters."""
    line = " ".join(text.split())
    return line if len(line) <= length else line[: length - 1] + "…"


def cell(value: object) -> str:
    """A value as a table shows it."""
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else str(value)


def say(text: str = "") -> None:
    print(printable(text))


def tell(text: str) -> None:
    """A message for the person, kept apart from the command's result."""
    print(printable(text), file=sys.stderr)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    body = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, name in enumerate(header):
        numeric = any(isinstance(row[position], int | float) for row in body)
        table.add_column(
            Text(printable(name)), justify="right" if numeric else "left", overflow="fold"
        )
    for row in body:
        table.add_row(*(Text(printable(cell(value))) for value in row))
    say(f"\n{title}")
    Console(width=None if sys.stdout.isatty() else 160).print(table)
