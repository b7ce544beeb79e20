"""Rows from JSON Lines, or from one JSON document."""

import itertools
import json
import reprlib
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from ..arrays import few_true, spans
from ..errors import PairsmithError
from .batch import Batch
from .blocks import line_blocks
from .files import SourceFile
from .limits import BATCH_BYTES, BATCH_ROWS, COLUMNS, RECORD_BYTES, WHOLE_FILE_BYTES, check_whole

_TYPES = {str: pa.string(), int: pa.int64()}


def json_batches(file: SourceFile) -> Iterator[Batch]:
    """The content tells which of the two forms it is, as `.json` is used for both."""
    with file.text() as stream:
        top = filter(None, map(str.strip, iter(lambda: stream.readline(RECORD_BYTES), "")))
        first, second = next(top, ""), next(top, "")
    rows = first.endswith(("}", "]", '"')) and first[0] == second[:1]
    claimed = file.suffix != ".json" and first != "{" and not first.startswith("[")
    return _lines(file) if rows or claimed else _document(file)


def _regular_lines(file: SourceFile, known: dict[str, None]) -> Generator[Batch, None, int | None]:
    """Arrow's faster parser, while the rows hold only texts and integers under the same keys.

    Returns how many lines it took, or None for all.
    """
    from pyarrow import json as arrow

    done, types = 0, {}
    with file.text() as stream:
        while block := stream.buffer.read(BATCH_BYTES) + stream.buffer.readline(RECORD_BYTES):
            codes = np.frombuffer(block, np.uint8)
            starts = np.append(0, few_true(codes[:-1] == ord("\n")) + 1)
            if len(block) > RECORD_BYTES or (codes[starts] != ord("{")).any():
                return done
            try:
                if not done:
                    row = orjson.loads(block.partition(b"\n")[0])
                    types = {key: _TYPES[type(value)] for key, value in row.items()}
                table = arrow.read_json(
                    pa.BufferReader(block),
                    arrow.ReadOptions(use_threads=False, block_size=len(block) + 1),
                    arrow.ParseOptions(pa.schema(types), unexpected_field_behavior="error"),
                )
                table.validate(full=True)
            except ValueError, KeyError, pa.ArrowException:
                return done
            if len(table) != len(starts) or len(types) > COLUMNS:
                return done
            known.update(dict.fromkeys(types))
            columns = dict(zip(types, table.columns, strict=True))
            yield Batch(columns, file.name, range(done + 1, done + len(table) + 1), "line")
            done += len(table)
    return None


def _lines(file: SourceFile) -> Iterator[Batch]:
    known: dict[str, None] = {}
    if (done := (yield from _regular_lines(file, known))) is None:
        return
    with file.text() as stream:
        for start, block in line_blocks(stream, file.name):
            first, lines = max(start, done + 1), block[max(done + 1 - start, 0) :]
            numbers: Sequence[int] = range(first, first + len(lines))
            try:
                records = list(map(orjson.loads, lines))
            except orjson.JSONDecodeError:
                numbers = [n for n in numbers if lines[n - first].strip()]
                records = [_parse(lines[n - first], file.name, n) for n in numbers]
            for span in spans(len(records), BATCH_ROWS):
                yield _batch(records[span], known, file.name, numbers[span], "line")


def _document(file: SourceFile) -> Iterator[Batch]:
    with file.text() as stream:
        text = stream.read(WHOLE_FILE_BYTES + 1)
    check_whole(file.name, len(text))
    records = _records(_parse(text, file.name, 1)) if text.strip() else []
    del text
    known: dict[str, None] = {}
    for span in spans(len(records), BATCH_ROWS):
        numbers = range(span.start + 1, span.stop + 1)
        yield _batch(records[span], known, file.name, numbers, "record")


def _records(document: Any) -> list[Any]:
    """A list of rows as it is, or the rows of `{"data": [...]}` or of a mapping of columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if values and all(isinstance(v, dict) and "".join(v).isdecimal() for v in values):
        values = [list(column.values()) for column in values]  # as pandas writes a table
    lists = [value for value in values if isinstance(value, list)]
    if len(lists) == 1 and lists[0] and isinstance(lists[0][0], dict):
        return lists[0]
    if len(lists) == len(values) and len(set(map(len, lists))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
    return [document]


def _parse(text: str, name: str, line: int) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        fault = f"{name}, line {line + error.lineno - 1} is not valid JSON: {error.msg}."
    try:
        # Python writes a missing number as NaN, which JSON itself lacks.
        value = json.loads(text.lstrip("\ufeff"), parse_constant=lambda _: None)
        orjson.dumps(value)
    except ValueError, RecursionError, TypeError:
        raise PairsmithError(f"{fault} Mend or remove it.") from None
    return value


def _batch(
    records: list[Any], known: dict[str, None], name: str, numbers: Sequence[int], unit: str
) -> Batch:
    """`known` gathers the file's keys, so that a column outlasts a run of rows without it."""
    headed = isinstance(records[0], dict)
    if set(map(type, records)) != {dict}:
        for number, record in zip(numbers, records, strict=True):
            if isinstance(record, dict) != headed or not isinstance(record, dict | list | str):
                raise PairsmithError(
                    f"{name}, {unit} {number} is {reprlib.repr(record)}. "
                    'Each row must be an object, such as {"text": "..."}.'
                )
        cells = ([record] if isinstance(record, str) else record for record in records)
        records = [{str(n): cell for n, cell in enumerate(row, 1)} for row in cells]
    known.update(dict.fromkeys(itertools.chain.from_iterable(records)))
    if len(known) > COLUMNS:
        raise PairsmithError(
            f"{name} has more than {COLUMNS:,} different keys. Give each row the same keys, "
            'such as {"id": "...", "text": "..."}.'
        )
    columns = {key: [record.get(key) for record in records] for key in known}
    return Batch(columns, name, numbers, unit, headed)
