"""From a source to its documents' raw texts, whether they are files, rows or pages of a dump."""

import itertools
import os
import re
import unicodedata
from collections.abc import Generator, Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import pyarrow as pa

from ...errors import PairsmithError
from ...ledger import Stage
from ...settings import Source
from ..batch import Batch
from ..files import SourceFile, find_files, is_hub_id
from ..hub import HubDataset
from ..lines import read_lines
from ..tables import TABLE_SUFFIXES, read_table, source_name
from .document import MAX_BYTES, Markup, Origin, Reading, Record, origin_of
from .dump import is_dump, read_dump

if TYPE_CHECKING:
    from ...runtime import Runtime

_TEXT_COLUMNS = ("text", "content", "body", "article", "document", "markdown", "html", "wikitext")
_MARKUPS: dict[str, Markup | None] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), "markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".wiki", ".wikitext", ".mediawiki"), "wikitext"),
    **dict.fromkeys((".txt", ".text", ""), None),
}
_HUB_WIKIPEDIAS = ("wikimedia/wikipedia", "legacy-datasets/wikipedia")
_BINARY = re.compile(rb"%PDF-|PK\x03\x04|\x89PNG|\xff\xd8\xff|\xd0\xcf\x11\xe0")


def read_records(
    source: Source, runtime: Runtime, reading: Reading, read: Stage
) -> Generator[Record]:
    """Each document that `reading` asks for. `read` counts them, and those passed over."""
    records = _records(source, runtime, reading, read)
    if reading.titles is not None:
        records = _listed(records, reading.titles, runtime, read)
    for record in records:
        read.see()
        if len(record.content) > MAX_BYTES:
            read.drop(f"over {MAX_BYTES >> 20} MB")
        else:
            yield record


def _listed(
    records: Iterator[Record], titles: Source, runtime: Runtime, read: Stage
) -> Iterator[Record]:
    lines = itertools.chain.from_iterable(part.texts for part in read_lines(titles, runtime))
    wanted = set(map(_title_form, lines)) - {""}
    missing, counted = set(wanted), runtime.ledger.stage("Match titles", "titles")
    counted.see(len(wanted))
    for record in records:
        if wanted.isdisjoint(names := _names(record)):
            read.see()
            read.drop("not in --titles")
        else:
            missing.difference_update(names)
            yield record
    counted.drop("not in the source", len(missing))


def _names(record: Record) -> list[str]:
    """A document without a title goes by its id or its file's name, as Wiki-727K's do."""
    names = [record.title] if record.title else [record.id, PurePosixPath(record.id).stem]
    return list(map(_title_form, names))


def _title_form(title: str) -> str:
    """As in MediaWiki, underscores are spaces and only the first letter's case is free."""
    form = " ".join(unicodedata.normalize("NFC", title).replace("_", " ").split())
    return form[:1].upper() + form[1:]


def _records(source: Source, runtime: Runtime, reading: Reading, read: Stage) -> Iterator[Record]:
    expected = [*filter(None, [reading.text_column]), *_TEXT_COLUMNS, "title"]
    if is_hub_id(source) or not isinstance(source, str | os.PathLike):
        yield from _rows(read_table(source, runtime, expected), reading, _hub_origin(source), False)
        return
    files = _document_files(source, read)
    for file in files:
        if file.suffix in TABLE_SUFFIXES:
            yield from _rows(read_table(file, runtime, expected), reading, Origin(), len(files) > 1)
            continue
        file.record(runtime)
        if not _MARKUPS.get(file.suffix) and is_dump(file):
            yield from read_dump(file, read)
        else:
            with file.text() as stream:
                text = stream.read(MAX_BYTES + 1)
            yield Record(file.name, "", text.encode(), _MARKUPS.get(file.suffix))


def _document_files(source: Source, read: Stage) -> list[SourceFile]:
    """A single file is read whatever its name. Among several, the name must show a document."""
    found = find_files(source)
    if len(found) > 1:
        files = [
            file
            for file in found
            if file.suffix in (*_MARKUPS, *TABLE_SUFFIXES) or file.suffix.startswith(".xml")
        ]
        read.see(len(found) - len(files))
        read.drop("file of another kind", len(found) - len(files))
    else:
        with found[0].stored() as stream:
            binary = found[0].suffix not in TABLE_SUFFIXES and _BINARY.match(stream.read(8))
        files = [] if binary and not found[0].member else found
    if not files:
        raise PairsmithError(
            f"{source_name(source)} holds no documents that pairsmith reads. Give Markdown, HTML, "
            "plain text, a MediaWiki dump, or a table with a column of such texts."
        )
    return files


def _rows(
    batches: Iterator[Batch], reading: Reading, origin: Origin, qualify: bool
) -> Iterator[Record]:
    """A row without an id goes by its number, after its file's name if there are several."""
    numbers = itertools.count(1)
    for batch in batches:
        lone = len(batch.names) == 1 and not reading.text_column
        column = (
            batch.names[0]
            if lone
            else batch.pick(reading.text_column, _TEXT_COLUMNS, "--text-column")
        )
        prefix = f"{batch.origin}:" if qualify else ""
        for text, name, title, url in zip(
            batch.texts(column).view(pa.binary()).to_pylist(),
            _optional(batch, column, "id", "_id", "document_id", "doc_id", "page_id"),
            _optional(batch, column, "title"),
            _optional(batch, column, "url"),
            strict=True,
        ):
            shown = origin_of(url) if url else origin
            yield Record(name or f"{prefix}{next(numbers)}", title.strip(), text, None, shown)


def _optional(batch: Batch, taken: str, *names: str) -> list[str]:
    name = batch.find(*names)
    return [""] * len(batch) if name in (None, taken) else batch.strings(str(name))


def _hub_origin(source: Source) -> Origin:
    return Origin(is_hub_id(source) and HubDataset.parse(str(source)).repo in _HUB_WIKIPEDIAS)
