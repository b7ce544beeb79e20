"""Routing a stream of paragraphs into splits, with no text in two of them."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa

from ...core.arrays import Mask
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
    if small:
        rest = _dealt(pa.concat_tables(rest.values()), shares, seed)
    for split, units in rest.items():
        if len(units):
            yield names[split], units.combine_chunks()


def _dealt(units: pa.Table, shares: Mapping[str, float], seed: int) -> dict[int, pa.Table]:
    """Keys alone share out few documents unevenly. As all are at hand, they are dealt by count:
    apart for those that can give a positive and a negative, so that every split gets some."""
    documents, sections = structure(units)
    counts = np.bincount(documents.of[sections.starts], minlength=len(documents.starts))
    keys, group = np.unique(units["group"].to_numpy()[documents.starts], return_inverse=True)
    usable = np.bincount(group, (counts > 1) & (counts < documents.sizes)) > 0
    splits = np.zeros(len(keys), np.int64)
    for kind in (usable, ~usable):
        if size := int(kind.sum()):
            raised = {name: share and max(share, 1 / size) for name, share in shares.items()}
            fair = {name: share / sum(raised.values()) for name, share in raised.items()}
            splits[kind] = split_by_size(keys[kind], np.ones(size, np.int64), fair, seed)
    return {at: units.filter(splits[group[documents.of]] == at) for at in range(len(shares))}
