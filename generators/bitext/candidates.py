"""Each sentence's nearest candidates in the other language, and margin scoring among them.

The margins and ways of retrieval are those of Artetxe and Schwenk (2019).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Floats, Ints, Keys, Mask, release, spans
from ...core.runtime import Runtime
from ...core.search.compressed import SMALLEST_CORPUS, CompressedIndex, IndexShape
from ...core.search.exact import top_k
from .corpus import Corpus
from .settings import Margin, Retrieval, Selection

# An index costs about as much, for each vector in or out, as this many exact comparisons.
_COMPARISONS_A_VECTOR = 100_000
_ROWS = 16384


class Links(NamedTuple):
    """Pairs of sentences, as rows of the two corpora, with their exact cosines."""

    sources: Ints
    targets: Ints
    cosines: Floats

    def pick(self, which: Ints | Mask | slice) -> Links:
        return Links(self.sources[which], self.targets[which], self.cosines[which])

    def batches(self) -> Iterator[Links]:
        return map(self.pick, spans(len(self.sources), _ROWS))


@dataclass(frozen=True)
class Side:
    """One language's sentences, each with its candidates, the best first."""

    keys: Keys
    lengths: Ints
    cosines: Floats
    rows: NDArray[np.int32]
    means: Floats
    """The mean cosine of each sentence's nearest few."""

    def ranks(self, own: Ints, others: Ints) -> Ints:
        """Where each of `others` stands among the candidates of `own`: from 1, or 0 if absent."""
        found = self.rows[own] == others[:, None]
        release(self.rows)
        return np.where(found.any(axis=1), found.argmax(axis=1) + 1, 0)


def uses_index(sources: int, targets: int, selection: Selection) -> bool:
    if min(sources, targets) < SMALLEST_CORPUS or selection.index == "exact":
        return False
    large = sources * targets > _COMPARISONS_A_VECTOR * (sources + targets)
    return large or selection.index == "compressed"


def search(
    own: Corpus, queries: Floats, corpus: Floats, selection: Selection, runtime: Runtime
) -> Side:
    """The candidates in `corpus` of the sentences `own`, whose vectors are `queries`."""
    k = min(selection.candidates, len(corpus))
    if uses_index(len(queries), len(corpus), selection):
        found = CompressedIndex(corpus, IndexShape(selection.probes), runtime).search(queries, k)
    else:
        runs = spans(len(queries), 16 * _ROWS)
        found = ((span, *top_k(queries[span], corpus, k, runtime)) for span in runs)
    cosines, rows = runtime.vectors(len(own), k), runtime.vectors(len(own), k).view(np.int32)
    means = np.empty(len(own), np.float32)
    for span, scores, indices in found:
        cosines[span], rows[span] = scores, indices
        means[span] = scores[:, : selection.neighbours].mean(axis=1)
        release(cosines)
        release(rows)
    return Side(own.keys, own.lengths, cosines, rows, means)


@dataclass(frozen=True)
class Candidates:
    """A text that both languages have is never offered as its own translation."""

    source: Side
    target: Side

    @property
    def count(self) -> int:
        """Of candidates, where one that both sides list counts twice."""
        return self.source.rows.size + self.target.rows.size

    def margins(self, links: Links, margin: Margin) -> Floats:
        if margin == "absolute":
            return links.cosines
        usual = (self.source.means[links.sources] + self.target.means[links.targets]) / 2
        return links.cosines - usual if margin == "distance" else links.cosines / usual.clip(1e-6)

    def best(self, margin: Margin, retrieval: Retrieval) -> Links:
        """The pairs that a way of retrieval chooses, before any threshold."""
        if retrieval in ("forward", "backward"):
            return self._favourites(margin, forward=retrieval == "forward")
        forward = self._favourites(margin, forward=True)
        backward = self._favourites(margin, forward=False)
        choice = np.full(len(self.source.keys), -1)
        choice[forward.sources] = forward.targets
        mutual = choice[backward.sources] == backward.targets
        if retrieval == "intersection":
            return backward.pick(mutual)
        return self._one_to_one(joined([forward, backward.pick(~mutual)]), margin)

    def every(self, retrieval: Retrieval) -> Iterator[Links]:
        """Each candidate once: of the sources, of the targets, of both, or of either."""
        if retrieval != "backward":
            for links in self._listed(forward=True):
                wanted = ~self._copies(links)
                if retrieval == "intersection":
                    wanted &= self.target.ranks(links.targets, links.sources) > 0
                yield links.pick(wanted)
        if retrieval in ("backward", "greedy"):
            for links in self._listed(forward=False):
                wanted = ~self._copies(links)
                if retrieval == "greedy":
                    wanted &= self.source.ranks(links.sources, links.targets) == 0
                yield links.pick(wanted)

    def _listed(self, forward: bool) -> Iterator[Links]:
        side = self.source if forward else self.target
        k = side.rows.shape[1]
        for span in spans(len(side.keys), 4 * _ROWS // k):
            own = np.repeat(np.arange(span.start, span.stop), k)
            others, cosines = side.rows[span].ravel().astype(np.int64), side.cosines[span].flatten()
            release(side.rows)
            release(side.cosines)
            yield Links(own, others, cosines) if forward else Links(others, own, cosines)

    def _copies(self, links: Links) -> Mask:
        same: Mask = self.source.keys[links.sources] == self.target.keys[links.targets]
        return same

    def _favourites(self, margin: Margin, forward: bool) -> Links:
        k, chosen = (self.source if forward else self.target).rows.shape[1], []
        for links in self._listed(forward):
            scores = np.where(self._copies(links), -np.inf, self.margins(links, margin))
            best = scores.reshape(-1, k).argmax(axis=1) + np.arange(0, len(scores), k)
            chosen.append(links.pick(best[scores[best] > -np.inf]))
        return joined(chosen)

    def _one_to_one(self, links: Links, margin: Margin) -> Links:
        """From the highest margin down, each pair whose two sentences are still free."""
        links = links.pick(np.argsort(-self.margins(links, margin), kind="stable"))
        sources, targets = bytearray(len(self.source.keys)), bytearray(len(self.target.keys))
        free = bytearray()
        for batch in links.batches():
            for source, target in zip(batch.sources.tolist(), batch.targets.tolist(), strict=True):
                free.append(not (sources[source] or targets[target]))
                if free[-1]:
                    sources[source] = targets[target] = 1
        return links.pick(np.frombuffer(free, np.bool_))


def joined(parts: list[Links]) -> Links:
    none = Links(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))
    return Links(*(np.concatenate(column) for column in zip(none, *parts, strict=True)))
