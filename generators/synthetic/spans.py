"""Choosing a reference's negative: the best-scoring other run of its passage."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats
from ...core.models.encoder import Encoder
from ...core.models.scorer import Scorer
from ...core.runtime import Runtime
from .references import Reference

_ENCODER_SHARE = 0.25
_HOPE = 0.024
"""A run whose guess is this far below the best score still beats it one time in three."""


class Negative(NamedTuple):
    text: str
    score: float
    runs: int
    """How many it was chosen from."""
    scored: int
    """How many of those the scorer saw."""


class Shortlister:
    """Two small models, which together guess the scorer's choice better than either does."""

    def __init__(self, cross_encoder: str, encoder: str, runtime: Runtime) -> None:
        self._cross_encoder, self._encoder = (
            Scorer(cross_encoder, runtime),
            Encoder(encoder, runtime),
        )

    def guesses(self, references: Sequence[Reference], runs: Sequence[list[str]]) -> list[Floats]:
        """For each run, the score to expect. A reference with only one run gets none."""
        open_runs = [texts if len(texts) > 1 else [] for texts in runs]
        firsts, seconds = _pairs(references, open_runs)
        vectors = self._encoder.encode([*firsts, *seconds])
        cosines = np.einsum("ij,ij->i", vectors[: len(firsts)], vectors[len(firsts) :])
        scores = self._cross_encoder.score(firsts, seconds)
        return _regroup(scores + _ENCODER_SHARE * (cosines - scores), open_runs)


def choose_negatives(
    references: Sequence[Reference], scorer: Scorer, shortlister: Shortlister | None
) -> list[Negative]:
    """With no `shortlister`, the scorer sees every run. Else it sees them from the best guess
    down, for as long as the next may beat those before it."""
    runs = [[each.of(run) for run in each.others] for each in references]
    asked, guesses = runs, [np.empty(0, np.float32)] * len(runs)
    if shortlister:
        for at, row in enumerate(shortlister.guesses(references, runs)):
            if len(row):
                order = np.argsort(-row, kind="stable")
                runs[at], guesses[at] = [runs[at][place] for place in order], row[order]
        asked = [texts[:1] for texts in runs]
    scores = [np.empty(0, np.float32)] * len(runs)
    while any(asked):
        new = _regroup(scorer.score(*_pairs(references, asked)), asked)
        scores = list(map(np.append, scores, new))
        asked = [
            texts[len(known) :][:1] if _may_improve(known, guessed) else []
            for texts, known, guessed in zip(runs, scores, guesses, strict=True)
        ]
    return [
        Negative(texts[row.argmax()], float(row.max()), len(texts), len(row))
        for texts, row in zip(runs, scores, strict=True)
    ]


def _may_improve(scores: Floats, guesses: Floats) -> bool:
    """About half of a guess's error is shared by its reference's other guesses."""
    if (seen := len(scores)) >= len(guesses):
        return False
    shared = (scores - guesses[:seen]).sum() / (seen + 1)
    return bool(guesses[seen] + shared + _HOPE > scores.max())


def _pairs(
    references: Sequence[Reference], runs: Sequence[list[str]]
) -> tuple[list[str], list[str]]:
    firsts = [each.text for each, texts in zip(references, runs, strict=True) for _ in texts]
    return firsts, [text for texts in runs for text in texts]


def _regroup(scores: Floats, runs: Sequence[list[str]]) -> list[Floats]:
    return np.split(scores, np.cumsum([len(texts) for texts in runs], dtype=np.int64))[:-1]
