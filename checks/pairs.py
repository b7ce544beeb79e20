"""One config, whatever its layout, as arrays with an entry for each pair of texts."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..core.arrays import Ints, Keys, Mask, take
from ..core.errors import PairsmithError
from ..core.randomness import mix
from ..core.runtime import Runtime
from ..core.sources.batch import Batch, name_key
from ..core.sources.columns import TextColumn
from ..core.sources.pairs import VERDICTS
from ..core.text import BLANK_KEY, text_keys
from .layout import Layout, expected_names, find_layout, flatten, is_score
from .opening import Splits
from .settings import Columns

type Kind = Literal["pairs", "tuples", "binary", "classes", "scores", "segments"]

_MOST_CLASSES = 50


@dataclass(frozen=True)
class Pool:
    """The texts that pairs point to. They lie on disk if they are many."""

    texts: pa.Array
    keys: Keys
    lengths: Ints

    def fetch(self, positions: Ints) -> list[str]:
        return take(self.texts, positions)


@dataclass(frozen=True)
class Pairs:
    """One split. A triplet gives two pairs: (anchor, positive) and (anchor, negative)."""

    name: str
    layout: Layout
    pool: Pool
    rows: NDArray[np.int32]
    """Each pair's row in the split, from 0."""
    first: NDArray[np.int32]
    second: NDArray[np.int32]
    column: NDArray[np.int16]
    """Which of `layout.seconds` holds the second text."""
    labels: NDArray[np.float64]
    """1 for a positive and 0 for a negative, a position in `classes`, or a score. NaN for none."""
    kind: Kind
    classes: tuple[str, ...]
    size: int
    """The split's rows."""
    types: dict[str, pa.DataType | None]
    """The split's columns, with their types where the file format states them."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def left(self) -> Keys:
        return self.pool.keys[self.first]

    @property
    def right(self) -> Keys:
        return self.pool.keys[self.second]

    @cached_property
    def keys(self) -> Keys:
        return pair_keys(self.left, self.right)

    @property
    def blank(self) -> Mask:
        blank: Mask = (self.left == BLANK_KEY) | (self.right == BLANK_KEY)
        return blank

    @property
    def positive(self) -> Mask:
        return self._labelled(1)

    @property
    def negative(self) -> Mask:
        return self._labelled(0)

    def where(self, kept: Mask) -> Pairs:
        return dataclasses.replace(
            self,
            rows=self.rows[kept],
            first=self.first[kept],
            second=self.second[kept],
            column=self.column[kept],
            labels=self.labels[kept],
        )

    def _labelled(self, label: int) -> Mask:
        found: Mask = (self.labels == label) & (self.kind not in ("classes", "scores"))
        return found


def pair_keys(left: Keys, right: Keys) -> Keys:
    """The same key for (s, t) and (t, s)."""
    return mix(np.minimum(left, right), np.maximum(left, right))


def laid_out(splits: Splits, columns: Columns) -> tuple[Layout, dict[str, Iterator[Batch]]]:
    """The layout that the first rows show, and each split's batches."""
    batches = {name: read(expected_names(columns)) for name, read in splits.items()}
    for name, remaining in batches.items():
        for head in remaining:
            return find_layout(head, columns), batches | {name: itertools.chain([head], remaining)}
    raise PairsmithError("The dataset holds no rows.")


class Gatherer:
    """Reads splits, of one dataset or of several, whose texts share a pool."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._texts = TextColumn(runtime)
        self._keys, self._lengths = [np.empty(0, np.uint64)], [np.empty(0, np.int64)]
        self._count = 0
        self._read: list[dict[str, dict[str, Any]]] = []

    def add(self, layout: Layout, splits: Mapping[str, Iterable[Batch]]) -> None:
        codes: dict[str, int] = defaultdict(itertools.count().__next__)
        read = {name: self._split(name, layout, each, codes) for name, each in splits.items()}
        kind, classes, values = _meaning(layout, list(codes))
        for fields in read.values():
            labels = values[fields.pop("codes")] if layout.label else np.ones(len(fields["rows"]))
            labels[fields["column"] > 0] = 0
            fields.pop("codes", None)
            fields.update(labels=labels, kind=kind, classes=classes, layout=layout)
        self._read.append(read)

    def finish(self) -> list[dict[str, Pairs]]:
        """The splits of each call to `add`."""
        keys, lengths = np.concatenate(self._keys), np.concatenate(self._lengths)
        pool = Pool(self._texts.finish(), keys, lengths)
        return [
            {name: Pairs(name, pool=pool, **fields) for name, fields in read.items()}
            for read in self._read
        ]

    def _split(
        self, name: str, layout: Layout, batches: Iterable[Batch], codes: dict[str, int]
    ) -> dict[str, Any]:
        fields = ("rows", "first", "second", "column", "codes")
        chunks, size = [np.empty((len(fields), 0), np.int32)], 0
        types: dict[str, pa.DataType | None] = {}
        with self._runtime.progress.task(f"Reading {name}") as task:
            for batch in batches:
                anchors, parts = flatten(batch, layout)
                firsts = self._pooled(anchors)
                for column, part in enumerate(parts):
                    chunk = np.zeros((len(fields), len(part.rows)), np.int32)
                    chunk[:3] = part.rows + size, firsts[part.anchors], self._pooled(part.texts)
                    chunk[3] = column
                    if part.labels is not None:
                        chunk[4] = list(map(codes.__getitem__, part.labels))
                    chunks.append(chunk)
                size += len(batch)
                types |= {key: getattr(v, "type", None) for key, v in batch.columns.items()}
                task.advance(len(batch))
        whole = np.concatenate(chunks, axis=1)
        order = np.argsort(whole[0], kind="stable")
        arrays = {field: values[order] for field, values in zip(fields, whole, strict=True)}
        column = arrays["column"].astype(np.int16)
        return {**arrays, "column": column, "size": size, "types": types}

    def _pooled(self, texts: pa.Array) -> Ints:
        encoded = texts.dictionary_encode()
        self._texts.append(encoded.dictionary)
        self._keys.append(text_keys(encoded.dictionary))
        self._lengths.append(pc.utf8_length(encoded.dictionary).to_numpy())
        self._count += len(encoded.dictionary)
        positions: Ints = encoded.indices.to_numpy() + (self._count - len(encoded.dictionary))
        return positions


def _meaning(
    layout: Layout, spellings: list[str]
) -> tuple[Kind, tuple[str, ...], NDArray[np.float64]]:
    """The kind of dataset that has these labels, its classes, and the value of each label."""
    if not layout.label:
        return "tuples" if layout.negatives else "pairs", (), np.empty(0)
    words = [text.strip() for text in spellings]
    few = len(words) <= _MOST_CLASSES
    spelled = [VERDICTS.get(name_key(word), word) for word in words] if few else words
    try:
        values = Batch({layout.label: spelled}, "", range(len(words))).numbers(layout.label)
    except PairsmithError:
        if not few:
            raise PairsmithError(
                f"The column {layout.label!r} holds {len(words):,} different values, not all of "
                "them numbers. Name the column of labels or scores with --label."
            ) from None
        classes = sorted(set(filter(None, words)))
        return (
            "classes",
            tuple(classes),
            np.array([classes.index(w) if w else np.nan for w in words]),
        )
    known = values[~np.isnan(values)]
    if layout.segmented:
        return "segments", (), values
    if layout.listed or layout.negatives:
        return "tuples", (), np.sign(values).clip(0)
    scored = is_score(layout.label)
    if (known != known.round()).any() or known.max(initial=0) > (1 if scored else _MOST_CLASSES):
        return "scores", (), values
    if 0 in known:  # beside 0, the label -1 marks a row that has none
        values = np.where(values < 0, np.nan, values)
    if known.max(initial=0) <= 1 or layout.directed:
        return "binary", ("0", "1"), np.sign(values).clip(0)
    numbers = np.unique(values[~np.isnan(values)])
    positions = np.where(np.isnan(values), np.nan, np.searchsorted(numbers, values))
    return "classes", tuple(f"{number:g}" for number in numbers), positions
