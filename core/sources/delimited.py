"""Rows from CSV and TSV files, whatever their delimiter and way of quoting."""

import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator

from ..errors import PairsmithError
from .batch import Batch
from .blocks import line_blocks
from .files import SourceFile
from .grid import Row, grid_batches, known_names, usual_width
from .limits import RECORD_BYTES

_DELIMITERS = "\t,;|"
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 1 << 20
_QUOTING_LINES = 5000
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
_TAB_RECORD = re.compile(rf'(?:(?:{_QUOTED}|[^\t\n"]*+)\t)*+(?:{_QUOTED}|[^\t\n"]*+)\n')
_OPEN_RECORD = re.compile(rf'(?:(?:{_QUOTED}|[^\t\n"]*+)\t)*+"(?:[^"\t]|"")*+')


def delimited_batches(file: SourceFile, expected: Collection[str]) -> Iterator[Batch]:
    csv.field_size_limit(max(csv.field_size_limit(), RECORD_BYTES))
    with file.text() as stream:
        blocks = line_blocks(stream, file.name)
        lines: Iterator[str] = (f"{line}\n" for _, block in blocks for line in block)
        sample = _ahead(lines, _SAMPLE_LINES)
        if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0])):  # Excel's hint
            delimiter, sample[0] = declared[1], "\n"
        else:
            delimiter = _delimiter(sample, file.suffix, expected)
        lines = itertools.chain(sample, lines)
        if delimiter == "\t":
            rows = _tab_rows(lines, file.name)
        else:
            first = next((line for line in sample if delimiter in line), "")
            padded = known_names(first.split(f"{delimiter} "), expected) > 1
            rows = _quoted_rows(lines, delimiter, file.name, 0, padded)
        yield from grid_batches(rows, file.name, "line", expected, ragged=delimiter == "\t")


def _ahead(lines: Iterator[str], count: int) -> list[str]:
    taken, size = [], 0
    for line in itertools.islice(lines, count):
        taken.append(line)
        if (size := size + len(line)) > _SAMPLE_CHARACTERS:
            break
    return taken


def _delimiter(sample: list[str], suffix: str, expected: Collection[str]) -> str:
    """The one that reveals a known header, else the one that cuts rows most evenly."""
    lines = [line[:_SAMPLE_CHARACTERS] for line in sample if line.strip()]

    def merit(delimiter: str) -> tuple[int, float]:
        rows = list(csv.reader(lines, delimiter=delimiter))
        if delimiter == "\t" and all("\t" in line for line in lines):
            rows = [line.split("\t") for line in lines]  # its quotes may be bare
        known = max(known_names(row, expected) for row in rows[:10])
        width = usual_width(rows)
        # Prose has no tabs. It has the other marks, but unevenly and with a space behind them.
        even = sum(len(row) > 1 if delimiter == "\t" else len(row) == width > 1 for row in rows)
        spaced = sum(any(cell[:1] == " " for cell in row[1:]) for row in rows)
        fit = (even - spaced / 4) / len(rows) if even > len(rows) / 2 else 0
        return known if known > 1 else 0, fit

    if lines and not known_names([lines[0].strip('"\n')], expected):
        best = max(_DELIMITERS, key=merit)
        if any(merit(best)):
            return best
    return "," if suffix == ".csv" else "\t"


def _quoted_rows(
    lines: Iterable[str], delimiter: str, name: str, before: int, padded: bool = False
) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=padded)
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
            ahead = [line, *_ahead(lines, _QUOTING_LINES)]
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
    # The lines may stop inside a cell that has line breaks.
    if end < len(text) and not (end > len(text) // 2 and _OPEN_RECORD.fullmatch(text, end)):
        return False
    if records < text.count("\n", 0, end):
        # Two stray quotes look like one cell with line breaks, yet each line is a full row.
        return len({line.count("\t") for line in lines if line.strip()}) > 1 or "\t" not in text
    needless = any(not re.search(r'[\t",;]', cell[1:-1]) for cell in re.findall(_QUOTED, text))
    all_quoted = from_the_top and all('"' in line for line in lines if line.strip())
    return all_quoted or not needless
