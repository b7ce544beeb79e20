"""Mining one language pair: candidates, a threshold, the best that pass, and filters."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ...core.arrays import Floats, among
from ...core.ledger import Stage
from ...core.randomness import mix, uniform
from ...core.runtime import Runtime
from .candidates import Candidates, Links, joined, search
from .confidence import Confidence, fit_confidence
from .corpus import Corpus
from .filters import COPY, Filters
from .mixture import Doubles, cut, probability
from .settings import SAMANANTAR_COSINE, Selection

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
_SAMPLED_PAIRS = 1_000_000


@dataclass(frozen=True)
class Threshold:
    measure: str
    """What it is a threshold on, in words."""
    value: float
    counts: tuple[int, ...]
    """A histogram of that measure over the pairs proposed, or a sample of them."""
    edges: tuple[float, ...]


class Miner:
    """Searches both ways and fits the mixture. Each `select` then costs little."""

    def __init__(
        self,
        source: Corpus,
        target: Corpus,
        vectors: tuple[Floats, Floats],
        selection: Selection,
        runtime: Runtime,
    ) -> None:
        self._source, self._target, self._runtime = source, target, runtime
        self._rule, self._precision = selection.resolved, selection.target_precision
        self._candidates = Candidates(
            search(source, vectors[0], vectors[1], selection, runtime),
            search(target, vectors[1], vectors[0], selection, runtime),
        )
        with runtime.progress.task("Fitting the threshold"):
            self._confidence = fit_confidence(self._candidates)
        if self._confidence is None and self._rule.threshold is None:
            self._rule = replace(self._rule, margin="absolute", threshold=SAMANANTAR_COSINE)

    def select(self, filters: Filters, stage: Stage, keep_all: bool) -> tuple[pa.Table, Threshold]:
        """The `PAIRS` that pass, by source and then best first."""
        rule, candidates = self._rule, self._candidates
        copies = int(among(self._target.keys, np.sort(self._source.keys)).sum())
        stage.see(copies)
        stage.drop(COPY, copies)
        with self._runtime.progress.task("Selecting pairs") as progress:
            best = None if keep_all else candidates.best(rule.margin, rule.retrieval)

            def proposed() -> Iterable[Links]:
                return candidates.every(rule.retrieval) if best is None else best.batches()

            sample = self._sample(
                proposed(), candidates.count if best is None else len(best.sources)
            )
            confidence = self._confidence and self._confidence.among(sample)
            threshold = self._threshold(sample, confidence)
            tables = [PAIRS.empty_table()]
            for links in proposed():
                low = self._scores(links, confidence) < threshold.value
                stage.see(int(low.sum()))
                stage.drop("under the threshold", int(low.sum()))
                kept = self._filtered(links.pick(~low), filters, stage)
                tables.append(self._table(kept, confidence))
                progress.advance(len(low))
            order = [("source_row", "ascending"), ("margin", "descending")]
            return pa.concat_tables(tables).sort_by(order), threshold

    def _sample(self, proposed: Iterable[Links], count: int) -> Links:
        drawn = []
        for links in proposed:
            keys = mix(self._source.keys[links.sources], self._target.keys[links.targets])
            drawn.append(links.pick(uniform(keys, 0, "threshold") * count < _SAMPLED_PAIRS))
        return joined(drawn)

    def _threshold(self, sample: Links, confidence: Confidence | None) -> Threshold:
        rule = self._rule
        scores = np.concatenate(
            [[], *(self._scores(some, confidence) for some in sample.batches())]
        )
        if rule.threshold is None:
            measure, value = "log odds", cut(scores, self._precision)
        else:
            measure = "cosine" if rule.margin == "absolute" else f"{rule.margin} margin"
            value = rule.threshold
        counts, edges = np.histogram(scores[np.isfinite(scores)], bins=50)
        return Threshold(measure, value, tuple(counts.tolist()), tuple(edges.tolist()))

    def _scores(self, links: Links, confidence: Confidence | None) -> Doubles:
        """What the threshold is on. As doubles, since a single 0.7 is under the 0.7 asked for."""
        if self._rule.threshold is None and confidence:
            return confidence.log_odds(links)
        return self._candidates.margins(links, self._rule.margin).astype(float)

    def _filtered(self, links: Links, filters: Filters, stage: Stage) -> Links:
        faults = {
            "cosine too low": links.cosines.astype(float) < self._rule.min_cosine,
            **filters.faults(self._source, self._target, links.sources, links.targets),
        }
        return links.pick(stage.sift(len(links.sources), faults))

    def _table(self, links: Links, confidence: Confidence | None) -> pa.Table:
        forward = self._candidates.source.ranks(links.sources, links.targets)
        backward = self._candidates.target.ranks(links.targets, links.sources)
        columns = [
            *links,
            self._candidates.margins(links, self._rule.margin),
            probability(confidence.log_odds(links)) if confidence else pa.nulls(len(forward)),
            pa.array(forward, mask=forward == 0),
            pa.array(backward, mask=backward == 0),
        ]
        return pa.table(columns, names=PAIRS.names).cast(PAIRS)
