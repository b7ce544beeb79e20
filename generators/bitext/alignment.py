"""Several languages, each mined against one hub, and the rows that follow from that."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ...core.arrays import Floats, Texts, mapped_vectors, release, release_texts
from ...core.dataset.summary import drop_rows
from ...core.errors import PairsmithError
from ...core.runtime import Runtime
from .candidates import uses_index
from .corpus import Corpus
from .derived import paraphrases, pivot
from .filters import Filters
from .mining import Miner, Threshold
from .settings import Selection
from .splitting import TextSplits, split_texts

_TURNED = {
    "source_row": "target_row",
    "target_row": "source_row",
    "forward_rank": "backward_rank",
    "backward_rank": "forward_rank",
}


@dataclass(frozen=True)
class _Leg:
    """One language's pairs with the hub, which is their source."""

    vectors: Floats
    pairs: pa.Table
    passing: pa.Table
    """Every candidate that passes, if runners-up were asked for; else `pairs`."""


@dataclass(frozen=True)
class Alignment:
    corpora: Mapping[str, Corpus]
    hub: str
    selection: Selection
    filters: Filters
    runtime: Runtime
    thresholds: dict[str, Threshold] = field(default_factory=dict)
    """By the name of each mined language pair."""
    _legs: dict[str, _Leg] = field(default_factory=dict)

    @property
    def indexed(self) -> bool:
        size = len(self.corpora[self.hub])
        return any(uses_index(size, len(self.corpora[code]), self.selection) for code in self._legs)

    def mine(self, encode: Callable[[Texts], Floats], runners_up: bool) -> None:
        hub, runtime, keep_all = self.corpora[self.hub], self.runtime, self.selection.keep_all
        hub_vectors = encode(hub.texts)
        for code, corpus in self.corpora.items():
            if corpus is hub:
                continue
            name = "-".join(given for given in self.corpora if given in (code, self.hub))
            vectors = encode(corpus.texts)
            miner = Miner(hub, corpus, (hub_vectors, vectors), self.selection, runtime)
            stage = runtime.ledger.stage(f"Select {name}", "pairs")
            pairs, self.thresholds[name] = miner.select(self.filters, stage, keep_all)
            passing = pairs
            if runners_up and not keep_all:
                stage = runtime.ledger.stage(f"Select {name} for paraphrases", "pairs")
                passing, _ = miner.select(self.filters, stage, keep_all=True)
            self._legs[code] = _Leg(self._on_disk(vectors), pairs, passing)
        if not any(len(leg.pairs) for leg in self._legs.values()):
            raise self._nothing_found()

    def splits(self, shares: Mapping[str, float], seed: int) -> TextSplits:
        linked = [
            (
                self.corpora[code],
                leg.pairs
                if leg.passing is leg.pairs
                else pa.concat_tables([leg.pairs, leg.passing]),
            )
            for code, leg in self._legs.items()
        ]
        with self.runtime.progress.task("Splitting"):
            return split_texts(self.corpora[self.hub], linked, shares, seed, self.runtime)

    def pairs(self, first: str, second: str) -> pa.Table:
        """Any two languages' pairs, as rows of their corpora."""
        if first == self.hub:
            return self._legs[second].pairs
        if second == self.hub:
            return self._legs[first].pairs.rename_columns(_TURNED)
        with self.runtime.progress.task(f"Pivoting to {first}-{second}"):
            return pivot(
                (self._legs[first].pairs, self._legs[second].pairs),
                (self.corpora[first], self.corpora[second]),
                (self._legs[first].vectors, self._legs[second].vectors),
                self.filters,
                self.selection.resolved.min_cosine,
                self.runtime.ledger.stage("Pivot", "pairs"),
            )

    def rows(
        self, pairs: pa.Table, first: str, second: str, splits: TextSplits
    ) -> Iterator[tuple[str, pa.Table]]:
        """Batches of `pairs` by split, with their texts and origins."""
        source, target, name = self.corpora[first], self.corpora[second], f"{first}-{second}"
        hub, pairs = self.corpora[self.hub], pairs.combine_chunks()
        with self.runtime.progress.task(f"Writing {name}", len(pairs)) as progress:
            for split, at in splits.batches(source.keys[pairs["source_row"].to_numpy()]):
                columns = dict(zip(pairs.column_names, pairs.take(at).columns, strict=True))
                for side, corpus in ("source", source), ("target", target):
                    rows = columns[f"{side}_row"].to_numpy()
                    columns[side] = corpus.texts.take(rows)
                    columns[f"{side}_origins"] = corpus.origins(rows)
                through = columns.get("pivot_row")
                columns["pivot"] = pa.nulls(len(at)) if through is None else hub.texts.take(through)
                release_texts()
                yield split, pa.table({**columns, "languages": pa.repeat(name, len(at))})
                progress.advance(len(at))

    def paraphrases(self, splits: TextSplits) -> Iterator[tuple[str, pa.Table]]:
        for code, leg in self._legs.items():
            corpus, (first, second) = self.corpora[code], paraphrases(leg.passing)
            for split, at in splits.batches(corpus.keys[first]):
                texts = corpus.texts.take(first[at]), corpus.texts.take(second[at])
                release_texts()
                names = ["sentence1", "sentence2", "language"]
                yield split, pa.table([*texts, pa.repeat(code, len(at))], names=names)

    def _nothing_found(self) -> PairsmithError:
        stages = drop_rows(self.runtime.ledger.stages)
        counts = "".join(f"\n  {name}: {why}" for name, *_, why in stages if why)
        return PairsmithError(
            f"No pair was kept, so nothing was changed.{counts}\nThe sources may have no "
            "translations in common, or the encoder may not know a language. To keep more "
            "doubtful pairs, lower --target-precision or --threshold."
        )

    def _on_disk(self, vectors: Floats) -> Floats:
        """Out of memory while they wait for the other languages to be mined."""
        if isinstance(vectors, np.memmap) or len(self.corpora) == 2:
            return vectors
        stored = mapped_vectors(len(vectors), vectors.shape[1], self.runtime.scratch)
        stored[:] = vectors
        release(stored)
        return stored
