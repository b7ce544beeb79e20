"""What an audit reports."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..core.arrays import Ints, Keys, Mask
from .pairs import Pairs

type Severity = Literal["fault", "note"]


@dataclass(frozen=True)
class Example:
    """A pair, and where it is. `row` counts from 0, as `dataset[split][row]` does."""

    split: str
    row: int
    first: str
    second: str
    label: str | float | None
    match: Example | None = None
    """The pair that it repeats, overlaps or contradicts."""


@dataclass(frozen=True)
class Finding:
    check: str
    severity: Severity
    """A fault fails the audit. A note is worth knowing, and can be as intended."""
    split: str | None
    count: int
    message: str
    examples: tuple[Example, ...] = ()


def example(pairs: Pairs, at: int, match: Example | None = None) -> Example:
    first, second = pairs.pool.fetch(np.array([pairs.first[at], pairs.second[at]]))
    value = float(pairs.labels[at])
    label: str | float | None = value
    if value != value or pairs.kind == "pairs":
        label = None
    elif pairs.kind != "scores":
        label = (pairs.classes or ("negative", "positive"))[int(value)]
    return Example(pairs.name, int(pairs.rows[at]), first, second, label, match)


def flagged(
    check: str, severity: Severity, pairs: Pairs, found: Mask, what: str, shown: int
) -> Iterator[Finding]:
    """A finding for the rows of the `found` pairs, if there are any."""
    if len(positions := first_of_each(pairs.rows, found)):
        message = f"{len(positions):,} of {pairs.size:,} rows {what}."
        examples = tuple(example(pairs, at) for at in positions[:shown])
        yield Finding(check, severity, pairs.name, len(positions), message, examples)


def first_of_each(keys: Keys | Ints | np.ndarray, found: Mask) -> Ints:
    """Where each distinct key first occurs among those `found`."""
    positions = np.flatnonzero(found)
    firsts: Ints = np.unique(keys[positions], return_index=True)[1]
    return positions[np.sort(firsts)]
