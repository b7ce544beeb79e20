"""What a card says about the variants: how the kinds differ, and what they cost."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from ...core.dataset.manifest import Curve, Figures, Plot
from . import wording
from .kinds import Kind
from .rows import Row
from .spans import Negative
from .variants import Rewrite

_POINTS = 101


class Summary:
    def __init__(self, kinds: Sequence[Kind]) -> None:
        self._names = [*(kind.name for kind in kinds), "negative"]
        self._scores: dict[str, array[float]] = defaultdict(lambda: array("f"))
        self._edits = {name: np.zeros(3) for name in self._names}
        self._work: Counter[str] = Counter()

    def count_work(self, rewrites: Sequence[Rewrite], negatives: Sequence[Negative]) -> None:
        replies = [a.reply for each in rewrites for tried in each.attempts.values() for a in tried]
        self._work.update(
            {
                "language model calls": len(replies),
                "tokens in": sum(reply.input_tokens for reply in replies),
                "tokens out": sum(reply.output_tokens for reply in replies),
                "runs that could be the negative": sum(each.runs for each in negatives),
                "of them scored in full": sum(each.scored for each in negatives),
            }
        )

    def add(self, rows: Sequence[Row]) -> None:
        for name in self._names:
            for row in rows:
                if row[name]:
                    self._scores[name].append(row[f"{name}_score"])
                    self._edits[name] += wording.edit_pattern(row["reference"], row[name])

    def figures(self) -> tuple[Figures, ...]:
        kinds = Figures(
            "How the kinds differ",
            "Means over the raw rows. Overlap is difflib's ratio over words. New words is the "
            "share of a text's words that its reference lacks, and moved words the share that it "
            "has in another order.",
            ("text", "rows", "score", "overlap", "new words", "moved words"),
            tuple(
                (name, len(scores), *_rounded([fmean(scores), *self._edits[name] / len(scores)]))
                for name, scores in self._scores.items()
            ),
        )
        usage = Figures(
            "Usage",
            "All that the dataset took, over however many runs.",
            ("what", "count"),
            tuple(self._work.items()),
        )
        return kinds, usage

    def plot(self) -> Plot:
        shares = np.linspace(0, 1, _POINTS)
        curves = tuple(
            Curve(name, _rounded(np.quantile(scores, shares).tolist()), _rounded(shares.tolist()))
            for name, scores in self._scores.items()
        )
        return Plot("Cumulative distribution of each score", "score", "share of rows", curves)


def _rounded(values: Sequence[float]) -> tuple[float, ...]:
    return tuple(round(float(value), 4) for value in values)
