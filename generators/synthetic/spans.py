"""Choosing a reference's negative: the best-scoring other run of its passage."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats
from ...core.models.scorer import Scorer
from .references import Reference


class Negative(NamedTuple):
    text: str
    score: float
    runs: int
    """How many it was chosen from."""
    scored: int
    """How many of those the scorer saw."""


def choose_negatives(
    references: Sequence[Reference], scorer: Scorer, shortlister: Scorer | None
) -> list[Negative]:
    """With no `shortlister`, the scorer sees every run."""
    runs = [[each.of(run) for run in each.others] for each in references]
    shortlists = runs
    if shortlister:
        guesses = score_runs(references, runs, shortlister)
        shortlists = [
            [texts[at] for at in shortlist(row)] for texts, row in zip(runs, guesses, strict=True)
        ]
    scores = score_runs(references, shortlists, scorer)
    return [
        Negative(texts[row.argmax()], float(row.max()), len(every), len(texts))
        for every, texts, row in zip(runs, shortlists, scores, strict=True)
    ]


def shortlist(guesses: Floats) -> list[int]:
    return list(np.argsort(-guesses, kind="stable")[: max(1, len(guesses) // 3)])


def score_runs(
    references: Sequence[Reference], runs: Sequence[Sequence[str]], scorer: Scorer
) -> list[Floats]:
    firsts = [each.text for each, texts in zip(references, runs, strict=True) for _ in texts]
    scores = scorer.score(firsts, [text for texts in runs for text in texts])
    return np.split(scores, np.cumsum([len(texts) for texts in runs]))[:-1]
