"""A growing set of text keys, at 8 bytes each, that spills to disk."""

import tempfile
from pathlib import Path

import numpy as np

from .arrays import Keys, Mask, among, distinct, release

_LEAST_RUN = 1 << 20


class KeySet:
    """Sorted runs, merged as they double. A run of over `memory` bytes moves to `folder`."""

    def __init__(self, folder: Path | None = None, memory: int = 0) -> None:
        self._folder, self._longest = folder, max(memory // 8, _LEAST_RUN)
        self._held: list[Keys] = []
        self._spilled: list[Keys] = []

    def __len__(self) -> int:
        """An upper bound, as a key may be in several runs."""
        return sum(map(len, self._held + self._spilled))

    def add(self, keys: Keys) -> None:
        run = distinct(keys)
        while self._held and len(self._held[-1]) <= 2 * len(run):
            run = distinct(np.concatenate([self._held.pop(), run]))
        if self._folder is None or len(run) < self._longest:
            self._held.append(run)
            return
        with tempfile.TemporaryFile(dir=self._folder) as file:
            file.write(run.data)
            file.flush()
            self._spilled.append(np.memmap(file, np.uint64, "r"))

    def admit(self, keys: Keys) -> Mask:
        """Add the keys, and say which are the first of their kind ever to be added."""
        ordered, firsts = np.unique(keys, return_index=True)
        known = np.zeros(len(ordered), np.bool_)
        for run in self._held + self._spilled:
            known |= among(ordered, run)
            release(run)
        self.add(ordered[~known])
        new = np.zeros(len(keys), np.bool_)
        new[firsts[~known]] = True
        return new

    def part(self, number: int, parts: int) -> Keys:
        """The sorted keys in one of `parts` equal ranges of all possible keys."""
        least, most = (number << 64) // parts, ((number + 1) << 64) // parts - 1
        pieces = [np.empty(0, np.uint64)]
        for run in self._held + self._spilled:
            start = np.searchsorted(run, np.uint64(least))
            pieces.append(np.array(run[start : np.searchsorted(run, np.uint64(most), "right")]))
            release(run)
        return distinct(np.concatenate(pieces))
