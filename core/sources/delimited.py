"""Rows from CSV and TSV files, whatever their delimiter and way of quoting."""

import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator

from ..errors import PairsmithError
from .batch import Batch, name_key
from .blocks import line_blocks
from .files import SourceFile
from .grid import Row, grid_batches, usual_width
from .limits import RECORD_BYTES

_DELIMITERS = "\t,;|"
_SAMPLE_LINES = 200
_QUOTING_LINES = 5000
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
_TAB_RECORD = re.compile(rf'(?:(?:{_QUOTED}|[^\t\n"]*+)\t)*+(?:{_QUOTED}|[^\t\n"]*+)\n')


def delimited_batches(file: SourceFile, expected: Collection[str]) -> Iterator[Batch]:
    csv.field_size_limit(max(csv.field_size_limit(), RECORD_BYTES))
    with file.text() as stream:
        blocks = line_blocks(stream, file.name)
        lines: Iterator[str] = (f"{line}\n" for _, block in blocks for line in block)
        sample = list(itertools.islice(lines, _SAMPLE_LINES))
        if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0])):  # Excel's hint
            delimiter, sample[0] = declared[1], "\n"
        else:
            delimiter = _delimiter(sample, file.suffix, expected)
        lines = itertools.chain(sample, lines)
        if delimiter == "\t":
            rows = _tab_rows(lines, file.name)
        else:
            rows = _quoted_rows(lines, delimiter, file.name, 0)
        yield from grid_batches(rows, file.name, "line", expected, ragged=delimiter == "\t")


def _delimiter(sample: list[str], suffix: str, expected: Collection[str]) -> str:
    """The one that reveals a known header, else the one that cuts rows most evenly."""
    keys = {name_key(name) for name in expected if not name.isdecimal()}

    def merit(delimiter: str) -> tuple[int, float]:
        quoting = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
        rows = [row for row in csv.reader(sample, delimiter=delimiter, quoting=quoting) if row]
        known = max((sum(name_key(c) in keys for c in row) for row in rows[:10]), default=0)
        width = usual_width(rows)
        # Prose has commas, semicolons and bars of its own, but no tabs.
        even = sum(len(row) > 1 if delimiter == "\t" else len(row) == width > 1 for row in rows)
        share = even / max(len(rows), 1)
        spaced = sum(cell[:1] == " " for row in rows for cell in row[1:]) / max(len(rows), 1)
        return known * (known > 1), share * (share > 0.5) - min(spaced, 1) / 4 * (share > 0.5)

    default = "," if suffix == ".csv" else "\t"
    best = max(_DELIMITERS, key=merit)
    first = next((line for line in sample if line.strip()), "")
    alone = name_key(first.strip('"\n')) in keys
    return best if any(merit(best)) and not (alone and not merit(best)[0]) else default


def _quoted_rows(lines: Iterable[str], delimiter: str, name: str, before: int) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    start = before + 1
    try:
        for cells in reader:
            yield start, cells
            start = before + reader.line_num + 1
    except csv.Error as error:
        raise PairsmithError(
            f"{name}, line {start}: a quoted text does not end where its cell does ({error}). "
            'Put the whole cell in quotes, and write each quote inside it as "".'
        ) from None


def _tab_rows(lines: Iterator[str], name: str) -> Iterator[Row]:
    """Some programs quote cells as CSV does, and others write quotes as ordinary characters.

    The lines from the first quote onward tell which, for the rest of the file.
    """
    number = 0
    for line in lines:
        if '"' in line:
            ahead = [line, *itertools.islice(lines, _QUOTING_LINES)]
            lines = itertools.chain(ahead, lines)
            if _is_quoted(ahead, number == 0):
                yield from _quoted_rows(lines, "\t", name, number)
                return
            break
        number += 1
        yield number, line[:-1].split("\t")
    for later, line in enumerate(lines, number + 1):
        yield later, line[:-1].split("\t")


def _is_quoted(lines: list[str], from_the_top: bool) -> bool:
    text, end, records = "".join(lines), 0, 0
    while match := _TAB_RECORD.match(text, end):
        end, records = match.end(), records + 1
    cut_short = len(lines) > _QUOTING_LINES and end > len(text) // 2 and text[end:].count('"') % 2
    if end < len(text) and not cut_short:
        return False
    if records < text.count("\n", 0, end):
        # Two stray quotes look like one cell with line breaks, yet each line is a full row.
        return len({line.count("\t") for line in lines if line.strip()}) > 1 or "\t" not in text
    needless = any(not re.search(r'[\t",;]', cell[1:-1]) for cell in re.findall(_QUOTED, text))
    all_quoted = from_the_top and all('"' in line for line in lines if line.strip())
    return all_quoted or not needless
