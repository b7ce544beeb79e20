"""The candidates that pass every filter, from as deep in the ranking as it takes."""

from dataclasses import dataclass, fields

import numpy as np

from ...core.arrays import Floats, Ints, Mask, spans
from ...core.ledger import Stage
from ...core.runtime import Runtime
from .likeness import Space
from .relatives import Ties
from .retrievers import Rescorer, Retriever
from .settings import Mining

DEEPEST = 4000
"""How many usable documents deep a starved anchor is searched."""
_CHOICES = 3
"""With fewer candidates than this for each negative, there is too little to choose from."""
_CELLS_A_SEARCH = 1 << 22
_CELLS_A_SIFT = 1 << 17


@dataclass(frozen=True)
class Needs:
    """Rows to fill, sorted by anchor. Pairs that ask for the same thing share a row."""

    anchors: Ints
    ceilings: Floats
    """The highest score that the margins allow."""
    counts: Ints
    """How many negatives are wanted."""
    pairs: Ints
    """How many pairs share the row."""


@dataclass(frozen=True)
class Pools:
    """Each row's candidates, the highest ranked first. A rank of 0 marks an empty place."""

    documents: Ints
    ranks: Ints
    """From 1, in the retriever's ranking of all documents but the anchor's positives."""
    scores: Floats
    meaning: Floats
    wording: Floats

    @property
    def filled(self) -> Mask:
        return self.ranks > 0


@dataclass(frozen=True)
class Sieve:
    settings: Mining
    retriever: Retriever
    rescorer: Rescorer | None
    space: Space
    positives: Ties
    ties: dict[str, Ties]
    """By the reason that their documents are counted under."""
    runtime: Runtime

    def pools(self, needs: Needs, width: int, available: Mask) -> Pools:
        """Up to `width` candidates for each row, among the `available` documents."""
        shape = len(needs.anchors), width
        scores = np.zeros((3, *shape), np.float32)
        pools = Pools(np.full(shape, -1), np.zeros(shape, np.int64), *scores)
        share = max(available.mean(), 1 / len(available))
        # Each step deeper costs a cross-encoder far more than it costs a search.
        growth, usable = (4, 4 * width) if self.rescorer else (8, max(DEEPEST, width))
        skipped = self.settings.range_min
        limit = self.settings.range_max or skipped + int(usable / share)
        reach, waiting = skipped + int(width / share), np.arange(shape[0])
        # Round depths leave room for the positives, and let like settings share a cached search.
        depth = max(64, (min(reach, limit) // 32 + 1) * 32)
        while len(waiting):
            reach, starved = min(reach, limit), []
            anchors, owner = np.unique(needs.anchors[waiting], return_inverse=True)
            for asked in spans(len(anchors), max(1, _CELLS_A_SEARCH // depth)):
                found, listed = self.retriever.search(anchors[asked], depth)
                inside = np.flatnonzero((owner >= asked.start) & (owner < asked.stop))
                with self.runtime.progress.task("Filtering candidates", len(inside)) as progress:
                    for span in spans(len(inside), max(1, _CELLS_A_SIFT // depth)):
                        rows, at = waiting[inside[span]], owner[inside[span]] - asked.start
                        step = _Step(rows, listed[at], found[at], reach, limit)
                        starved.append(self._sift(step, needs, available, pools))
                        progress.advance(len(rows))
            waiting, reach, depth = np.concatenate(starved), reach * growth, depth * growth
        return pools

    def _sift(self, step: _Step, needs: Needs, available: Mask, pools: Pools) -> Ints:
        """Fill the pools of the rows that are settled. Returns those to search deeper."""
        anchors, first, owner = np.unique(needs.anchors[step.rows], True, True)
        documents, scores = step.documents[first], step.scores[first]
        own = self.positives.between(anchors, documents)
        ranks = np.cumsum(~own, axis=1, dtype=np.int64)
        looked = ~own & (ranks <= step.reach)
        faults = {"in another split": ~available[documents]}
        faults |= {reason: ties.between(anchors, documents) for reason, ties in self.ties.items()}
        faults["above --range-min"] = ranks <= self.settings.range_min
        if self.rescorer:
            row, column = np.nonzero(_without(looked, faults))
            scores[row, column] = self.rescorer.score(anchors[row], documents[row, column])
        if self.settings.max_score is not None:
            faults["above --max-score"] = scores > self.settings.max_score
        if self.settings.min_score is not None:
            faults["below --min-score"] = scores < self.settings.min_score

        looked, faults = looked[owner], {reason: each[owner] for reason, each in faults.items()}
        faults["within the margin"] = scores[owner] > needs.ceilings[step.rows, None]
        wanted = np.logical_or.reduceat(_without(looked, faults), first)
        likeness = self.space.likeness(anchors, documents, wanted)
        faults["near-copy of a positive or the anchor"] = likeness.copies[owner]
        passed = _without(looked, faults)

        whole = documents.shape[1] == len(available)
        spent = np.minimum(ranks[:, -1], step.reach) >= step.limit
        spent |= whole & (ranks[:, -1] <= step.reach)
        choices = 1 if self.settings.sampling == "top" else _CHOICES
        settled = spent[owner] | (passed.sum(axis=1) >= choices * needs.counts[step.rows])
        places = np.cumsum(passed, axis=1, dtype=np.int64) - passed
        counted = looked & settled[:, None] & (places < pools.ranks.shape[1])
        self._stage.sift(counted.sum(), {reason: each[counted] for reason, each in faults.items()})
        row, column = np.nonzero(passed & counted)
        found = Pools(documents, ranks, scores, likeness.meaning, likeness.wording)
        for field in fields(Pools):
            values = getattr(found, field.name)[owner[row], column]
            getattr(pools, field.name)[step.rows[row], places[row, column]] = values
        starved: Ints = step.rows[~settled]
        return starved

    @property
    def _stage(self) -> Stage:
        return self.runtime.ledger.stage("Filter candidates", "candidates")


@dataclass(frozen=True)
class _Step:
    """A search's results for some rows, to be read down to the rank `reach`."""

    rows: Ints
    documents: Ints
    scores: Floats
    reach: int
    limit: int


def _without(candidates: Mask, faults: dict[str, Mask]) -> Mask:
    sound: Mask = candidates & ~np.logical_or.reduce(list(faults.values()))
    return sound
