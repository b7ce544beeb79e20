"""Choosing a reference's negative: the best-scoring other run of its passage."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats
from ...core.models.encoder import Encoder, unit_rows
from ...core.models.scorer import Scorer
from ...core.runtime import Runtime
from .references import PASSAGE_SENTENCES, Reference, Run

_ENCODER_SHARE = 0.25
_ERROR, _OWN_PART = 0.04, 0.6
_WIDEST_GAP = 0.8
"""In standard deviations below the best score. Such a run beats it one time in five."""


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
    """With no `shortlister`, the scorer sees every run. Else it sees one run a round, the likeliest
    to beat those before it, for as long as that is likely enough."""
    runs = [[each.of(run) for run in each.others] for each in references]
    scores = [np.full(len(texts), -np.inf, np.float32) for texts in runs]
    asked, beliefs = [list(range(len(texts))) for texts in runs], {}
    if shortlister:
        for at, guesses in enumerate(shortlister.guesses(references, runs)):
            if len(guesses):
                beliefs[at] = _Belief(guesses, references[at].others)
                asked[at] = [int(guesses.argmax())]
    while any(asked):
        texts = [[own[at] for at in places] for own, places in zip(runs, asked, strict=True)]
        for at, new in enumerate(_regroup(scorer.score(*_pairs(references, texts)), texts)):
            scores[at][asked[at]] = new
            asked[at] = (
                beliefs[at].after(asked[at][0], scores[at]) if at in beliefs and len(new) else []
            )
    return [
        Negative(texts[row.argmax()], float(row.max()), len(texts), int(np.isfinite(row).sum()))
        for texts, row in zip(runs, scores, strict=True)
    ]


class _Belief:
    """A normal distribution over the scores of one reference's runs. A guess's error has a part
    common to the reference, a part from each sentence, and a part of its own."""

    def __init__(self, guesses: Floats, runs: Sequence[Run]) -> None:
        sentences = np.arange(PASSAGE_SENTENCES)
        holds = np.array([(run.first <= sentences) & (sentences <= run.last) for run in runs])
        shares = unit_rows(holds.astype(np.float32))
        self._means = guesses.astype(np.float64)
        self._covariance = _ERROR**2 * (1 + shares @ shares.T + _OWN_PART * np.eye(len(runs)))

    def after(self, scored: int, scores: Floats) -> list[int]:
        """Learn one run's score. Returns the run to score next, or none."""
        gain = self._covariance[scored] / self._covariance[scored, scored]
        self._means += gain * (scores[scored] - self._means[scored])
        self._covariance -= np.outer(gain, self._covariance[scored])
        unseen = np.flatnonzero(np.isinf(scores))
        gaps = (scores.max() - self._means[unseen]) / self._covariance[unseen, unseen] ** 0.5
        return [int(unseen[gaps.argmin()])] if (gaps <= _WIDEST_GAP).any() else []


def _pairs(
    references: Sequence[Reference], runs: Sequence[list[str]]
) -> tuple[list[str], list[str]]:
    firsts = [each.text for each, texts in zip(references, runs, strict=True) for _ in texts]
    return firsts, [text for texts in runs for text in texts]


def _regroup(scores: Floats, runs: Sequence[list[str]]) -> list[Floats]:
    return np.split(scores, np.cumsum([len(texts) for texts in runs], dtype=np.int64))[:-1]
