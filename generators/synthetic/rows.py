"""From judged rewrites to rows: the final thresholds, and what is kept of the rejects."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ...core.arrays import among
from ...core.dataset.overlap import SplitTexts
from ...core.ledger import Ledger
from ...core.text import text_keys
from .kinds import Kind
from .spans import Negative
from .variants import Rewrite

Row = dict[str, Any]


@contextmanager
def open_rejects(folder: Path) -> Iterator[TextIO]:
    """The file of rejected rows, which replaces an earlier build's only once it is whole."""
    draft = folder / "rejected.partial"
    draft.unlink(missing_ok=True)
    try:
        with draft.open("x", encoding="utf-8") as file:
            yield file
        draft.replace(folder / "rejected.jsonl")
    finally:
        draft.unlink(missing_ok=True)


@dataclass
class RowFilter:
    """Turns rewrites into rows. No model runs here, so its thresholds are free to change."""

    kinds: Sequence[Kind]
    min_score: float
    margin: float
    splits: Sequence[str]
    ledger: Ledger
    rejects: TextIO
    _written: SplitTexts = field(default_factory=SplitTexts)
    _pairs: set[int] = field(default_factory=set)

    def complete(self, rewrites: Sequence[Rewrite]) -> list[Rewrite]:
        """Those that have a variant of every kind."""
        replies = self.ledger.stage("Check replies", "replies")
        stage = self.ledger.stage("Write variants", "references")
        kept = []
        for rewrite in rewrites:
            stage.see()
            for kind, attempts in rewrite.attempts.items():
                replies.see(len(attempts))
                for attempt in attempts:
                    if attempt.fault and attempt is not rewrite.best(kind):
                        replies.drop(attempt.fault.reason)
            lacking = [kind for kind in self._variants if not rewrite.best(kind)]
            if lacking:
                hardest = max(lacking, key=lambda kind: len(rewrite.attempts[kind]))
                stage.drop(self._reject(rewrite, f"no acceptable {hardest.name}", None))
            else:
                kept.append(rewrite)
        return kept

    def rows(self, split: str, pairs: Sequence[tuple[Rewrite, Negative]]) -> list[Row]:
        stage = self.ledger.stage("Filter rows", "rows")
        rows = [self._row(rewrite, negative) for rewrite, negative in pairs]
        columns = ["reference", "negative", *(kind.name for kind in self.kinds)]
        keys = text_keys([row[name] or row["reference"] for row in rows for name in columns])
        keys = keys.reshape(len(rows), len(columns))
        elsewhere = np.zeros(len(rows), np.bool_)
        for other in self.splits:
            if other != split:
                elsewhere |= among(keys, self._written.keys(other)).any(axis=1)
        kept = []
        for at, (row, (rewrite, negative)) in enumerate(zip(rows, pairs, strict=True)):
            stage.see()
            pair = int(keys[at, 0] ^ keys[at, 1])
            reason = self._score_fault(row)
            if not reason and elsewhere[at]:
                reason = "one of its texts is in another split"
            if not reason and pair in self._pairs:
                reason = "its reference and negative mirror another row's"
            if reason:
                stage.drop(self._reject(rewrite, reason, negative))
            else:
                self._pairs.add(pair)
                kept.append(at)
        self._written.add(split, "", keys[kept].ravel())
        return [rows[at] for at in kept]

    @property
    def _variants(self) -> list[Kind]:
        return [kind for kind in self.kinds if not kind.contradicts]

    def _row(self, rewrite: Rewrite, negative: Negative) -> Row:
        row: Row = {
            "reference": rewrite.reference.text,
            "negative": negative.text,
            "negative_score": negative.score,
            "document_id": rewrite.reference.document_id,
        }
        for kind in self.kinds:
            best = rewrite.best(kind)
            row |= {kind.name: best and best.text, f"{kind.name}_score": best and best.score}
        return row

    def _score_fault(self, row: Row) -> str | None:
        lowest = min(row[f"{kind.name}_score"] for kind in self._variants)
        if lowest < self.min_score:
            return "a variant scores below the floor"
        if row["negative_score"] > lowest:
            return "the negative outscores a variant"
        if row["negative_score"] > lowest - self.margin:
            return "the negative is within the margin of a variant"
        return None

    def _reject(self, rewrite: Rewrite, reason: str, negative: Negative | None) -> str:
        record = {
            "reason": reason,
            "document_id": rewrite.reference.document_id,
            "reference": rewrite.reference.text,
            "negative": negative and negative.text,
            "negative_score": negative and negative.score,
            "attempts": [
                {
                    "kind": kind.name,
                    "reply": attempt.reply.text,
                    "fault": attempt.reply.failure or (attempt.fault and attempt.fault.reason),
                    "score": attempt.score,
                }
                for kind, attempts in rewrite.attempts.items()
                for attempt in attempts
            ],
        }
        self.rejects.write(json.dumps(record, ensure_ascii=False) + "\n")
        return reason
