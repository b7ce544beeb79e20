"""Which texts two splits share: the one measure behind both cards and audits."""

import itertools
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from ..arrays import Keys, among, distinct
from ..keyset import KeySet
from ..text import BLANK_KEY
from .manifest import Overlap

_KEYS_AT_ONCE = 2_000_000


class SplitTexts:
    """The distinct text keys of each split and column. Given a `folder`, they spill into it."""

    def __init__(self, folder: Path | None = None) -> None:
        self._keys: dict[str, dict[str, KeySet]] = defaultdict(
            lambda: defaultdict(lambda: KeySet(folder))
        )

    def add(self, split: str, column: str, keys: Keys) -> None:
        self._keys[split][column].add(keys[keys != BLANK_KEY])

    def keys(self, split: str, column: str | None = None) -> Keys:
        """Sorted keys of one column, or of all of a split's columns."""
        return self._part(split, column, 0, 1)

    def overlaps(self) -> tuple[Overlap, ...]:
        """Each split against every earlier one, train first."""
        texts: Counter[tuple[str, str, str]] = Counter()
        shared = texts.copy()
        total = sum(len(keys) for columns in self._keys.values() for keys in columns.values())
        parts, splits = 1 + total // _KEYS_AT_ONCE, sorted(self._keys, key=split_order)
        for part, (position, other) in itertools.product(range(parts), enumerate(splits[:-1])):
            theirs = self._part(other, None, part, parts)
            for split in splits[position + 1 :]:
                for column in self._keys[split]:
                    ours = self._part(split, column, part, parts)
                    texts[split, other, column] += len(ours)
                    shared[split, other, column] += int(among(ours, theirs).sum())
        return tuple(Overlap(*which, count, shared[which]) for which, count in texts.items())

    def _part(self, split: str, column: str | None, number: int, parts: int) -> Keys:
        columns = self._keys[split]
        sets = [columns[column]] if column else columns.values()
        pieces = (keys.part(number, parts) for keys in sets)
        return distinct(np.concatenate([np.empty(0, np.uint64), *pieces]))


def split_order(split: str) -> tuple[int, str]:
    return {"train": 0, "validation": 1, "dev": 1, "test": 2}.get(split, 3), split
