"""Routing a stream of paragraphs into splits, with no text in two of them."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from ...core.arrays import Ints, Mask, take
from ...core.errors import PairsmithError
from ...core.keyset import KeySet
from ...core.near_duplicates import fetched_near_groups
from ...core.runtime import Runtime
from ...core.splits import split_by_key, split_by_size
from .units import structure

_SMALL_BYTES = 16_000_000
_DROPPED = -1


class Repeats:
    """Lets each text through once. So no pair can recur, take both labels or cross splits."""

    def __init__(self, runtime: Runtime, unit: str) -> None:
        self._seen = KeySet(runtime.scratch, runtime.memory // 32)
        self._ledger, self._unit = runtime.ledger, unit

    def new(self, units: pa.Table) -> Mask:
        repeated = ~self._seen.admit(units["key"].to_numpy())
        return self._ledger.stage("Drop repeats", self._unit).sift(
            len(units), {"seen before": repeated}
        )


@dataclass
class Router:
    shares: Mapping[str, float]
    seed: int
    drop_near: bool | None
    """Keep near-duplicates in one split too, for which the whole input must be held. With None
    that is done for a small input, unless it would take most of a split."""
    runtime: Runtime
    dropped_near: bool = False
    """Whether it was done, once the windows have been read."""

    def windows(self, batches: Iterable[pa.Table], size: int) -> Iterator[tuple[str, pa.Table]]:
        """Each split's name, with whole documents of it that take about `size` bytes."""
        waiting: dict[str, list[pa.Table]] = {name: [] for name in self.shares}
        filled = dict.fromkeys(waiting, 0)
        for units, splits in self._routed(iter(batches)):
            for split, name in enumerate(self.shares):
                if len(own := units.filter(splits == split)):
                    waiting[name].append(own)
                    filled[name] += own.nbytes
                if filled[name] >= size:
                    window = pa.concat_tables(waiting[name]).combine_chunks()
                    waiting[name], filled[name] = [], 0
                    yield name, window
        for name, tables in waiting.items():
            if tables:
                yield name, pa.concat_tables(tables).combine_chunks()

    def _routed(self, batches: Iterator[pa.Table]) -> Iterator[tuple[pa.Table, Ints]]:
        """Each batch with its paragraphs' splits. A small input is looked at whole first."""
        repeats, held, size = Repeats(self.runtime, "paragraphs"), deque[pa.Table](), 0
        for units in batches:
            held.append(units)
            size += units.nbytes
            if not self.drop_near and size > _SMALL_BYTES:
                break
            if self.drop_near and size > self.runtime.memory // 3:
                raise PairsmithError(
                    "--drop-near-duplicates holds all paragraphs at once, and they take over a "
                    f"third of --memory {self.runtime.machine.memory}. Raise that, or use --limit."
                )
        else:
            kept = [units.filter(repeats.new(units)) for units in _drained(held)]
            splits = self._dealt(whole := pa.concat_tables(kept))
            if self.drop_near is not False:
                splits[self._near_another_split(whole, splits)] = _DROPPED
            yield from zip(kept, np.split(splits, np.cumsum(list(map(len, kept)))), strict=False)
            return
        for units in itertools.chain(_drained(held), batches):
            splits = split_by_key(units["group"].to_numpy(), self.shares, self.seed)
            yield units, np.where(repeats.new(units), splits, _DROPPED)

    def _dealt(self, units: pa.Table) -> Ints:
        """Keys alone share out few documents unevenly, so these are dealt by count. Those that
        can give a positive and a negative are dealt apart, so that every split gets some."""
        documents, sections = structure(units)
        counts = np.bincount(documents.of[sections.starts], minlength=len(documents.starts))
        keys, group = np.unique(units["group"].to_numpy()[documents.starts], return_inverse=True)
        usable = np.bincount(group, (counts > 1) & (counts < documents.sizes)) > 0
        splits = np.zeros(len(keys), np.int64)
        for kind in (usable, ~usable):
            if size := int(kind.sum()):
                least = {
                    name: share and max(share, 1 / size) for name, share in self.shares.items()
                }
                fair = {name: share / sum(least.values()) for name, share in least.items()}
                splits[kind] = split_by_size(keys[kind], np.ones(size, np.int64), fair, self.seed)
        return splits[group[documents.of]]

    def _near_another_split(self, units: pa.Table, splits: Ints) -> Mask:
        """Near-duplicates stay in the largest of their splits, and leave the others."""
        groups = np.arange(len(units))
        if len(np.unique(splits)) > 1:
            fetch, lengths = partial(take, units["text"]), units["length"].to_numpy()
            groups = fetched_near_groups(fetch, lengths, self.runtime, splits.astype(np.uint64))
        ranks = np.argsort(np.argsort([-share for share in self.shares.values()], kind="stable"))
        home = np.full(len(units), len(ranks))
        np.minimum.at(home, groups, ranks[splits])
        astray: Mask = ranks[splits] != home[groups]
        if self.drop_near is None and (2 * np.bincount(splits, astray) > np.bincount(splits)).any():
            return np.zeros_like(astray)
        self.dropped_near = True
        stage = self.runtime.ledger.stage("Drop near-duplicates", "paragraphs")
        return ~stage.sift(len(units), {"near one in another split": astray})


def _drained(held: deque[pa.Table]) -> Iterator[pa.Table]:
    """The tables in order, each let go of as it is taken."""
    while held:
        yield held.popleft()
