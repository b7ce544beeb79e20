"""Which texts two splits share: the one measure behind both cards and audits."""

import itertools
from collections import defaultdict

import numpy as np

from ..arrays import Keys, among, distinct
from ..text import BLANK_KEY
from .manifest import Overlap


class SplitTexts:
    """The distinct text keys of each split and column, at 8 bytes a text."""

    def __init__(self) -> None:
        self._keys: dict[str, dict[str, list[Keys]]] = defaultdict(lambda: defaultdict(list))

    def add(self, split: str, column: str, keys: Keys) -> None:
        runs = self._keys[split][column]
        run = distinct(keys[keys != BLANK_KEY])
        while runs and len(runs[-1]) <= len(run):
            run = distinct(np.concatenate([runs.pop(), run]))
        runs.append(run)

    def keys(self, split: str, column: str | None = None) -> Keys:
        """Sorted keys of one column, or of all of a split's columns."""
        columns = self._keys[split]
        runs = columns[column] if column else itertools.chain(*columns.values())
        return distinct(np.concatenate([np.empty(0, np.uint64), *runs]))

    def overlaps(self) -> tuple[Overlap, ...]:
        """Each split against every earlier one, train first."""
        found = []
        splits = sorted(self._keys, key=split_order)
        for position, other in enumerate(splits[:-1]):
            theirs = self.keys(other)
            for split in splits[position + 1 :]:
                for column in self._keys[split]:
                    ours = self.keys(split, column)
                    shared = int(among(ours, theirs).sum())
                    found.append(Overlap(split, other, column, len(ours), shared))
        return tuple(found)


def split_order(split: str) -> tuple[int, str]:
    return {"train": 0, "validation": 1, "dev": 1, "test": 2}.get(split, 3), split
