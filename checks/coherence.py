"""How well boundaries between paragraphs were found: Pk (Beeferman et al., 1999) and acc_k."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Floats, Mask

MISTAKES = (0, 1, 2, 3, 5, 10)
"""The k of acc_k."""
_CANDIDATES = 40


def pk(truth: Sequence[Mask], guesses: Sequence[Mask]) -> float:
    """The mean over documents, each given as its gaps between paragraphs, true at a boundary."""
    from nltk.metrics import segmentation

    def one(true: Mask, guess: Mask) -> float:
        window = max(1, round((len(true) + 1) / (true.sum() + 1) / 2))
        return float(segmentation.pk(true.tobytes(), guess.tobytes(), window, boundary=1))

    return float(np.mean(list(map(one, truth, guesses, strict=True))))


def coherence(truth: Sequence[Mask], guesses: Sequence[Mask]) -> dict[str, float]:
    wrong = np.array([(true != guess).sum() for true, guess in zip(truth, guesses, strict=True)])
    return {"pk": pk(truth, guesses), **{f"acc_{k}": float((wrong <= k).mean()) for k in MISTAKES}}


def best_cut(truth: Sequence[Mask], scores: Sequence[Floats]) -> float:
    """The score below which calling a gap a boundary gives the least Pk."""
    cuts = np.quantile(np.concatenate(scores), np.linspace(0, 0.8, _CANDIDATES + 1))
    return float(min(cuts, key=lambda cut: pk(truth, [each < cut for each in scores])))


def random_baseline(truth: Sequence[Mask], seed: int, draws: int = 10) -> dict[str, float]:
    """The right number of boundaries in each document, in random places."""
    generator = np.random.default_rng(abs(seed))
    repeated = [true for true in truth for _ in range(draws)]
    return coherence(repeated, [generator.permutation(true) for true in repeated])
