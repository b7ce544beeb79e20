"""Pairs that score well and are still unwanted."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Ints, Keys, Mask, among, distinct, take
from ...core.numbers import numbers_disagree
from ...core.runtime import Runtime
from ...core.settings import Source
from ...core.sources.files import SourceFile
from ...core.sources.lines import read_lines
from ...core.sources.sentences import parts_of
from ...core.sources.tables import is_table, read_table
from ...core.text import normal_form, text_keys
from .corpus import Corpus

COPY = "untranslated copy"
_COPIED_SHARE = 0.8
_WORD = re.compile(rb"[a-z\x80-\xff]+")


@dataclass(frozen=True)
class Filters:
    check_numbers: bool
    excluded: Keys
    """Sorted."""

    def faults(
        self, source: Corpus, target: Corpus, sources: Ints, targets: Ints
    ) -> dict[str, Mask]:
        """For each reason to drop a pair of rows, which pairs have it."""
        pairs = list(zip(take(source.texts, sources), take(target.texts, targets), strict=True))
        return {
            COPY: np.array([is_copy(*pair) for pair in pairs], np.bool_),
            "numbers disagree": np.array(
                [self.check_numbers and numbers_disagree(*pair) for pair in pairs], np.bool_
            ),
            "excluded": among(source.keys[sources], self.excluded)
            | among(target.keys[targets], self.excluded),
        }


def is_copy(first: str, second: str) -> bool:
    """Whether nearly all the words of each text are also in the other."""
    ours, theirs = (set(_WORD.findall(normal_form(text))) for text in (first, second))
    return len(ours & theirs) >= _COPIED_SHARE * max(len(ours), len(theirs))


def excluded_keys(sources: Sequence[Source], runtime: Runtime) -> Keys:
    """The sorted keys of every text in these sources, whatever column or language it is in."""
    keys = [np.empty(0, np.uint64)]
    with runtime.progress.task("Reading what to exclude"):
        for source in sources:
            for part in parts_of(source):
                keys += [distinct(text_keys(texts)) for texts in _texts(part, runtime)]
    return distinct(np.concatenate(keys))


def _texts(part: Source | SourceFile, runtime: Runtime) -> Iterator[list[str]]:
    if isinstance(part, SourceFile) and (part.suffix == ".png" or not part.size):
        return  # a built dataset's folder holds plots
    if is_table(part):
        for batch in read_table(part, runtime, expected=["1"]):
            # What passes for a header may be the first row.
            yield list(_strings([batch.names, *map(batch.values, batch.names)]))
    else:
        for lines in read_lines(part, runtime):
            cells = (cell for line in lines.texts if "\t" in line for cell in line.split("\t"))
            yield [*lines.texts, *cells]


def _strings(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            yield from _strings(value.values())
        elif isinstance(value, list | tuple):
            yield from _strings(value)
