"""Rows from a spreadsheet."""

import html
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

from ..errors import PairsmithError
from .batch import Batch, as_text
from .files import SourceFile
from .grid import Row, grid_batches, known_names
from .limits import SHEET_CELLS, check_expansion, check_whole

type Formulas = dict[int, dict[int, str]]
"""By row number and column position."""

_SHEET = re.compile(r"xl/worksheets/sheet(\d+)\.xml")
_UNCOMPUTED = re.compile(rb'<c r="([A-Z]+)(\d+)"[^<>]*><f>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>')


def workbook_batches(file: SourceFile, expected: Collection[str]) -> Iterator[Batch]:
    """Every sheet whose header has expected names, else the only sheet that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook

    content = file.read_bytes()
    try:
        formulas = _inspected(content, file) if content.startswith(b"PK") else {}
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
        sheets = dict(enumerate(map(load, workbook.sheet_names), 1))
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise PairsmithError(f"{file.name} is not a sound workbook: {error}.") from None
    sheets = {number: sheet for number, sheet in sheets.items() if sheet.height}
    known = {
        number: max(known_names(row, expected) for _, row in itertools.islice(_rows(sheet, {}), 20))
        for number, sheet in sheets.items()
    }
    enough = min(max(known.values(), default=0), 2)
    chosen = {number: sheet for number, sheet in sheets.items() if known[number] >= enough}
    if not enough and len(chosen) > 1:
        chosen = {number: sheet for number, sheet in chosen.items() if sheet.width > 1}
        if len(chosen) != 1:
            raise PairsmithError(
                f"{file.name} has the sheets {', '.join(s.name for s in sheets.values())}, and "
                "no header shows which holds the data. Name the columns, or keep one sheet."
            )
    for number, sheet in chosen.items():
        origin = f"{file.name} ({sheet.name})" if len(sheets) > 1 else file.name
        yield from grid_batches(_rows(sheet, formulas.get(number, {})), origin, "row", expected)


def _rows(sheet: Any, formulas: Formulas) -> Iterator[Row]:
    for number, values in enumerate(sheet.iter_rows(), 1):
        cells = list(map(as_text, values))
        for position, formula in formulas.get(number, {}).items():
            if 0 <= (at := position - sheet.start[1]) < len(cells):
                cells[at] = cells[at] or formula
        yield number, cells


def _inspected(content: bytes, file: SourceFile) -> dict[int, Formulas]:
    """Refuse what calamine would fill memory with, and find each sheet's formulas with no value.

    Libraries store a text such as =1+1 as a formula, which calamine reads as an empty cell.
    """
    archive, found = zipfile.ZipFile(io.BytesIO(content)), {}
    size = sum(part.file_size for part in archive.infolist())
    check_expansion(file.name, file.size, size)
    check_whole(file.name, size)
    for sheet in filter(None, map(_SHEET.fullmatch, archive.namelist())):
        xml = archive.read(sheet[0])
        if wide := set(re.findall(rb' r="([A-Z]{2,3})\d+"[^<>/]*>', xml)):
            height = max(int(row[1]) for row in re.finditer(rb' r="[A-Z]+(\d+)"[^<>/]*>', xml))
            if height * max(map(_position, wide)) > SHEET_CELLS:
                raise PairsmithError(
                    f"{file.name} has a sheet that spans over {SHEET_CELLS:,} cells. "
                    "Clear any stray cell far from the table, or save it as CSV."
                )
        formulas: Formulas = {}
        for column, row, formula in _UNCOMPUTED.findall(xml) if b"<f>" in xml else ():
            typed = "=" + html.unescape(formula.decode(errors="replace"))
            formulas.setdefault(int(row), {})[_position(column)] = typed
        found[int(sheet[1])] = formulas
    return found


def _position(letters: bytes) -> int:
    """0 for column A, 26 for AA."""
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1
