"""What the card says about mined pairs."""

import itertools
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ...core.dataset.manifest import About, Cell, Curve, Figures, Plot
from .mining import Threshold
from .settings import Selection

_RETRIEVALS = {
    "forward": "each {hub} sentence's best candidate",
    "backward": "each other sentence's best {hub} candidate",
    "intersection": "the pairs that are each other's best candidate",
    "greedy": "the best candidates of both sides, from the top down, each sentence once",
}
_CITATION = """@article{ramesh2022samanantar,
  title   = {Samanantar: The Largest Publicly Available Parallel Corpora Collection for 11 Indic
             Languages},
  author  = {Ramesh, Gowtham and Doddapaneni, Sumanth and others},
  journal = {Transactions of the Association for Computational Linguistics},
  year    = {2022}
}"""


def selection_step(selection: Selection, hub: str, thresholds: Mapping[str, Threshold]) -> str:
    rule = selection.resolved
    taken = _RETRIEVALS[rule.retrieval].format(hub=hub)
    score = "cosine" if rule.margin == "absolute" else f"{rule.margin} margin"
    step = f"Took {'every candidate' if selection.keep_all else taken}, scored by {score}. "
    if rule.threshold is not None:
        step += f"Kept those that score at least {rule.threshold:g}."
    else:
        step += (
            "Fitted a mixture of translations and chance matches, with no labels, and cut where "
            f"it expects a precision of at least {selection.target_precision:g}."
        )
        for name, threshold in thresholds.items():
            if threshold.measure == "cosine":
                step += f" Too little to fit in {name}: kept cosines of {threshold.value:g} and up."
    if selection.min_cosine is not None:
        step += f" Kept no cosine under {selection.min_cosine:g}."
    return step


def summary(name: str, pairs: pa.Table, threshold: Threshold | None) -> tuple[Cell, ...]:
    """A language pair's row of the card's table."""
    cut = f"{threshold.measure} ≥ {threshold.value:.3g}" if threshold else "pivoted"
    means = [pc.mean(pairs["confidence"]), pc.min(pairs["score"]), pc.mean(pairs["score"])]
    rounded = (None if (value := mean.as_py()) is None else round(value, 4) for mean in means)
    return name, len(pairs), cut, *rounded


def about(
    languages: Mapping[str, str],
    rows: Sequence[tuple[Cell, ...]],
    thresholds: Mapping[str, Threshold],
) -> About:
    """`languages` maps each code as the user gave it to its standard form."""
    return About(
        title=f"Parallel sentences: {', '.join(languages)}",
        summary="Sentences and their translations, mined from monolingual text.",
        use="Training translation models and multilingual sentence encoders.",
        provenance="The sentences are as the sources gave them. A model paired them, and no "
        "person has checked the pairs.",
        limits=(
            "The precision is a model's estimate. Sentences that retell one story, or differ in "
            "one word, can pass for translations, so read a sample before relying on it.",
            "Pairs that the encoder finds hard, such as idioms and free translations, are missing "
            "more often than others.",
            "Text that was machine-translated in the sources is not told apart.",
        ),
        tasks=("translation", "sentence-similarity"),
        languages=tuple(dict.fromkeys(languages.values())),
        credit="The mining follows Samanantar (Ramesh et al., 2022), and the margin scoring "
        "Artetxe and Schwenk (2019).",
        citation=_CITATION,
        figures=(
            Figures(
                "Pairs per language pair",
                "The log odds are those of being a translation. The estimated precision is the "
                "mean of the confidence column of raw.",
                (
                    "Languages",
                    "Pairs",
                    "Threshold",
                    "Est. precision",
                    "Least cosine",
                    "Mean cosine",
                ),
                tuple(rows),
            ),
        ),
        plots=tuple(
            Plot(
                "Scores of the pairs proposed, with the threshold dashed",
                measure,
                "pairs",
                tuple(_curve(name, t) for name, t in thresholds.items() if t.measure == measure),
            )
            for measure in dict.fromkeys(threshold.measure for threshold in thresholds.values())
        ),
    )


def _curve(name: str, threshold: Threshold) -> Curve:
    middles = tuple(round((a + b) / 2, 4) for a, b in itertools.pairwise(threshold.edges))
    return Curve(name, middles, threshold.counts, round(threshold.value, 4))
