"""From rows of cells, as a spreadsheet or delimited file has them, to named columns."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..errors import PairsmithError
from ..terminal import clip
from .batch import Batch, name_key
from .limits import BATCH_BYTES, BATCH_ROWS, COLUMNS

type Row = tuple[int, list[str]]
"""A line or row number, and its cells."""

_TOP_ROWS = 50
_NAME = re.compile(r"[^\W\d][\w.()#/-]*( [\w()#/-]+){0,2}(?<!\.)|Unnamed: \d+")


def grid_batches(
    rows: Iterable[Row], origin: str, unit: str, expected: Collection[str], ragged: bool = False
) -> Iterator[Batch]:
    """`ragged` lets a headerless file's rows run on past the usual width."""
    filled = (row for row in rows if any(map(str.strip, row[1])))
    top = []
    for number, cells in itertools.islice(filled, _TOP_ROWS):
        if len(cells) > COLUMNS:
            raise PairsmithError(f"{origin} has over {COLUMNS:,} columns. Check its format.")
        top.append((number, cells))
    if not top:
        return
    start, header = _header(top, origin, unit, expected)
    width = len(header) if header else usual_width([cells for _, cells in top])
    names = _names(header or [""] * width, origin, expected)
    numbers: list[int] = []
    block: list[list[str]] = []
    size = 0
    for number, cells in itertools.chain(top[start:], filled):
        if len(cells) != width:
            if any(map(str.strip, cells[width:])) and (header or not ragged):
                raise PairsmithError(
                    f"{origin}, {unit} {number} has {len(cells)} cells, but the table has {width} "
                    "columns. Put a text that holds the delimiter in double quotes."
                )
            cells = (cells + [""] * width)[:width]
        elif cells == header:  # files that were joined end to end
            continue
        numbers.append(number)
        block.append(cells)
        size += sum(map(len, cells)) + width
        if size > BATCH_BYTES or len(block) == BATCH_ROWS:
            yield _batch(names, block, origin, numbers, unit, bool(header))
            numbers, block, size = [], [], 0
    if block:
        yield _batch(names, block, origin, numbers, unit, bool(header))


def known_names(cells: Iterable[str], expected: Collection[str]) -> int:
    """How many different expected names are among the cells."""
    keys = {name_key(name) for name in expected if not name.isdecimal()}
    return len(keys.intersection(name_key(cell) for cell in cells if len(cell) < 200))


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The commonest number of cells, and of two as common the greater."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _batch(
    names: list[str], rows: list[list[str]], origin: str, numbers: list[int], unit: str, head: bool
) -> Batch:
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    return Batch(columns, origin, numbers, unit, head)


def _header(
    top: list[Row], origin: str, unit: str, expected: Collection[str]
) -> tuple[int, list[str] | None]:
    """Where the data starts, and the header if there is one. Titles above it are passed over."""
    rows = [[cell.strip() for cell in cells if cell.strip()] for _, cells in top]
    width = usual_width(rows)
    full = [at for at, cells in enumerate(rows) if len(cells) >= width]
    for at, cells in enumerate(rows[: full[:2][-1] + 1]):
        known = known_names(cells, expected)
        if known > 1 or (known and at == full[0] and _all_names(cells)):
            return at + 1, top[at][1]
    first, below = rows[full[0]], rows[full[0] + 1 :]
    if not _all_names(first) or any(name.isdecimal() for name in expected):
        return 0, None
    if " " not in "".join(first) and sum(map(_all_names, below)) * 5 <= len(below):
        return full[0] + 1, top[full[0]][1]
    raise PairsmithError(
        f"{origin}, {unit} {top[full[0]][0]} ({clip(', '.join(first), 60)}) could be a header "
        "or data. If it is a header, give the columns by name; if not, by number, or add a header."
    )


def _all_names(cells: Sequence[str]) -> bool:
    return all(len(cell) <= 40 and _NAME.fullmatch(cell) for cell in cells)


def _names(header: Sequence[str], origin: str, expected: Collection[str]) -> list[str]:
    keys = set(map(name_key, expected))
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = cell.strip() or str(position)
        if name in names and name_key(name) in keys:
            raise PairsmithError(f"{origin} has two columns named {name!r}. Rename one.")
        while name in names:
            name += f" ({position})"
        names[name] = None
    return list(names)
