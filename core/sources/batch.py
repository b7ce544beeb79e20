"""Some rows of a table, with what it takes to name one of them in a message."""

import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..arrays import Ints
from ..errors import PairsmithError, unknown_name
from ..terminal import clip

type Values = Sequence[Any] | pa.Array | pa.ChunkedArray
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+,(\d{1,2}|\d{4,})|0,\d+)")


def name_key(name: str) -> str:
    """What is left of a column's name to compare: `Query ID` is `query-id`."""
    return re.sub(r"[\s_\ufeff-]+", "", name).casefold()


def as_text(value: object) -> str:
    """A single value as a person typed it: a spreadsheet stores the id 7 as 7.0."""
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value)


@dataclass(frozen=True)
class Batch:
    """Columns stay as they were parsed, and only those that are asked for are converted."""

    columns: Mapping[str, Values]
    origin: str
    positions: Sequence[int] | Ints
    """Each row's line or row number in `origin`, from 1."""
    unit: str = "row"
    headed: bool = True
    """Without a header, the columns are named "1", "2" and so on."""
    split: str | None = None

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def where(self, row: int) -> str:
        return f"{self.origin}, {self.unit} {self.positions[row]}"

    def find(self, *candidates: str) -> str | None:
        """The column that the first matching candidate names, whatever its case and spaces."""
        known = {name_key(name): name for name in reversed(self.names)}
        for candidate in candidates:
            if candidate in self.columns:
                return candidate
            if name_key(candidate) in known:
                return known[name_key(candidate)]
        return None

    def pick(self, given: str | None, candidates: Iterable[str], flag: str | None = None) -> str:
        """The column that the user gave by name or number, else the first of the usual names."""
        usual = list(candidates)
        if (found := self.find(*([given] if given else usual))) is not None:
            return found
        if given and given.isdecimal() and 1 <= int(given) <= len(self.names):
            return self.names[int(given) - 1]
        shown = [clip(name, 40) for name in self.names[:30]]
        if not self.headed:
            fix = f"give {flag} a number from 1 to {len(self.names)}" if flag else "remove columns"
            raise PairsmithError(
                f"{self.origin} has no header that names a column {given or usual[0]!r}. "
                f"Add a header, or {fix}."
            )
        if given:
            raise PairsmithError(f"{self.origin}: {unknown_name('column', given, shown)}")
        fix = f"Name the right one with {flag}." if flag else "Rename the right one."
        raise PairsmithError(
            f"{self.origin} has no column {usual[0]!r}. It has: {', '.join(shown)}. {fix}"
        )

    def values(self, name: str) -> Sequence[Any]:
        column = self.columns[name]
        return column if isinstance(column, Sequence) else list(column.to_pylist())

    def strings(self, name: str) -> list[str]:
        """A column as texts. A missing value reads as empty."""
        values = self.values(name)
        if set(map(type, values)) <= {str}:
            return list(values)
        for row, value in enumerate(values):
            if isinstance(value, list | dict | bytes):
                raise PairsmithError(
                    f"{self.where(row)}: {name!r} holds {reprlib.repr(value)}, not a text."
                )
        return [as_text(value) for value in values]

    def texts(self, name: str) -> pa.Array:
        """`strings`, as an Arrow array."""
        column = self.columns[name]
        if isinstance(column, Sequence) or column.type not in (pa.string(), pa.large_string()):
            return pa.array(self.strings(name), pa.string())
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        return (column.fill_null("") if column.null_count else column).cast(pa.string())

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column as numbers, NaN where a value is missing."""
        values = self.values(name)
        try:
            return np.array(values, np.float64).reshape(len(self))
        except ValueError, TypeError:
            return np.array([self._number(name, row, v) for row, v in enumerate(values)])

    def table(self) -> pa.Table:
        """Every column. One that mixes kinds of value becomes text."""
        arrays = {}
        for name, column in self.columns.items():
            try:
                arrays[name] = pa.array(column) if isinstance(column, Sequence) else column
            except pa.ArrowException, OverflowError:
                arrays[name] = pa.array(map(as_text, column), pa.string())
        return pa.table(arrays)

    def _number(self, name: str, row: int, value: object) -> float:
        text = reprlib.repr(value) if isinstance(value, list | dict) else as_text(value).strip()
        try:
            return float(
                text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text or "nan"
            )
        except ValueError:
            raise PairsmithError(
                f"{self.where(row)}: {name!r} is {clip(text, 60)!r}. Write a number, such as 0.5."
            ) from None
