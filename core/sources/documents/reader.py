"""The document reader: any source, streamed as sections of prose paragraphs."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from ...ledger import Ledger, Stage
from ...settings import Source
from .document import Document, Reading, Record
from .parsing import Documents, markup_of, parse
from .records import read_records

if TYPE_CHECKING:
    from ...runtime import Runtime

_Task = tuple[list[Record], Ledger]
_TASK_BYTES = 2_000_000, 6_000_000
"""The first few tasks are small, so that a small input too is shared out."""
_TASK_RECORDS = 2000


def read_documents(
    source: Source, runtime: Runtime, reading: Reading | None = None, limit: int | None = None
) -> Iterator[Document]:
    """Those of the source's first `limit` documents that hold prose, in order."""
    for documents in map_documents(_as_they_are, source, runtime, reading, limit):
        yield from documents.each()


def map_documents[R](
    stage: Callable[[Documents, Ledger], R],
    source: Source,
    runtime: Runtime,
    reading: Reading | None = None,
    limit: int | None = None,
) -> Iterator[R]:
    """Run `stage` on each batch of documents, in the worker that parsed it.

    What the stage counts in the ledger that it is given is added to the run's.
    """
    # A builder passes itself, and its source may be too large to send to every worker.
    given = reading or Reading()
    settings = Reading(markup=given.markup, depth=given.depth, wikipedia=given.wikipedia)
    read = Stage("Read documents", "documents")
    with closing(read_records(source, runtime, given, read)) as records:
        tasks = _tasks(itertools.islice(records, limit), read)
        first = next(tasks)
        # Text with `==` headings is parsed in Arrow, faster than it could be sent to a process.
        native = all(markup_of(record, settings) == "equals" for record in first[0][:1])
        results = runtime.engine.map(
            partial(_work, stage, settings),
            itertools.chain([first], tasks),
            "native" if native else "python",
        )
        for result, stages in results:
            runtime.ledger.absorb(stages)
            yield result


def _as_they_are(documents: Documents, _: Ledger) -> Documents:
    return documents


def _tasks(records: Iterable[Record], read: Stage) -> Iterator[_Task]:
    """Counts travel with their task, so that they do not depend on how far the engine is ahead."""
    batch: list[Record] = []
    size = made = 0
    for record in itertools.chain(records, [None]):
        if record is not None:
            batch.append(record)
            size += len(record.content)
        if record is None or size >= _TASK_BYTES[made >= 8] or len(batch) >= _TASK_RECORDS:
            yield batch, Ledger([Stage(read.name, read.unit, read.seen, read.dropped)])
            batch, size, read.seen, read.dropped = [], 0, 0, {}
            made += 1


def _work[R](
    stage: Callable[[Documents, Ledger], R], reading: Reading, task: _Task
) -> tuple[R, list[Stage]]:
    records, ledger = task
    return stage(parse(records, reading, ledger), ledger), ledger.stages
