"""Mining one language pair: candidates, a threshold, the best that pass, and filters."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ...core.arrays import Floats, among
from ...core.ledger import Stage
from ...core.runtime import Runtime
from .candidates import Candidates, Links, search
from .corpus import Corpus
from .filters import COPY, Filters
from .mixture import (
    FEWEST_CANDIDATES,
    Doubles,
    Evidence,
    Mixture,
    chance_lead,
    cut,
    evidence,
    fit,
    probability,
)
from .settings import SAMANANTAR_COSINE, Rule, Selection

PAIRS = pa.schema(
    {
        "source_row": pa.int64(),
        "target_row": pa.int64(),
        "score": pa.float32(),
        "margin": pa.float32(),
        "confidence": pa.float32(),
        "forward_rank": pa.int16(),
        "backward_rank": pa.int16(),
    }
)
_FITTED_PAIRS = 100_000


@dataclass(frozen=True)
class Threshold:
    measure: str
    """What it is a threshold on, in words."""
    value: float
    counts: tuple[int, ...]
    """A histogram of that measure over the pairs that are each other's best."""
    edges: tuple[float, ...]


class Miner:
    """Searches both ways and settles the threshold. `select` then costs little."""

    def __init__(
        self,
        source: Corpus,
        target: Corpus,
        vectors: tuple[Floats, Floats],
        selection: Selection,
        runtime: Runtime,
    ) -> None:
        self._source, self._target, self._runtime = source, target, runtime
        self._candidates = Candidates(
            search(source.keys, vectors[0], vectors[1], selection, runtime),
            search(target.keys, vectors[1], vectors[0], selection, runtime),
        )
        self._rule: Rule = selection.resolved
        with runtime.progress.task("Setting the threshold"):
            mutual = self._candidates.best("ratio", "intersection")
            mutual = mutual.pick(slice(None, None, len(mutual.sources) // _FITTED_PAIRS + 1))
            crowd = min(len(source), len(target), selection.candidates)
            self._mixture: Mixture | None = None
            if crowd >= FEWEST_CANDIDATES and len(mutual.sources):
                self._mixture = fit(self._evidence(mutual), chance_lead(self._candidates, mutual))
            elif self._rule.threshold is None:
                self._rule = replace(self._rule, margin="absolute", threshold=SAMANANTAR_COSINE)
            self.threshold = self._settle(mutual, selection.target_precision)

    def select(self, filters: Filters, stage: Stage, keep_all: bool) -> pa.Table:
        """The `PAIRS` that pass, by source and then best first."""
        rule, candidates = self._rule, self._candidates
        copies = int(among(self._target.keys, np.sort(self._source.keys)).sum())
        stage.see(copies)
        stage.drop(COPY, copies)
        with self._runtime.progress.task("Selecting pairs") as progress:
            proposed: Iterable[Links] = (
                candidates.every(rule.retrieval)
                if keep_all
                else candidates.best(rule.margin, rule.retrieval).batches()
            )
            tables = [PAIRS.empty_table()]
            for links in proposed:
                tables.append(self._table(self._passing(links, filters, stage)))
                progress.advance(len(links.sources))
            order = [("source_row", "ascending"), ("margin", "descending")]
            return pa.concat_tables(tables).sort_by(order)

    def _settle(self, mutual: Links, precision: float) -> Threshold:
        rule, scores = self._rule, self._scores(mutual)
        if rule.threshold is None:
            measure, value = "log odds of being a translation", cut(scores, precision)
        else:
            measure = "cosine" if rule.margin == "absolute" else f"{rule.margin} margin"
            value = rule.threshold
        counts, edges = np.histogram(scores, bins=50)
        return Threshold(measure, value, tuple(counts.tolist()), tuple(edges.tolist()))

    def _evidence(self, links: Links) -> Evidence:
        return evidence(self._candidates, links, self._source.lengths, self._target.lengths)

    def _scores(self, links: Links) -> Doubles:
        """What the threshold is on, in the precision that it was given in."""
        if self._rule.threshold is None and self._mixture:
            return self._mixture.log_odds(self._evidence(links))
        return self._candidates.margins(links, self._rule.margin).astype(float)

    def _passing(self, links: Links, filters: Filters, stage: Stage) -> Links:
        low = self._scores(links) < self.threshold.value
        far = links.cosines.astype(float) < self._rule.min_cosine
        links = links.pick(
            stage.sift(len(low), {"under the threshold": low, "cosine too low": far})
        )
        faults = filters.faults(self._source, self._target, links.sources, links.targets)
        stage.see(-len(links.sources))  # they are about to be counted again
        return links.pick(stage.sift(len(links.sources), faults))

    def _table(self, links: Links) -> pa.Table:
        source, target = self._candidates.source, self._candidates.target
        ranks = (
            source.ranks(links.sources, links.targets),
            target.ranks(links.targets, links.sources),
        )
        confidence = (
            probability(self._mixture.log_odds(self._evidence(links)))
            if self._mixture
            else pa.nulls(len(links.sources))
        )
        margins = self._candidates.margins(links, self._rule.margin)
        columns = [*links, margins, confidence, *(pa.array(r, mask=r == 0) for r in ranks)]
        return pa.table(columns, names=PAIRS.names).cast(PAIRS)
