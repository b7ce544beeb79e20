"""Paragraphs as one Arrow table, a row each, in reading order: what the sampler draws from."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.arrays import Ints, Keys
from ...core.ledger import Ledger
from ...core.sources.documents.document import Markup, Origin
from ...core.sources.documents.parsing import Documents
from ...core.text import text_keys


class Parsed(NamedTuple):
    units: pa.Table
    """`text`, its `key` and `length`; the `document` and `section`, as keys that are equal within
    one; the `group` that decides the split; and `document_id`, `title` and `heading`."""
    kinds: set[tuple[Origin, Markup]]


def paragraph_units(
    documents: Documents, ledger: Ledger, *, shortest: int, longest: int | None
) -> Parsed:
    """The paragraphs whose length, in characters, is within bounds."""
    paragraphs, section, headings, owners = documents.outline
    lengths = np.asarray(pc.utf8_length(paragraphs.dictionary).take(paragraphs.indices))
    faults = {f"under {shortest:,} characters": lengths < shortest}
    if longest:
        faults[f"over {longest:,} characters"] = lengths > longest
    kept = ledger.stage("Filter by length", "paragraphs").sift(len(paragraphs), faults)
    texts, section = paragraphs.filter(kept).dictionary_decode(), section[kept]
    keys, document = text_keys(texts), owners[section]

    by_document = runs(document)
    content = np.add.reduceat(keys, by_document.starts)
    titles = pa.array(documents.titles, pa.string())
    own_titles = titles.take(document[by_document.starts])
    # Revisions of an article share a title and an opening, and so a split. The title alone
    # would tie together all documents called "Terms of Service".
    openings = pc.utf8_slice_codeunits(texts.take(by_document.starts), 0, 20)
    named = text_keys(pc.binary_join_element_wise(own_titles, openings, " "))
    group = np.where(pc.equal(own_titles, ""), content, named)
    units = {
        "text": texts,
        "key": keys,
        "length": lengths[kept],
        "document": content[by_document.of],
        "section": section,
        "group": group[by_document.of],
        "document_id": pa.array(documents.ids, pa.string()).take(document),
        "title": titles.take(document),
        "heading": headings.take(section),
    }
    read = set(document[by_document.starts].tolist())
    return Parsed(pa.table(units), {(documents.origins[at], documents.markups[at]) for at in read})


class Runs(NamedTuple):
    """Stretches of consecutive rows that belong together."""

    bounds: Ints
    """Where each starts, and then where the last ends."""
    starts: Ints
    sizes: Ints
    of: Ints
    """Each row's run."""


def runs(*columns: Keys | Ints) -> Runs:
    """A new run starts wherever any of the columns changes."""
    first = np.ones(len(columns[0]), np.bool_)
    first[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    bounds = np.append(np.flatnonzero(first), len(first))
    return Runs(bounds, bounds[:-1], np.diff(bounds), first.cumsum() - 1)


def structure(units: pa.Table) -> tuple[Runs, Runs]:
    """The documents and the sections."""
    document = units["document"].to_numpy()
    return runs(document), runs(document, units["section"].to_numpy())


def section_names(units: pa.Table) -> pa.StringArray:
    """Each unit's heading, numbered if it recurs, so that two sections never look like one."""
    documents, sections = structure(units)
    headings = units["heading"].take(sections.starts).to_pylist()
    uses: Counter[tuple[int, str]] = Counter()
    names = []
    for place in zip(documents.of[sections.starts].tolist(), headings, strict=True):
        uses[place] += 1
        names.append(place[1] if uses[place] == 1 else f"{place[1]} ({uses[place]})")
    return pa.array(names, pa.string()).take(sections.of)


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
    kept = ledger.stage("Mark boundaries", "documents").sift(
        len(whole), {"only one section": whole}
    )
    return pa.table(rows).filter(kept), paragraphs["key"].to_numpy()[kept[documents.of]]


def _lists(bounds: Ints, values: pa.ChunkedArray) -> pa.ListArray:
    return pa.ListArray.from_arrays(bounds, values.combine_chunks())
