"""Routing a stream of paragraphs into splits, with no text in two of them."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa

from ...core.arrays import Ints, Mask
from ...core.keyset import KeySet
from ...core.runtime import Runtime
from ...core.splits import split_by_key, split_by_size
from .units import structure


class Repeats:
    """Lets each text through once. So no pair can recur, take both labels or cross splits."""

    def __init__(self, runtime: Runtime, unit: str) -> None:
        self._seen = KeySet(runtime.scratch, runtime.memory // 32)
        self._ledger, self._unit = runtime.ledger, unit

    def new(self, units: pa.Table) -> Mask:
        repeated = ~self._seen.admit(units["key"].to_numpy())
        return self._ledger.stage("repeats", self._unit).sift(len(units), {"seen before": repeated})


def split_windows(
    batches: Iterable[pa.Table], shares: Mapping[str, float], seed: int, size: int, runtime: Runtime
) -> Iterator[tuple[str, pa.Table]]:
    """Each split's name, with whole documents of it that take about `size` bytes."""
    names, repeats = list(shares), Repeats(runtime, "paragraphs")
    waiting: dict[int, list[pa.Table]] = {split: [] for split in range(len(names))}
    filled, small = dict.fromkeys(waiting, 0), True
    for units in batches:
        new, splits = repeats.new(units), split_by_key(units["group"].to_numpy(), shares, seed)
        for split, tables in waiting.items():
            tables.append(units.filter(new & (splits == split)))
            filled[split] += tables[-1].nbytes
            if filled[split] >= size:
                window = pa.concat_tables(tables).combine_chunks()
                tables.clear()
                filled[split], small = 0, False
                yield names[split], window
    rest = {split: pa.concat_tables(tables) for split, tables in waiting.items() if tables}
    if small and any(shares[names[at]] and not _usable(units).any() for at, units in rest.items()):
        rest = _dealt(pa.concat_tables(rest.values()), shares, seed)
    for split, units in rest.items():
        if len(units):
            yield names[split], units.combine_chunks()


def _usable(units: pa.Table) -> Ints:
    """1 for each document that has both a positive and a negative to give, else 0."""
    documents, sections = structure(units)
    counts = np.bincount(documents.of[sections.starts], minlength=len(documents.starts))
    return ((counts > 1) & (counts < documents.sizes)).astype(np.int64)


def _dealt(units: pa.Table, shares: Mapping[str, float], seed: int) -> dict[int, pa.Table]:
    """With few documents, their keys may leave a split empty. Then they are dealt out by count."""
    documents, _ = structure(units)
    keys, usable = units["document"].to_numpy()[documents.starts], _usable(units)
    splits = split_by_size(keys, usable if usable.any() else usable + 1, shares, seed)
    return {split: units.filter(splits[documents.of] == split) for split in range(len(shares))}
