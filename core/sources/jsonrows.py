"""Rows from JSON Lines, or from one JSON document."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from ..arrays import spans
from ..errors import PairsmithError
from ..terminal import clip
from .batch import Batch
from .blocks import line_blocks
from .files import SourceFile
from .limits import BATCH_ROWS, COLUMNS, WHOLE_FILE_BYTES
from .streams import HEAD_BYTES


def json_batches(file: SourceFile) -> Iterator[Batch]:
    """The content tells which of the two forms it is, as `.json` is used for both."""
    with file.text() as stream:
        head = stream.read(HEAD_BYTES).lstrip()
    first, _, rest = head.partition("\n")
    closed = first.rstrip().endswith(("}", "]")) and not rest.lstrip().startswith((",", "]"))
    if (closed and rest.strip()) or (file.suffix != ".json" and not re.match(r"\[|{\s*$", first)):
        return _lines(file)
    return (
        _lines(file)
        if head[:1] == "{" and len(first) > HEAD_BYTES // 2 and _has_lines(file)
        else _document(file)
    )


def _has_lines(file: SourceFile) -> bool:
    with file.text() as stream:
        stream.readline(WHOLE_FILE_BYTES)
        return stream.read(1) == "{"


def _lines(file: SourceFile) -> Iterator[Batch]:
    known: dict[str, None] = {}
    with file.text() as stream:
        for first, lines in line_blocks(stream, file.name):
            numbers: Sequence[int] = range(first, first + len(lines))
            try:
                records = list(map(orjson.loads, lines))
            except orjson.JSONDecodeError:
                numbers = [n for n in numbers if lines[n - first].strip()]
                records = [_parse(lines[n - first], file.name, n) for n in numbers]
            if records:
                yield _batch(records, known, file.name, numbers, "line")


def _document(file: SourceFile) -> Iterator[Batch]:
    with file.text() as stream:
        text = stream.read(WHOLE_FILE_BYTES + 1)
    if len(text) > WHOLE_FILE_BYTES:
        raise PairsmithError(
            f"{file.name} is one JSON document of over {WHOLE_FILE_BYTES >> 20} MB. "
            "Save it as JSON Lines or parquet, which are read a little at a time."
        )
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
    lists = [value for value in values if isinstance(value, list)]
    if len(lists) == 1 and lists[0] and isinstance(lists[0][0], dict):
        return lists[0]
    if lists == values and len(set(map(len, lists))) == 1:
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
    except (ValueError, RecursionError, TypeError):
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
                    f"{name}, {unit} {number} is {clip(repr(record), 60)}. "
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
