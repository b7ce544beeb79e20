"""A table of (anchor, positive) pairs."""

import ast
import json
import reprlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ..arrays import Ints, Mask
from ..errors import PairsmithError
from ..settings import Source
from .batch import Batch, as_text, name_key
from .columns import TextColumn
from .tables import read_table

if TYPE_CHECKING:
    from ..runtime import Runtime

ANCHORS = ("anchor", "query", "question", "sentence1", "text1", "question1", "claim", "source")
POSITIVES = (
    *("positive", "positives", "pos", "positive_passages", "answer", "answers", "document"),
    *("passage", "sentence2", "text2", "question2", "document_text", "target", "context"),
)
LABELS = ("label", "relevant", "relevance", "is_duplicate")
_LIST_OPENINGS = ("['", '["')
VERDICTS = {
    **dict.fromkeys(("true", "yes", "y", "relevant", "positive"), "1"),
    **dict.fromkeys(("false", "no", "n", "notrelevant", "irrelevant", "negative"), "0"),
}


@dataclass(frozen=True)
class Pairs:
    """One entry for each pair: a row with a list of positives gives several."""

    anchors: pa.Array
    positives: pa.Array
    relevant: Mask
    """False where the row's label says that the text is not a positive."""
    groups: pa.Array | None
    rows: Ints
    """The input record that each pair came from, counted from 1."""
    splits: dict[str, Ints]
    """The pairs in each of the source's own splits. Empty unless it has several."""
    columns: tuple[str, str]
    """The columns that were read as anchor and positive."""

    def __len__(self) -> int:
        return len(self.rows)


def read_pairs(
    source: Source,
    runtime: Runtime,
    anchor: str | None = None,
    positive: str | None = None,
    label: str | None = None,
    group: str | None = None,
    limit: int | None = None,
) -> Pairs:
    """Columns are given by name or number. Pairs with a blank side are dropped and counted."""
    expected = (*ANCHORS, *POSITIVES, *LABELS, *filter(None, (anchor, positive, label, group)))
    anchors, positives, groups = (TextColumn(runtime) for _ in range(3))
    relevant, rows, splits = [], [], defaultdict(list)
    stage, records, count = runtime.ledger.stage("Read pairs", "pairs"), 0, 0
    with runtime.progress.task("Reading pairs", limit) as task:
        for batch in read_table(source, runtime, expected, limit):
            first, second = _text_columns(batch, anchor, positive)
            owners, answers = _flattened(batch, second)
            questions = batch.strings(first)
            faults = {
                "blank anchor": _blank(questions)[owners],
                "blank positive": _blank(answers),
            }
            kept = stage.sift(len(owners), faults)
            owners = owners[kept]
            anchors.append(pa.array(questions, pa.large_string()).take(owners))
            positives.append(pa.array(answers, pa.large_string()).filter(kept))
            if group:
                groups.append(batch.texts(batch.pick(group, ())).take(owners))
            relevant.append(_relevant(batch, label, owners))
            rows.append(owners + records + 1)
            splits[batch.split].append(np.arange(count, count + len(owners)))
            records, count = records + len(batch), count + len(owners)
            task.advance(len(batch))
    own = len(splits) > 1 and None not in splits
    return Pairs(
        anchors.finish(),
        positives.finish(),
        np.concatenate(relevant),
        groups.finish() if group else None,
        np.concatenate(rows),
        {str(name): np.concatenate(parts) for name, parts in splits.items()} if own else {},
        (first, second),
    )


def _text_columns(batch: Batch, anchor: str | None, positive: str | None) -> tuple[str, str]:
    """By the user's word, else by the usual names, else the only two columns that there are."""
    first = batch.pick(anchor, ()) if anchor else batch.find(*ANCHORS)
    second = batch.pick(positive, ()) if positive else batch.find(*POSITIVES)
    others = [name for name in batch.names if name != batch.find(*LABELS)]
    # One usual name beside an unknown one means that a column is missing or misspelled.
    if len(others) == 2 and not batch.find("id") and (anchor or positive or not (first or second)):
        first = first or next(name for name in others if name != second)
        second = second or next(name for name in others if name != first)
    first = first or batch.pick(None, ANCHORS, "--anchor")
    second = second or batch.pick(None, POSITIVES, "--positive")
    if first == second:
        raise PairsmithError(
            f"{batch.origin}: {first!r} cannot be both anchor and positive. "
            "Name two columns with --anchor and --positive."
        )
    return first, second


def _flattened(batch: Batch, name: str) -> tuple[Ints, list[str]]:
    """Each positive, and its row. An empty list gives one blank, so that its row is counted."""
    values = batch.values(name)
    if all(isinstance(value, str) and not value.startswith(_LIST_OPENINGS) for value in values):
        return np.arange(len(batch)), list(values)
    values = [_unquoted(value) if isinstance(value, str) else value for value in values]
    lists = [(value or [None]) if isinstance(value, list) else [value] for value in values]
    owners = np.repeat(np.arange(len(batch)), list(map(len, lists)))
    items = [item for each in lists for item in each]
    return owners, [
        passage_text(item, batch, row) for item, row in zip(items, owners.tolist(), strict=True)
    ]


def _unquoted(cell: str) -> str | list[str]:
    """The texts of a cell that is exactly a list of them, as JSON or Python writes one."""
    for parse in (json.loads, ast.literal_eval) if cell.startswith(_LIST_OPENINGS) else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            items = parse(cell)
            # numpy writes no commas, and Python would read its items as one.
            exact = parse is json.loads or repr(items) == cell
            if exact and isinstance(items, list) and all(isinstance(item, str) for item in items):
                return items
    return cell


def passage_text(item: Any, batch: Batch, row: int) -> str:
    if isinstance(item, dict) and isinstance(item.get("text"), str):
        return " ".join(filter(None, (as_text(item.get("title")), item["text"])))
    if isinstance(item, dict | list | bytes):
        raise PairsmithError(
            f"{batch.where(row)}: the positive is {reprlib.repr(item)}. "
            "Give a text or a list of texts."
        )
    return as_text(item)


def _blank(texts: list[str]) -> Mask:
    return np.array([not text or text.isspace() for text in texts], np.bool_)


def _relevant(batch: Batch, label: str | None, rows: Ints) -> Mask:
    if not (name := batch.pick(label, ()) if label else batch.find(*LABELS)):
        return np.ones(len(rows), np.bool_)
    written = batch.strings(name)
    spelled = {text: VERDICTS.get(name_key(text), text) for text in set(written)}
    labels = [spelled[written[row]] for row in rows.tolist()]
    positions = [batch.positions[row] for row in rows.tolist()]
    scores = Batch({name: labels}, batch.origin, positions, batch.unit).numbers(name)
    for at in np.flatnonzero(np.isnan(scores)).tolist():
        raise PairsmithError(
            f"{batch.where(rows[at])} has no {name!r}. Write 1 for a positive, or 0."
        )
    return scores > 0
