"""Paragraphs as one Arrow table, a row each, in reading order: what the sampler draws from."""

import itertools
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.arrays import Ints, Keys
from ...core.ledger import Ledger
from ...core.sources.documents.document import Document, Markup, Origin
from ...core.text import text_keys


class Parsed(NamedTuple):
    units: pa.Table
    """`text`, its `key` and `length`; the `document` and `section`, as keys that are equal within
    one; the `group` that decides the split; and `document_id`, `title`, `heading` and `name`."""
    kinds: set[tuple[Origin, Markup]]


def paragraph_units(
    documents: list[Document], ledger: Ledger, *, shortest: int, longest: int | None
) -> Parsed:
    """The paragraphs whose length, in characters, is within bounds."""
    sections = [section for document in documents for section in document.sections]
    paragraphs = [paragraph for section in sections for paragraph in section.paragraphs]
    section = np.repeat(np.arange(len(sections)), [len(each.paragraphs) for each in sections])
    document = np.repeat(np.arange(len(documents)), [len(each.sections) for each in documents])
    lengths = np.fromiter(map(len, paragraphs), np.int64, len(paragraphs))
    faults = {f"under {shortest:,} characters": lengths < shortest}
    if longest:
        faults[f"over {longest:,} characters"] = lengths > longest
    kept = ledger.stage("length", "paragraphs").sift(len(paragraphs), faults)
    texts = pa.array(list(itertools.compress(paragraphs, kept.tolist())), pa.string())
    keys, section = text_keys(texts), section[kept]
    document = document[section]

    content = np.zeros(len(documents), np.uint64)
    np.add.at(content, document, keys)
    titles = pa.array([each.title for each in documents], pa.string())
    # Revisions of an article share a title and an opening, and so a split. The title alone
    # would tie together all documents called "Terms of Service".
    openings = [f"{each.title} {each.sections[0].paragraphs[0][:20]}" for each in documents]
    group = np.where([bool(each.title) for each in documents], text_keys(openings), content)
    names = [name for each in documents for name in _section_names(each)]
    units = {
        "text": texts,
        "key": keys,
        "length": lengths[kept],
        "document": content[document],
        "section": section,
        "group": group[document],
        "document_id": pa.array([each.id for each in documents], pa.string()).take(document),
        "title": titles.take(document),
        "heading": pa.array([each.heading for each in sections], pa.string()).take(section),
        "name": pa.array(names, pa.string()).take(section),
    }
    return Parsed(pa.table(units), {(each.origin, each.markup) for each in documents})


def _section_names(document: Document) -> list[str]:
    """Headings, numbered where they recur, so that two sections never look like one."""
    names = [section.heading for section in document.sections]
    if len(set(names)) < len(names):
        uses: Counter[str] = Counter()
        for at, heading in enumerate(names):
            uses[heading] += 1
            names[at] = heading if uses[heading] == 1 else f"{heading} ({uses[heading]})"
    return names


class Runs(NamedTuple):
    """Stretches of consecutive rows that belong together."""

    bounds: Ints
    """Where each starts, and then where the last ends."""
    of: Ints
    """Each row's run."""

    @property
    def starts(self) -> Ints:
        return self.bounds[:-1]

    @property
    def sizes(self) -> Ints:
        return np.diff(self.bounds)


def runs(*columns: Keys | Ints) -> Runs:
    """A new run starts wherever any of the columns changes."""
    first = np.ones(len(columns[0]), np.bool_)
    first[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return Runs(np.append(np.flatnonzero(first), len(first)), first.cumsum() - 1)


def structure(units: pa.Table) -> tuple[Runs, Runs]:
    """The documents and the sections."""
    document = units["document"].to_numpy()
    return runs(document), runs(document, units["section"].to_numpy())


def whole_sections(paragraphs: pa.Table) -> pa.Table:
    """One unit for each section: its paragraphs, with a blank line between them."""
    _, sections = structure(paragraphs)
    texts = pc.binary_join(_lists(sections.bounds, paragraphs["text"]), "\n\n")
    units = paragraphs.drop_columns(["text", "key", "length"]).take(sections.starts)
    added = {"text": texts, "key": text_keys(texts), "length": pc.utf8_length(texts)}
    return pa.table(dict(zip(units.column_names, units.columns, strict=True)) | added)


def segmentation(paragraphs: pa.Table, ledger: Ledger) -> tuple[pa.Table, Keys]:
    """A row for each document that has a boundary to find, and the keys of their paragraphs."""
    documents, sections = structure(paragraphs)
    opens = np.zeros(len(paragraphs), np.int8)
    opens[sections.starts] = 1
    bounds = np.searchsorted(sections.bounds, documents.bounds)
    rows = {
        "document_id": paragraphs["document_id"].take(documents.starts),
        "title": paragraphs["title"].take(documents.starts),
        "paragraphs": _lists(documents.bounds, paragraphs["text"]),
        "boundaries": pa.ListArray.from_arrays(documents.bounds, opens),
        "headings": _lists(bounds, paragraphs["heading"].take(sections.starts)),
    }
    whole = np.diff(bounds) == 1
    kept = ledger.stage("segmentation", "documents").sift(len(whole), {"only one section": whole})
    return pa.table(rows).filter(kept), paragraphs["key"].to_numpy()[kept[documents.of]]


def _lists(bounds: Ints, values: pa.ChunkedArray) -> pa.ListArray:
    return pa.ListArray.from_arrays(bounds, values.combine_chunks())
