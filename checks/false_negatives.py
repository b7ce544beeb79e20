"""Negatives that a model takes for positives."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ..core.arrays import Mask
from .findings import Finding, Severity, example
from .judge import Judge
from .pairs import Pairs

MARGIN = 0.05


def false_negatives(pairs: Pairs, judge: Judge, shown: int) -> Iterator[Finding]:
    """A negative is suspect if it scores about as well as the best positive of its anchor.

    A weak positive is outscored by much that is irrelevant, so a fault must also score as well
    as the median positive. That median stands in for an anchor that has no positive.
    """
    pairs = pairs.where((pairs.positive | pairs.negative) & ~pairs.blank)
    positive, negative = pairs.positive, pairs.negative
    if pairs.kind == "segments" or not (positive.any() and negative.any()):
        return
    scores = judge.scores(pairs)
    typical = np.median(scores[positive])
    _, anchor = np.unique(pairs.left, return_inverse=True)
    best = np.full(anchor.max() + 1, -1)
    rising = np.flatnonzero(positive)[np.argsort(scores[positive], kind="stable")]
    best[anchor[rising]] = rising
    rival = best[anchor]
    bar = np.where(rival >= 0, scores[rival], typical)
    close = negative & (scores >= bar - MARGIN * np.abs(bar))
    strong = close & (scores >= typical)
    tiers: list[tuple[Severity, Mask, str]] = [
        ("fault", strong, "and as well as the median positive"),
        ("note", close & ~strong, "which itself scores below the median"),
    ]
    scored = dataclasses.replace(pairs, labels=scores.astype(np.float64).round(4), kind="scores")
    for severity, found, detail in tiers:
        if len(positions := np.flatnonzero(found)):
            examples = tuple(
                example(scored, at, example(scored, rival[at]) if rival[at] >= 0 else None)
                for at in positions[np.argsort(-scores[positions], kind="stable")][:shown]
            )
            message = (
                f"{len(positions):,} of {negative.sum():,} negatives score within {MARGIN:.0%} "
                f"of their anchor's best positive or above it, {detail}."
            )
            yield Finding(
                "false-negatives", severity, pairs.name, len(positions), message, examples
            )
