"""Relevance judgements, in BEIR's three columns or TREC's four."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..arrays import Ints
from ..errors import PairsmithError
from .batch import Batch
from .blocks import line_blocks
from .files import SourceFile
from .grid import grid_batches
from .tables import TABLE_SUFFIXES, read_table

if TYPE_CHECKING:
    from ..runtime import Runtime

_QUERY = ("query-id", "qid", "query", "topic")
_DOCUMENT = ("corpus-id", "doc-id", "document-id", "docno", "pid", "did", "document")
_SCORE = ("score", "relevance", "rel", "label", "grade")
EXPECTED = (*_QUERY, *_DOCUMENT, *_SCORE)
_SPACED = re.compile(r"(?!.*\t.*\t)[^\s,;|]+(\s+\S*[^\s,;|]){1,2}\s+-?[\d.]+")
_NUMBER = r"^0*(\d+)(\.0+)?$"


@dataclass(frozen=True)
class Judgements:
    """Positions in the queries and the corpus. Only a score above 0 marks a positive."""

    queries: Ints
    documents: Ints
    scores: NDArray[np.float64]


def qrels_batches(file: SourceFile, runtime: Runtime) -> Iterator[Batch]:
    if file.suffix in (".csv", ".tsv") or file.suffix not in TABLE_SUFFIXES:
        with file.text() as stream:
            head = [line.strip() for line in stream.read(4096).splitlines() if line.strip()]
        if sum(bool(_SPACED.fullmatch(line)) for line in head) > len(head) / 2:
            return _spaced(file, runtime)
    return read_table(file, runtime, EXPECTED)


def _spaced(file: SourceFile, runtime: Runtime) -> Iterator[Batch]:
    """TREC separates columns by any white space."""
    file.record(runtime)
    with file.text() as stream:
        rows = (
            (number, line.split())
            for first, lines in line_blocks(stream, file.name)
            for number, line in enumerate(lines, first)
        )
        yield from grid_batches(rows, file.name, "line", EXPECTED)


def read_judgements(
    batches: Iterable[Batch], query_ids: pa.Array, document_ids: pa.Array
) -> Judgements:
    """Looks up all ids at once, since each look-up hashes the whole corpus."""
    places, queries, documents, scores = [], [], [], []
    for batch in batches:
        query, document, score = _roles(batch)
        queries.append(batch.texts(query))
        documents.append(batch.texts(document))
        scores.append(batch.numbers(score) if score else np.ones(len(batch)))
        for row in np.flatnonzero(np.isnan(scores[-1])).tolist():
            raise PairsmithError(f"{batch.where(row)} has no score. Write 1, or 0 if not relevant.")
        places.append(replace(batch, columns={}, positions=np.array(batch.positions)))
    return Judgements(
        _positions(queries, query_ids, places, "query", "queries lack"),
        _positions(documents, document_ids, places, "document", "corpus lacks"),
        np.concatenate(scores),
    )


def _roles(batch: Batch) -> tuple[str, str, str | None]:
    names = batch.names
    if not batch.headed and len(names) == 4:
        return names[0], names[2], names[3]
    if not batch.headed and len(names) in (2, 3):
        return names[0], names[1], names[2] if len(names) == 3 else None
    score = batch.find(*_SCORE) if len(names) == 2 else batch.pick(None, _SCORE)
    return batch.pick(None, _QUERY), batch.pick(None, _DOCUMENT), score


def _positions(
    parts: list[pa.Array], ids: pa.Array, places: list[Batch], kind: str, lack: str
) -> Ints:
    asked = pc.utf8_trim_whitespace(pa.concat_arrays(parts)).cast(ids.type)
    found = pc.index_in(asked, ids)
    if found.null_count:
        # An id that was stored as a number has lost the zeros of 007, or gained that of 7.0.
        asked_numbers, numbers = (
            pc.replace_substring_regex(i, _NUMBER, r"\1") for i in (asked, ids)
        )
        if pc.count_distinct(numbers) == pc.count_distinct(ids):
            found = pc.index_in(asked_numbers, numbers)
    if found.null_count:
        row = pc.index(found.is_null(), True).as_py()
        missing, others = asked[row].as_py(), found.null_count - 1
        for batch in places:
            if row < len(batch):
                break
            row -= len(batch)
        raise PairsmithError(
            f"{batch.where(row)} names {kind} {missing!r}, which the {lack}"
            + (f", and {others:,} more judgements have the same fault" if others else "")
            + f". Add the {kind}, or remove the judgement."
        )
    positions: Ints = found.to_numpy().astype(np.int64)
    return positions
