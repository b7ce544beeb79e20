"""Choosing a reference's negative: the best-scoring other run of its passage."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats
from ...core.models.encoder import Encoder
from ...core.models.scorer import Scorer
from ...core.runtime import Runtime
from .references import Reference

_NEAR = 0.035


class Negative(NamedTuple):
    text: str
    score: float
    runs: int
    """How many it was chosen from."""
    scored: int
    """How many of those the scorer saw."""


class Shortlister:
    """Two small models, whose mean guesses the scorer's choice better than either does."""

    def __init__(self, cross_encoder: str, encoder: str, runtime: Runtime) -> None:
        self._cross_encoder, self._encoder = (
            Scorer(cross_encoder, runtime),
            Encoder(encoder, runtime),
        )

    def shortlists(
        self, references: Sequence[Reference], runs: Sequence[list[str]]
    ) -> list[list[str]]:
        """The runs whose guess is near the best one's, and at most a third of them."""
        open_runs = [texts if len(texts) > 1 else [] for texts in runs]
        firsts, seconds = _pairs(references, open_runs)
        vectors = self._encoder.encode([*firsts, *seconds])
        cosines = np.einsum("ij,ij->i", vectors[: len(firsts)], vectors[len(firsts) :])
        guesses = _regroup((self._cross_encoder.score(firsts, seconds) + cosines) / 2, open_runs)
        shortlists = []
        for texts, row in zip(runs, guesses, strict=True):
            best = np.argsort(-row, kind="stable")[: -(-len(texts) // 3)]
            shortlists.append([texts[at] for at in best if row[at] >= row.max() - _NEAR] or texts)
        return shortlists


def choose_negatives(
    references: Sequence[Reference], scorer: Scorer, shortlister: Shortlister | None
) -> list[Negative]:
    """With no `shortlister`, the scorer sees every run."""
    runs = [[each.of(run) for run in each.others] for each in references]
    shortlists = shortlister.shortlists(references, runs) if shortlister else runs
    scores = _regroup(scorer.score(*_pairs(references, shortlists)), shortlists)
    return [
        Negative(texts[row.argmax()], float(row.max()), len(every), len(texts))
        for every, texts, row in zip(runs, shortlists, scores, strict=True)
    ]


def _pairs(
    references: Sequence[Reference], runs: Sequence[list[str]]
) -> tuple[list[str], list[str]]:
    firsts = [each.text for each, texts in zip(references, runs, strict=True) for _ in texts]
    return firsts, [text for texts in runs for text in texts]


def _regroup(scores: Floats, runs: Sequence[list[str]]) -> list[Floats]:
    return np.split(scores, np.cumsum([len(texts) for texts in runs], dtype=np.int64))[:-1]
