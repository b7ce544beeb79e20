"""What a run read, which models it used, and what each stage dropped and why."""

from dataclasses import dataclass, field
from typing import SupportsInt

import numpy as np

from .arrays import Mask


@dataclass
class Stage:
    """The count of one stage, in `unit`s. What was not dropped is kept."""

    name: str
    unit: str
    seen: int = 0
    dropped: dict[str, int] = field(default_factory=dict)

    @property
    def kept(self) -> int:
        return self.seen - sum(self.dropped.values())

    def see(self, count: SupportsInt = 1) -> None:
        self.seen += int(count)

    def drop(self, reason: str, count: SupportsInt = 1) -> None:
        if count:
            self.dropped[reason] = self.dropped.get(reason, 0) + int(count)

    def sift(self, size: int, faults: dict[str, Mask]) -> Mask:
        """Count `size` items, each dropped for the first fault it has. Returns those kept."""
        self.see(size)
        kept = np.ones(size, np.bool_)
        for reason, faulty in faults.items():
            self.drop(reason, int(np.count_nonzero(kept & faulty)))
            kept &= ~faulty
        return kept


@dataclass(frozen=True)
class SourceRecord:
    """One input: a file's base name and checksum, or a Hub dataset's id and revision."""

    name: str
    checksum: str | None = None
    revision: str | None = None
    license: str | None = None


@dataclass(frozen=True)
class ModelRecord:
    """One model: its Hub id and commit, or a local folder's base name and content hash."""

    name: str
    role: str
    revision: str | None = None
    precision: str | None = None


@dataclass
class Ledger:
    stages: list[Stage] = field(default_factory=list)
    sources: list[SourceRecord] = field(default_factory=list)
    models: list[ModelRecord] = field(default_factory=list)

    def stage(self, name: str, unit: str) -> Stage:
        """The stage of this name, started if it is new."""
        for stage in self.stages:
            if (stage.name, stage.unit) == (name, unit):
                return stage
        self.stages.append(Stage(name, unit))
        return self.stages[-1]

    def read(self, source: SourceRecord) -> None:
        self.sources.append(source)

    def used(self, model: ModelRecord) -> None:
        if model not in self.models:
            self.models.append(model)

    def absorb(self, stages: list[Stage]) -> None:
        """Add the counts that a worker kept in a ledger of its own."""
        for theirs in stages:
            ours = self.stage(theirs.name, theirs.unit)
            ours.see(theirs.seen)
            for reason, count in theirs.dropped.items():
                ours.drop(reason, count)
