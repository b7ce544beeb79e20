"""Splitting pairs, and sharing out the documents, so that no text is in two splits."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Ints, Keys, Mask, among, distinct
from ...core.dataset.overlap import split_order
from ...core.near_duplicates import near_groups
from ...core.randomness import uniform
from ...core.runtime import Runtime
from ...core.splits import connected_groups, split_by_size
from ...core.text import BLANK_KEY
from .collection import Collection, joined, picked

_RESERVE = 10
"""Documents for each wanted negative that a split is sure of, where the corpus allows."""


@dataclass(frozen=True)
class Splits:
    pairs: dict[str, Ints]
    warnings: tuple[str, ...] = ()
    """Where the splits are not what was asked for: why, and what was done."""


def make_splits(
    collection: Collection,
    pairs: Ints,
    shares: Mapping[str, float],
    seed: int,
    runtime: Runtime,
    origins: Keys | None = None,
) -> Splits:
    """Pairs that share a text, a near-duplicate or one of `origins` go to the same split."""
    shares = {name: share for name, share in shares.items() if share > 0}
    if len(shares) == 1 or not len(pairs):
        return Splits({next(iter(shares)): pairs})
    anchors, positives = collection.pairs[pairs].T
    left, right = collection.anchor_keys[anchors], collection.document_keys[positives]
    exact = [(left, right)] + ([] if origins is None else [(right, origins[pairs])])
    near = _near_links(collection, anchors, positives, runtime)

    def attempt(links: list[tuple[Keys, Keys]]) -> tuple[dict[str, Ints], int]:
        """The splits, and the size of the largest group if it crowds one of them out."""
        groups = connected_groups(*map(np.concatenate, zip(*links, strict=True)))[: len(pairs)]
        keys, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        chosen = split_by_size(keys, sizes, shares, seed)[group]
        splits = {name: pairs[chosen == number] for number, name in enumerate(shares)}
        dues = {name: share * len(pairs) for name, share in shares.items()}
        short = [due for name, due in dues.items() if len(splits[name]) < due / 2]
        return splits, int(sizes.max()) if short and sizes.max() > max(min(short), 1) else 0

    splits, giant = attempt([*exact, near])
    if not giant:
        return Splits(splits)
    looser, exact_giant = attempt(exact)
    if not exact_giant:
        warning = (
            f"Near-duplicates chain {giant:,} of the {len(pairs):,} pairs together, too many to "
            "keep in one split. Only equal texts were kept together, so splits share near-copies."
        )
        return Splits(looser, (warning,))
    sizes = ", ".join(f"{name} {len(members):,}" for name, members in splits.items())
    links = "Shared texts" if origins is None else "Shared texts and source documents"
    warning = (
        f"{links} connect {giant:,} of the {len(pairs):,} pairs in one group, so the shares "
        f"cannot be met without a leak. The group was kept whole, which leaves pairs: {sizes}."
    )
    return Splits(splits, (warning,))


def merge_small(splits: Splits, collection: Collection, negatives: int) -> Splits:
    """Give the first split the pairs of any other that has too few documents for its negatives."""
    first, *others = splits.pairs
    allotment = Allotment(collection, splits.pairs, negatives, seed=0)
    small = [n for n in others if len(splits.pairs[n]) and allotment.sure_of(n) <= negatives]
    if not small:
        return splits
    merged = np.sort(np.concatenate([splits.pairs[name] for name in (first, *small)]))
    kept = {name: splits.pairs[name] for name in others if name not in small}
    warning = (
        f"There are too few documents to give {' and '.join(small)} {negatives} negatives that no "
        f"other split holds, so those pairs went to {first}."
    )
    return Splits({first: merged} | kept, (*splits.warnings, warning))


class Allotment:
    """Which documents each split may take as negatives.

    A split has its own anchors and positives. Any other document belongs to the first split that
    takes it, and train goes first. Of texts that a source's own splits share, train gets none.
    """

    def __init__(
        self, collection: Collection, splits: Mapping[str, Ints], negatives: int, seed: int
    ) -> None:
        self.order = sorted((name for name in splits if len(splits[name])), key=split_order)
        self.warnings: list[str] = []
        self._keys, self._numbers = np.unique(collection.document_keys, return_inverse=True)
        self._own: dict[str, Mask] = {}
        self._free = self._keys != BLANK_KEY
        total = self._free.sum()
        for name in self.order:
            anchors, positives = collection.pairs[splits[name]].T
            texts = np.r_[collection.anchor_keys[anchors], collection.document_keys[positives]]
            self._own[name] = among(self._keys, distinct(texts))
            self._free &= ~self._own[name]
        if len(self.order) > 1:
            self._withhold(total)
        spare = np.flatnonzero(self._free)
        spare = spare[np.argsort(uniform(self._keys[spare], seed, "reserve"))]
        for name in self.order[1:]:
            lacking = max(_RESERVE * negatives - self.sure_of(name), 0)
            due = len(spare) * len(splits[name]) // sum(map(len, splits.values()))
            reserved, spare = np.split(spare, [min(lacking, due)])
            self._own[name][reserved], self._free[reserved] = True, False

    def sure_of(self, split: str) -> int:
        return int(self._own[split].sum())

    def available(self, split: str) -> Mask:
        """A mask over the collection's documents. Ask in `order`, and report what is taken."""
        usable: Mask = (self._own[split] | self._free)[self._numbers]
        return usable

    def take(self, documents: Ints) -> None:
        self._free[self._numbers[documents]] = False

    def _withhold(self, total: int) -> None:
        first, *others = self.order
        held_out = np.logical_or.reduce([self._own[name] for name in others])
        if (self._own[first] & held_out).sum() <= total / 2:
            self._own[first] &= ~held_out
        else:
            self.warnings.append(
                f"Most documents are positives both in {first} and in the source's other splits. "
                f"Too few would be left without them, so they also serve as negatives in {first}."
            )


def _near_links(
    collection: Collection, anchors: Ints, positives: Ints, runtime: Runtime
) -> tuple[Keys, Keys]:
    """Each text's key, and the key of one text among its near-duplicates."""
    asked, first_anchors = np.unique(collection.anchor_keys[anchors], return_index=True)
    offered, first_positives = np.unique(collection.document_keys[positives], return_index=True)
    texts = joined(
        [
            picked(collection.anchors, anchors[first_anchors]),
            picked(collection.documents, positives[first_positives]),
        ],
        runtime,
    )
    keys = np.r_[asked, offered]
    return keys, keys[near_groups(texts, runtime)]
