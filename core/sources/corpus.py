"""A corpus: texts with ids, and with titles and groups if it has them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from ..arrays import spans, strings
from ..errors import PairsmithError
from ..settings import Source
from .batch import Batch
from .columns import TextColumn
from .files import SourceFile
from .limits import BATCH_ROWS
from .lines import text_batches
from .tables import is_table, read_table, source_name

if TYPE_CHECKING:
    from ..runtime import Runtime


@dataclass(frozen=True)
class Names:
    """The usual names of the id and text columns, the likeliest first."""

    ids: tuple[str, ...]
    texts: tuple[str, ...]

    @property
    def expected(self) -> tuple[str, ...]:
        return (*self.ids, "title", *self.texts)


DOCUMENTS = Names(
    ("_id", "doc_id", "document_id", "corpus_id", "docno", "pid"),
    (
        *("text", "abstract", "document", "passage", "contents", "content", "body"),
        *("answer", "positive", "sentence"),
    ),
)
QUERIES = Names(("_id", "query_id", "qid"), ("text", "query", "question", "claim", "title"))


@dataclass(frozen=True)
class Corpus:
    """Blank documents keep their places, since judgements may point at them."""

    ids: pa.Array
    titles: pa.Array | None
    texts: pa.Array
    groups: pa.Array | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def joined(self, separator: str, runtime: Runtime) -> pa.Array:
        """Each title and text as one text. Where either is blank, the other stands alone."""
        if self.titles is None:
            return self.texts
        column = TextColumn(runtime)
        for span in spans(len(self), BATCH_ROWS):
            parts = zip(strings(self.titles[span]), strings(self.texts[span]), strict=True)
            joined = [separator.join(filter(str.strip, both)).strip() for both in parts]
            column.append(pa.array(joined, pa.large_string()))
        return column.finish()


def read_corpus(
    source: Source | SourceFile,
    runtime: Runtime,
    column: str | None = None,
    group: str | None = None,
) -> Corpus:
    """A table of documents, or a text file with one on each line. Ids default to row numbers."""
    expected = (*DOCUMENTS.expected, *filter(None, (column, group)))
    read = read_table if column or is_table(source) else text_batches
    corpus = gather_corpus(read(source, runtime, expected), DOCUMENTS, runtime, column, group)
    if not len(corpus):
        raise PairsmithError(f"{source_name(source)} is empty.")
    return corpus


def gather_corpus(
    batches: Iterable[Batch],
    usual: Names,
    runtime: Runtime,
    column: str | None = None,
    group: str | None = None,
) -> Corpus:
    ids, titles, texts, groups = (TextColumn(runtime) for _ in range(4))
    count, titled, grouped = 0, False, False
    with runtime.progress.task("Reading texts") as task:
        for batch in batches:
            id_name, title_name, text_name = _roles(batch, usual, column)
            group_name = batch.find(group) if group else None
            blank = [""] * len(batch)
            numbers = map(str, range(count + 1, count + len(batch) + 1))
            ids.append(_array(map(str.strip, batch.strings(id_name)) if id_name else numbers))
            heads = batch.strings(title_name) if title_name else blank
            titles.append(_array(heads))
            texts.append(batch.texts(text_name))
            groups.append(_array(batch.strings(group_name) if group_name else blank))
            titled = titled or any(map(str.strip, heads))
            grouped = grouped or bool(group_name)
            count += len(batch)
            task.advance(len(batch))
    return Corpus(
        ids.finish(),
        titles.finish() if titled else None,
        texts.finish(),
        groups.finish() if grouped else None,
    )


def _array(texts: Iterable[str]) -> pa.Array:
    return pa.array(list(texts), pa.large_string())


def _roles(batch: Batch, usual: Names, column: str | None) -> Sequence[str]:
    """The columns of the id, title and text; "" for one that is absent."""
    names = batch.names
    if not column and len(names) == 1:
        return "", "", names[0]
    if not column and not batch.headed and len(names) <= 3:
        return names[0], names[1] if len(names) == 3 else "", names[-1]
    text = batch.pick(column, usual.texts)
    title = batch.find("title")
    return batch.find(*usual.ids) or "", title if title and title != text else "", text
