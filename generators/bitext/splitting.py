"""Splits that no sentence crosses, in any language pair."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...core.arrays import Ints, Keys, spans, take
from ...core.near_duplicates import fetched_near_groups
from ...core.runtime import Runtime
from ...core.splits import connected_groups, split_by_size
from .corpus import Corpus


@dataclass(frozen=True)
class TextSplits:
    _names: Sequence[str]
    _keys: Keys
    _splits: Ints

    def batches(self, keys: Keys) -> Iterator[tuple[str, Ints]]:
        """Each split's name, with the positions of its sentences in `keys`, a batch at a time."""
        splits = self._splits[np.searchsorted(self._keys, keys)]
        for position, name in enumerate(self._names):
            chosen = np.flatnonzero(splits == position)
            for span in spans(len(chosen), 8192):
                yield name, chosen[span]


def split_texts(
    hub: Corpus,
    mined: Sequence[tuple[Corpus, pa.Table]],
    shares: Mapping[str, float],
    seed: int,
    runtime: Runtime,
) -> TextSplits:
    """Sentences that a chain of translations or near-duplicates joins go to one split."""
    hub_rows = np.concatenate([pairs["source_row"].to_numpy() for _, pairs in mined])
    others = [(corpus, pairs["target_row"].to_numpy()) for corpus, pairs in mined]
    left, right = [hub.keys[hub_rows]], [corpus.keys[rows] for corpus, rows in others]
    if len(shares) > 1:
        for corpus, rows in [(hub, hub_rows), *others]:
            keys, alike = _near_duplicates(corpus, np.unique(rows), runtime)
            left.append(keys)
            right.append(alike)
    ends = np.concatenate(left), np.concatenate(right)
    groups, group_of = np.unique(connected_groups(*ends), return_inverse=True)
    sizes = np.bincount(group_of[: len(hub_rows)], minlength=len(groups))
    splits = split_by_size(groups, sizes, shares, seed)[group_of]
    keys, first = np.unique(np.concatenate(ends), return_index=True)
    return TextSplits(list(shares), keys, np.tile(splits, 2)[first])


def _near_duplicates(corpus: Corpus, rows: Ints, runtime: Runtime) -> tuple[Keys, Keys]:
    """The keys of sentences that resemble an earlier one, and of the earliest such."""
    firsts = fetched_near_groups(
        lambda at: take(corpus.texts, rows[at]), corpus.lengths[rows], runtime
    )
    later = firsts != np.arange(len(rows))
    return corpus.keys[rows[later]], corpus.keys[rows[firsts[later]]]
