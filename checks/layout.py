"""Which column of a dataset is which, and its rows as a flat list of pairs."""

import itertools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..core.arrays import Ints
from ..core.errors import PairsmithError
from ..core.sources.batch import Batch, as_text, name_key
from ..core.sources.pairs import ANCHORS, LABELS, POSITIVES, VERDICTS, passage_text
from .settings import Columns

_ASKING = ("anchor", "query", "question", "claim")
_TRANSLATED = ("source", "src", "translation")
_FIRSTS = (*ANCHORS, "reference", "premise", "src", "sentenceA", "textA", "sent1", "sent0")
_SECONDS = (
    *POSITIVES,
    *("documents", "docs", "paraphrase", "hypothesis", "tgt", "sentenceB", "textB", "sent2"),
)
_LABELS = (*LABELS, "labels", "gold_label", "score", "similarity", "similarity_score")
_NEGATIVE = re.compile(r"(hard)?neg(ative)?s?(passages?|texts?|documents?|docs?)?\d*")
_NOT_TEXT = re.compile(r"(.*[\W_])?(ids?|idx|index|split|lang(uage)?|url|type)", re.IGNORECASE)
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*(e[-+]?\d+)?\s*")


class NotPairs(PairsmithError):
    """The columns do not show where the pairs are."""


@dataclass(frozen=True)
class Layout:
    anchor: str
    positive: str
    """The other text of a pair. It may hold lists, and `label` may call it a negative."""
    negatives: tuple[str, ...] = ()
    label: str | None = None
    listed: bool = False
    """Whether each row ranks a list of texts, with a label for each."""
    segmented: bool = False
    """Whether each row is a document, whose neighbouring paragraphs are the pairs."""

    @property
    def directed(self) -> bool:
        """Whether anchors look for documents, rather than both texts being of one kind."""
        return bool(self.negatives) or name_key(self.anchor) in _ASKING

    @property
    def seconds(self) -> tuple[str, ...]:
        return self.positive, *self.negatives

    @property
    def roles(self) -> dict[str, str]:
        roles = {self.anchor: "anchor", self.positive: "positive"}
        labels = {self.label: "label"} if self.label else {}
        return roles | dict.fromkeys(self.negatives, "negative") | labels


@dataclass(frozen=True)
class Part:
    """The pairs that one column of a batch makes with its anchors."""

    rows: Ints
    anchors: Ints
    """Positions among the texts that `flatten` gives with the parts."""
    texts: pa.Array
    labels: list[str] | None


def is_score(column: str) -> bool:
    return any(word in name_key(column) for word in ("score", "similarity"))


def expected_names(columns: Columns) -> tuple[str, ...]:
    given = (columns.anchor, columns.positive, columns.label, *columns.negative)
    return (*filter(None, given), *_FIRSTS, *_SECONDS, *_LABELS, "negative")


def find_layout(batch: Batch, columns: Columns) -> Layout:
    """By the user's word, else by the usual names, else by position, as trainers read them."""
    batch = spread(batch)
    if not columns.anchor and {"paragraphs", "boundaries"} <= set(batch.names):
        return Layout("paragraphs", "paragraphs", label="boundaries", segmented=True)

    def named(given: str | None, flag: str, usual: tuple[str, ...]) -> str | None:
        return batch.pick(given, (), flag) if given else batch.find(*usual)

    texts = [name for name in batch.names if _holds_text(batch, name)]
    negatives = [batch.pick(name, (), "--negative") for name in columns.negative] or [
        name for name in batch.names if _NEGATIVE.fullmatch(name_key(name))
    ]
    anchor = named(columns.anchor, "--anchor", _FIRSTS)
    positive = named(columns.positive, "--positive", _SECONDS)
    label = named(columns.label, "--label", _LABELS)
    if not (label or negatives):
        label = _unnamed_label(batch, texts, taken=(anchor, positive))
    if name_key(anchor or "") in _TRANSLATED and not (columns.anchor or positive):
        anchor = None  # such as a column that says where each row came from
    if not (anchor and positive):
        spare = [name for name in texts if name not in (anchor, positive, label, *negatives)]
        lacking = [anchor, positive].count(None)
        if not lacking <= len(spare) <= (lacking if label or negatives or lacking < 2 else 3):
            raise NotPairs(
                f"{batch.origin} has the columns {', '.join(batch.names[:30])}. Name or number "
                "the two that hold a pair with --anchor and --positive, and any --label or "
                "--negative."
            )
        anchor, positive = anchor or spare.pop(0), positive or spare.pop(0)
        negatives += spare
    mined = name_key(anchor) in _TRANSLATED and is_score(label or "")
    if not columns.label and (negatives or mined):
        label = None  # a teacher's or a miner's score
    listed = label is not None and isinstance(_sample(batch, label)[0], list)
    return Layout(anchor, positive, tuple(negatives), label, listed)


def _unnamed_label(batch: Batch, texts: list[str], taken: tuple[str | None, ...]) -> str | None:
    """The last column, if it holds verdicts or, without a header, numbers or a few words."""
    last = batch.names[-1]
    if len(batch.names) < 3 or last in taken or _NOT_TEXT.fullmatch(last):
        return None
    values = [as_text(value) for value in _sample(batch, last)]
    verdicts = {VERDICTS.get(name_key(value), value) for value in values} == {"0", "1"}
    repetitive = len(set(values)) <= len(values) / 5 and max(map(len, values)) < 20
    return last if verdicts or (not batch.headed and (repetitive or last not in texts)) else None


def spread(batch: Batch) -> Batch:
    """The batch with a `translation` column of two languages, as in OPUS, as two columns."""
    if "translation" not in batch.names or not isinstance(
        first := _sample(batch, "translation")[0], dict
    ):
        return batch
    rows = batch.values("translation")
    sides = {
        name: [(row or {}).get(code) for row in rows]
        for name, code in zip(("source", "target"), first, strict=False)
    }
    return Batch(sides, batch.origin, batch.positions, batch.unit)


def flatten(batch: Batch, layout: Layout) -> tuple[pa.Array, list[Part]]:
    """A batch's anchors, and a part for each of `layout.seconds`."""
    batch = spread(batch)
    if layout.segmented:
        rows, paragraphs = _texts(batch, layout.positive)
        starts = _labels(batch, layout, rows)
        at = np.flatnonzero(rows[1:] == rows[:-1])
        same = ["0" if starts[n + 1].lower() in ("1", "true") else "1" for n in at.tolist()]
        return paragraphs, [Part(rows[at], at, paragraphs.take(at + 1), same)]
    rows, texts = _texts(batch, layout.positive)
    parts = [Part(rows, rows, texts, _labels(batch, layout, rows) if layout.label else None)]
    for name in layout.negatives:
        rows, texts = _texts(batch, name, may_be_empty=True)
        parts.append(Part(rows, rows, texts, None))
    return batch.texts(batch.pick(layout.anchor, ())), parts


def _sample(batch: Batch, name: str) -> list[Any]:
    head = batch.columns[name][:50]
    values = head.to_pylist() if isinstance(head, pa.Array | pa.ChunkedArray) else head
    return [value for value in values if value is not None] or [None]


def _holds_text(batch: Batch, name: str) -> bool:
    values = _sample(batch, name)
    items = itertools.chain.from_iterable(v if isinstance(v, list) else [v] for v in values)
    wordy = any(isinstance(item, str) and not _NUMBER.fullmatch(item) for item in items)
    return wordy and not _NOT_TEXT.fullmatch(name)


def _texts(batch: Batch, name: str, may_be_empty: bool = False) -> tuple[Ints, pa.Array]:
    """Each text of a column, and its row. An empty list of positives gives one blank text."""
    name = batch.pick(name, ())
    if not isinstance(_sample(batch, name)[0], list | dict):
        return np.arange(len(batch)), batch.texts(name)
    values = (value if isinstance(value, list) else [value] for value in batch.values(name))
    lists = [items or ([] if may_be_empty else [None]) for items in values]
    rows = np.repeat(np.arange(len(batch)), list(map(len, lists)))
    texts = [passage_text(item, batch, row) for row, items in enumerate(lists) for item in items]
    return rows, pa.array(texts, pa.string())


def _labels(batch: Batch, layout: Layout, rows: Ints) -> list[str]:
    name = batch.pick(layout.label, ())
    if not (layout.listed or layout.segmented):
        labels = batch.strings(name)
        return labels if len(rows) == len(batch) else [labels[row] for row in rows.tolist()]
    lists = [items or [None] for items in batch.values(name)]
    for row in np.flatnonzero(np.bincount(rows) != list(map(len, lists))).tolist():
        raise PairsmithError(
            f"{batch.where(row)}: {name!r} and {layout.positive!r} differ in length. "
            "Give one value for each text."
        )
    return [as_text(item) for items in lists for item in items]
