"""Faults that lie in a config's own rows: blanks, repeats, contradictions and shortcuts."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ..core.arrays import Ints, Keys, Mask, among, distinct
from ..core.dataset.length_bias import length_bias
from ..core.randomness import mix
from .findings import Finding, Severity, example, first_of_each, flagged
from .pairs import Pairs

IMBALANCE_NOTE, IMBALANCE_FAULT = 0.75, 0.9
"""The share of the commonest label."""
LENGTH_NOTE, LENGTH_FAULT = 0.55, 0.85
"""The AUC with which lengths predict the label."""
_FEWEST_ROWS = 20
_LENGTH_SAMPLE = 200_000


def row_faults(splits: Sequence[Pairs], shown: int) -> Iterator[Finding]:
    for pairs in splits:
        yield from flagged("empty-texts", "fault", pairs, pairs.blank, "have an empty text", shown)
    if splits[0].kind == "segments":
        return
    for pairs in splits:
        unlabelled = np.isnan(pairs.labels)
        severity: Severity = "note" if unlabelled.all() else "fault"
        yield from flagged("missing-labels", severity, pairs, unlabelled, "have no label", shown)
        same = (pairs.left == pairs.right) & ~pairs.blank
        what = "have the anchor itself as a negative"
        yield from flagged("negative-is-anchor", "fault", pairs, same & pairs.negative, what, shown)
        what = "pair a text with itself"
        yield from flagged("identical-texts", "note", pairs, same & ~pairs.negative, what, shown)
        yield from _repeats(pairs, shown)
        yield from _imbalance(pairs)
    yield from _contradictions(splits, shown)
    yield from _length_shortcut(splits, shown)


def _repeats(pairs: Pairs, shown: int) -> Iterator[Finding]:
    """Rows may share an anchor and a positive if their negatives differ."""
    if not len(pairs := pairs.where(~pairs.blank) if pairs.blank.any() else pairs):
        return
    left, right = pairs.left, pairs.right
    ordered = mix(left, right)
    # A pair that comes again with another label is a contradiction, not a repeat.
    labelled = ordered if pairs.kind == "scores" else mix(ordered, pairs.labels.view(np.uint64))
    starts = np.flatnonzero(np.diff(pairs.rows, prepend=-1))
    whole = np.add.reduceat(labelled, starts)
    copies, originals = _later_copies(whole)
    what = "rows repeat an earlier row"
    yield from _matched("duplicates", pairs, starts[copies], starts[originals], what, shown)
    if len(starts) < len(pairs):
        again = _later_copies(mix(labelled, pairs.rows.astype(np.uint64)))
        yield from _matched("duplicates", pairs, *again, "texts repeat one in their row", shown)
    # Two anchors may each have been given the other as a negative.
    at = first_of_each(ordered, ~(pairs.negative & pairs.layout.directed))
    mirrored, originals = _later_copies(pairs.keys[at])
    what = "pairs are an earlier pair with its texts swapped"
    yield from _matched("mirrored-pairs", pairs, at[mirrored], at[originals], what, shown)


def _later_copies(keys: Keys) -> tuple[Ints, Ints]:
    """The positions of keys that came before, and where each first came."""
    if len(distinct(keys)) == len(keys):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    copies = np.flatnonzero(firsts[numbers] != np.arange(len(keys)))
    return copies, firsts[numbers[copies]]


def _matched(
    check: str, pairs: Pairs, found: Ints, matches: Ints, what: str, shown: int
) -> Iterator[Finding]:
    if len(found):
        examples = tuple(
            example(pairs, at, example(pairs, match))
            for at, match in zip(found[:shown], matches, strict=False)
        )
        yield Finding(check, "fault", pairs.name, len(found), f"{len(found):,} {what}.", examples)


def _contradictions(splits: Sequence[Pairs], shown: int) -> Iterator[Finding]:
    """Pairs that have a higher label somewhere else in the config."""
    kind = splits[0].kind
    if kind == "scores":
        scores = np.concatenate([pairs.labels for pairs in splits])
        low, high = np.nanmin(scores), np.nanmax(scores)
        third = (high - low) / 3
        sides = [
            [p.labels < low + third for p in splits],
            [p.labels > high - third for p in splits],
        ]
    else:
        levels = range(len(splits[0].classes) or 2)
        sides = [[pairs.labels == level for pairs in splits] for level in levels]
    check, what = "conflicting-labels", "pairs occur with another label too"
    if kind == "tuples":
        check, what = "negative-is-positive", "negatives are a positive of their anchor too"
    for number, pairs in enumerate(splits):
        found = np.zeros(len(pairs), np.bool_)
        for lower, higher in itertools.combinations(sides, 2):
            if lower[number].any():
                keys = np.concatenate([p.keys[m] for p, m in zip(splits, higher, strict=True)])
                found |= lower[number] & among(pairs.keys, distinct(keys))
        if len(positions := first_of_each(pairs.keys, found & ~pairs.blank)):
            examples = tuple(
                example(pairs, at, example(*_contrary(splits, pairs.keys[at], pairs.labels[at])))
                for at in positions[:shown]
            )
            message = f"{len(positions):,} {what}."
            yield Finding(check, "fault", pairs.name, len(positions), message, examples)


def _contrary(splits: Sequence[Pairs], key: np.uint64, label: float) -> tuple[Pairs, int]:
    found: list[Mask] = [(pairs.keys == key) & (pairs.labels > label) for pairs in splits]
    return next((p, int(m.argmax())) for p, m in zip(splits, found, strict=True) if m.any())


def _imbalance(pairs: Pairs) -> Iterator[Finding]:
    labels = pairs.labels[~np.isnan(pairs.labels)].astype(np.int64)
    if not pairs.classes or len(labels) < _FEWEST_ROWS:
        return
    counts = np.bincount(labels, minlength=len(pairs.classes))
    if (share := counts.max() / len(labels)) < IMBALANCE_NOTE:
        return
    # Rerankers are trained on many negatives to a query.
    usual = pairs.layout.directed and counts.argmax() == 0 and _each_has_a_positive(pairs)
    severity: Severity = "fault" if share >= IMBALANCE_FAULT and not usual else "note"
    listed = ", ".join(f"{name}: {n:,}" for name, n in zip(pairs.classes, counts, strict=True))
    message = f"{share:.1%} of the rows have one label ({listed})."
    yield Finding("label-imbalance", severity, pairs.name, int(counts.max()), message)


def _each_has_a_positive(pairs: Pairs) -> bool:
    return bool(among(pairs.left, distinct(pairs.left[pairs.positive])).mean() > 0.5)


def _length_shortcut(splits: Sequence[Pairs], shown: int) -> Iterator[Finding]:
    for pairs in splits:
        if pairs.kind in ("pairs", "scores"):
            return
        step = -(-pairs.size // _LENGTH_SAMPLE) or 1
        pairs = pairs.where(~np.isnan(pairs.labels) & ~pairs.blank & (pairs.rows % step == 0))
        lengths = pairs.pool.lengths[pairs.first], pairs.pool.lengths[pairs.second]
        levels = range(len(pairs.classes)) if pairs.kind == "classes" else [1]
        biases = filter(None, (length_bias(*lengths, pairs.labels == level) for level in levels))
        bias = max(biases, key=lambda bias: bias.auc - bias.noise, default=None)
        if bias and bias.auc - bias.noise >= LENGTH_NOTE:
            # A paraphrase or translation is about as long as its anchor by nature.
            telling = bias.one_sided if pairs.kind == "tuples" else bias.auc
            severity: Severity = "fault" if telling >= LENGTH_FAULT else "note"
            message = f"The label can be told from {bias.predictor}: AUC {bias.auc:.2f}."
            each = first_of_each(pairs.labels, np.ones(len(pairs), np.bool_))
            examples = tuple(example(pairs, at) for at in each[:shown])
            yield Finding("length-shortcut", severity, pairs.name, bias.rows, message, examples)
