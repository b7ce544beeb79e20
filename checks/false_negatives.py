"""Negatives that a model takes for positives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.arrays import Floats, Ints, Mask
from .findings import Finding, Severity, example
from .judge import Judge
from .pairs import Pairs

MARGIN = 0.05
MOST_LIKELY = 0.1
"""A model mistakes some of any set of hard negatives. More than this share is a fault."""
EASY, FAR_OUT = 3.5, 6
"""Standard deviations above the median negative: of a typical positive where the negatives are
easy, and of a negative that belongs with no others, easy or hard."""
_QUARTILE = 0.6745
"""Standard deviations from a normal distribution's median to its quartile."""


@dataclass(frozen=True)
class Scored:
    pairs: Pairs
    scores: Floats

    def best(self, among: Mask) -> Ints:
        """For each pair, its anchor's best pair among these, or -1."""
        anchors, anchor = np.unique(self.pairs.left, return_inverse=True)
        best = np.full(len(anchors), -1)
        rising = np.flatnonzero(among)[np.argsort(self.scores[among], kind="stable")]
        best[anchor[rising]] = rising
        return best[anchor]

    @cached_property
    def best_positive(self) -> Ints:
        return self.best(self.pairs.positive)

    def recognised(self) -> Floats:
        """The scores of the positives that beat every negative of their anchor."""
        rival = self.best(self.pairs.negative)
        return self.scores[self.pairs.positive & ((rival < 0) | (self.scores > self.scores[rival]))]

    def close(self, typical: float) -> Mask:
        """Negatives that score about as well as their anchor's best positive, or else `typical`."""
        rival = self.best_positive
        bar = np.where(rival >= 0, self.scores[rival], typical)
        close: Mask = self.pairs.negative & (self.scores >= bar - MARGIN * np.abs(bar))
        return close


def false_negatives(splits: Sequence[Pairs], judge: Judge, shown: int) -> Iterator[Finding]:
    """A weak positive is outscored by much that is irrelevant. So a likely false negative must
    also score like a typical positive, of those that the model recognises.

    The splits share one scale and one allowance, since a small split has too few rows for its own.
    """
    usable = [pairs.where((pairs.positive | pairs.negative) & ~pairs.blank) for pairs in splits]
    usable = [pairs for pairs in usable if pairs.positive.any() and pairs.negative.any()]
    if not usable or usable[0].kind == "segments":
        return
    scored = [Scored(pairs, judge.scores(pairs)) for pairs in usable]
    positives = np.concatenate([each.scores[each.pairs.positive] for each in scored])
    negatives = np.concatenate([each.scores[each.pairs.negative] for each in scored])
    recognised = np.concatenate([each.recognised() for each in scored])
    typical = max(float(np.median(some)) for some in (positives, recognised) if len(some))
    close = [each.close(typical) for each in scored]
    likely = [near & (each.scores >= typical) for each, near in zip(scored, close, strict=True)]
    too_many = sum(map(np.count_nonzero, likely)) > MOST_LIKELY * len(negatives)
    quartile, median = np.quantile(negatives, [0.25, 0.5])
    spread = (median - quartile) / _QUARTILE  # false negatives would swell the upper half
    easy = typical > median + EASY * spread
    allowed = -np.inf if too_many or easy else median + FAR_OUT * spread
    for each, near, strong in zip(scored, close, likely, strict=True):
        faulty = strong & (each.scores > allowed)
        beyond = "" if too_many else ", far above the other negatives"
        tiers: list[tuple[Severity, Mask, str]] = [
            ("fault", faulty, f"and as well as a typical positive{beyond}"),
            ("note", strong & ~faulty, "and as well as a typical positive"),
            ("note", near & ~strong, "but below a typical positive"),
        ]
        for severity, found, detail in tiers:
            if found.any():
                yield _finding(each, found, severity, detail, shown)


def _finding(split: Scored, found: Mask, severity: Severity, detail: str, shown: int) -> Finding:
    pairs, positions = split.pairs, np.flatnonzero(found)
    rival = split.best_positive
    scored = replace(pairs, labels=split.scores.astype(np.float64).round(4), kind="scores")
    examples = tuple(
        example(scored, at, example(scored, rival[at]) if rival[at] >= 0 else None)
        for at in positions[np.argsort(-split.scores[positions], kind="stable")][:shown]
    )
    message = (
        f"{len(positions):,} of {pairs.negative.sum():,} negatives score within {MARGIN:.0%} "
        f"of their anchor's best positive or above it, {detail}."
    )
    return Finding("false-negatives", severity, pairs.name, len(positions), message, examples)
