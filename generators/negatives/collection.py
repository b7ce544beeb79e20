"""What is mined: anchors, documents, and which documents are whose positives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from ...core.arrays import Ints, Keys, Texts, ranges, spans, strings
from ...core.runtime import Runtime
from ...core.sources.columns import TextColumn
from ...core.text import BLANK_KEY, text_keys


@dataclass(frozen=True)
class Collection:
    """Texts may repeat, and documents may be blank."""

    anchors: Texts
    documents: Texts
    pairs: Ints
    """An anchor's position and its positive's, in each row."""
    groups: Keys | None = None
    """Each document's group, or `BLANK_KEY`. A positive's group gives its anchor no negative."""

    @cached_property
    def anchor_keys(self) -> Keys:
        return text_keys(self.anchors)

    @cached_property
    def document_keys(self) -> Keys:
        return text_keys(self.documents)


@dataclass(frozen=True)
class Side:
    """The distinct texts of one side, each as it was first spelled."""

    texts: pa.Array
    keys: Keys
    firsts: Ints
    """Where each was first given."""
    numbers: Ints
    """For each given text, its position here. -1 for one that was left out."""

    def __len__(self) -> int:
        return len(self.keys)


@dataclass(frozen=True)
class Sides:
    """A collection with each text once. The miner works in these positions."""

    anchors: Side
    documents: Side
    pairs: Ints
    """The collection's pairs, in its order."""
    links: Ints
    """The distinct pairs, sorted."""

    def links_of(self, anchors: Ints) -> tuple[Ints, Ints]:
        """Every positive of these anchors: its anchor's position in `anchors`, and itself."""
        first, last = self._starts[anchors], self._starts[anchors + 1]
        owners = np.repeat(np.arange(len(anchors)), last - first)
        return owners, self.links[ranges(first, last - first), 1]

    @cached_property
    def _starts(self) -> Ints:
        return np.searchsorted(self.links[:, 0], np.arange(len(self.anchors) + 1))


def distinct_sides(collection: Collection) -> Sides:
    """Anchors without a pair and blank documents that are nobody's positive are left out."""
    anchors, positives = collection.pairs.T
    asking = np.zeros(len(collection.anchors), np.bool_)
    asking[anchors] = True
    worded = collection.document_keys != BLANK_KEY
    worded[positives] = True
    left = _side(collection.anchors, collection.anchor_keys, np.flatnonzero(asking))
    right = _side(collection.documents, collection.document_keys, np.flatnonzero(worded))
    pairs = np.column_stack([left.numbers[anchors], right.numbers[positives]])
    links = np.divmod(np.unique(pairs[:, 0] * len(right) + pairs[:, 1]), max(len(right), 1))
    return Sides(left, right, pairs, np.column_stack(links))


def picked(texts: Texts, positions: Ints) -> pa.Array:
    """Some of a column's texts, without a copy of them."""
    column = texts if isinstance(texts, pa.Array) else pa.array(strings(texts), pa.large_string())
    if np.array_equal(positions, np.arange(len(column))):
        return column
    return pa.DictionaryArray.from_arrays(positions, column)


def joined(parts: Sequence[Texts], runtime: Runtime) -> pa.Array:
    """The parts, one after another, as a column that spills to disk if it is large."""
    column = TextColumn(runtime)
    for texts in parts:
        for span in spans(len(texts), 4096):
            column.append(pa.array(strings(texts[span]), pa.large_string()))
    return column.finish()


def _side(texts: Texts, keys: Keys, wanted: Ints) -> Side:
    ordered, first = np.unique(keys[wanted], return_index=True)
    firsts = np.sort(wanted[first])
    numbers = np.full(len(keys), -1)
    known = np.isin(keys, ordered)
    numbers[known] = np.searchsorted(firsts, wanted[first])[np.searchsorted(ordered, keys[known])]
    return Side(picked(texts, firsts), keys[firsts], firsts, numbers)
