"""Texts and pairs that two splits share, or that a dataset shares with a benchmark."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Keys, Mask, among, distinct
from ..core.dataset.overlap import SplitTexts
from ..core.near_duplicates import fetched_near_groups
from ..core.runtime import Runtime
from ..core.text import BLANK_KEY
from .findings import Example, Finding, Severity, example, first_of_each
from .pairs import Pairs, pair_keys

NEAR_PAIRS, NEAR_TEXTS = 0.005, 0.02
"""Real text has a few near-duplicates, such as boilerplate. More than these shares is a fault."""


@dataclass(frozen=True)
class View:
    """A split whose texts are told apart by `identity`, a key for each text of the pool."""

    pairs: Pairs
    identity: Keys

    @property
    def left(self) -> Keys:
        return self.identity[self.pairs.first]

    @property
    def right(self) -> Keys:
        return self.identity[self.pairs.second]

    @property
    def keys(self) -> Keys:
        return pair_keys(self.left, self.right)

    @property
    def answers(self) -> Mask:
        """Pairs whose second text belongs to the split. Negatives may come from a shared corpus."""
        return ~(self.pairs.negative & self.pairs.layout.directed)

    def texts(self, negatives: bool) -> SplitTexts:
        layout, right, texts = self.pairs.layout, self.right, SplitTexts()
        texts.add("", layout.anchor, self.left)
        for number, name in enumerate(layout.seconds):
            texts.add("", name, right[(self.pairs.column == number) & (self.answers | negatives)])
        return texts

    def holding(self, key: np.uint64) -> Example:
        held = (self.left == key) | ((self.right == key) & self.answers)
        return example(self.pairs, int((held if held.any() else self.right == key).argmax()))


def near_identity(splits: Sequence[Pairs], runtime: Runtime) -> Keys:
    """Keys for the pool's texts that near-duplicates in different splits have in common."""
    pool = splits[0].pool
    keys, firsts, number = np.unique(pool.keys, return_index=True, return_inverse=True)
    sides = np.zeros(len(keys), np.uint64)
    for bit, pairs in enumerate(splits):
        for positions in (pairs.first, pairs.second):
            sides[number[positions]] |= np.uint64(1 << bit % 64)
    order = np.argsort(firsts)  # texts are then read from disk in the order in which they lie
    stored, groups = firsts[order], np.empty(len(keys), np.int64)
    groups[order] = fetched_near_groups(
        lambda at: pool.fetch(stored[at]), pool.lengths[stored], runtime, sides[order]
    )
    return keys[order][groups][number]


def is_subset(part: Pairs, whole: Pairs) -> bool:
    """Whether `part` is a selection of `whole`, named as `test_unseen` is after `test`."""
    named = part.name.startswith(f"{whole.name}_")
    return named and bool(among(part.keys, distinct(whole.keys)).all())


def leaks(ours: Pairs, theirs: Pairs, near: Keys | None, shown: int) -> Iterator[Finding]:
    """What `ours` shares with `theirs`."""
    exact = View(ours, ours.pool.keys), View(theirs, ours.pool.keys)
    texts, other = exact[0].texts(False), exact[1].texts(False).keys("")
    with_negatives = ours.negative.any() or theirs.negative.any()
    every, all_other = texts, other
    if with_negatives:
        every, all_other = exact[0].texts(True), exact[1].texts(True).keys("")
    layout, same = ours.layout, among(ours.keys, distinct(theirs.keys)) & ~ours.blank
    yield from _pairs("shared-pairs", "are also in", 0, *exact, same, shown)
    for column in dict.fromkeys([layout.anchor, *layout.seconds]):
        keys, all_keys = texts.keys("", column), every.keys("", column)
        leaked = keys[among(keys, other)]
        what = f"of {len(keys):,} texts in {column} are also in {theirs.name}"
        yield from _texts("shared-texts", "fault", what, *exact, leaked, shown)
        if with_negatives:
            shared = all_keys[among(all_keys, all_other) & ~among(all_keys, leaked)]
            what = f"texts in {column} are also in {theirs.name}, on one side only as negatives"
            yield from _texts("shared-negatives", "note", what, *exact, shared, shown)
    if near is None or np.array_equal(near, ours.pool.keys):
        return
    views = View(ours, near), View(theirs, near)
    alike = among(views[0].keys, distinct(views[1].keys[views[1].answers])) & views[0].answers
    alike &= ~same & ~ours.blank
    what, allowed = "have a near-duplicate in", NEAR_PAIRS * min(len(ours), len(theirs))
    yield from _pairs("near-duplicate-pairs", what, allowed, *views, alike, shown)
    # A text that is itself in the other split has been reported.
    fresh = np.where(among(ours.pool.keys, other), BLANK_KEY, near)
    candidates = View(ours, fresh).texts(False).keys("")
    close = candidates[among(candidates, views[1].texts(False).keys(""))]
    total = len(texts.keys(""))
    severity: Severity = "fault" if len(close) > NEAR_TEXTS * min(total, len(other)) else "note"
    what = f"of {total:,} texts have a near-duplicate in {theirs.name}"
    yield from _texts("near-duplicate-texts", severity, what, *views, close, shown)


def _pairs(
    check: str, what: str, allowed: float, ours: View, theirs: View, found: Mask, shown: int
) -> Iterator[Finding]:
    if not len(positions := first_of_each(ours.pairs.keys, found)):
        return
    keys, other = ours.keys, theirs.keys
    examples = tuple(
        example(ours.pairs, at, example(theirs.pairs, int((other == keys[at]).argmax())))
        for at in positions[:shown]
    )
    total = len(distinct(ours.pairs.keys))
    message = f"{len(positions):,} of {total:,} pairs {what} {theirs.pairs.name}."
    severity: Severity = "fault" if len(positions) > allowed else "note"
    yield Finding(check, severity, ours.pairs.name, len(positions), message, examples)


def _texts(
    check: str, severity: Severity, what: str, ours: View, theirs: View, found: Keys, shown: int
) -> Iterator[Finding]:
    if len(found):
        examples = tuple(
            dataclasses.replace(ours.holding(key), match=theirs.holding(key))
            for key in found[:shown]
        )
        message = f"{len(found):,} {what}."
        yield Finding(check, severity, ours.pairs.name, len(found), message, examples)
