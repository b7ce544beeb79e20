"""Sentences and where each stood: from sentence files, BUCC files, tables and documents."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from ..errors import PairsmithError
from ..ledger import Ledger
from ..settings import Source
from .batch import Batch
from .blocks import line_blocks
from .documents.sentences import split_sentences
from .files import SourceFile, find_files, is_hub_id
from .lines import LINE_COLUMNS
from .tables import TABLE_SUFFIXES, read_table, source_name

if TYPE_CHECKING:
    from ..runtime import Runtime

type Layout = Literal["sentences", "bucc", "paragraphs", "documents"]

_MARKED_UP = (".md", ".markdown", ".html", ".htm", ".xml")
_BUCC_LINE = re.compile(r" *([^\s\d]*\d\S*) *\t(.*)", re.DOTALL)
_RESAVED_BUCC_LINE = re.compile(r'"[^\s\d"]*\d[^\s"]*"\t|"?[a-z]+-\d{3,}"?([,;]\S|\t.*\t\S)')
_WITH_HEADINGS = re.compile(r".*?\n(==|#+ )", re.DOTALL)
_TABBED = re.compile(r"[^\n\t]*\t[^\n]*\Z")
_SPACED = re.compile(r"\s*\S+\s+\S")
_SAMPLE = 200


@dataclass(frozen=True)
class Sentences:
    texts: Sequence[str]
    """Without outer spaces. Some may be blank."""
    places: Sequence[str]
    """The line number or id of the record that each is from."""
    origin: str


@dataclass(frozen=True)
class SentenceReader:
    language: str
    runtime: Runtime
    layout: Layout | None = None
    """Detected for each file if it is not given."""
    column: str | None = None

    def read(self, source: Source, limit: int | None = None) -> Iterator[Sentences]:
        """The sentences of the source's first `limit` lines, rows or documents."""
        parts = parts_of(source)
        if self.layout == "documents" or (not self.layout and self._are_documents(parts)):
            yield from self._documents(source, limit)
            return
        for part in parts:
            if _is_marked_up(part) and not self.layout:
                raise PairsmithError(
                    f"{source_name(source)} mixes documents, such as {source_name(part)}, with "
                    "other files. Give each kind as a source of its own, or choose one --layout."
                )
            layout: Layout | None = self.layout
            for records in self._records(part):
                if limit is not None:
                    records = replace(
                        records, texts=records.texts[:limit], places=records.places[:limit]
                    )
                    limit -= len(records.texts)
                layout = layout or self._detect(records)
                yield self._sentences(records, layout)
                if limit == 0:
                    return

    def _are_documents(self, parts: Sequence[Source | SourceFile]) -> bool:
        if all(map(_is_marked_up, parts)):
            return True
        if not isinstance(first := parts[0], SourceFile) or first.suffix not in TABLE_SUFFIXES:
            return False
        unrecorded = replace(self, runtime=replace(self.runtime, ledger=Ledger()))
        records = next(unrecorded._records(first), None)
        return records is not None and _most(_WITH_HEADINGS, _sample(records.texts))

    def _records(self, part: Source | SourceFile) -> Iterator[Sentences]:
        if isinstance(part, SourceFile) and not self._is_table(part):
            part.record(self.runtime)
            with part.text() as stream:
                for first, lines in line_blocks(stream, part.name):
                    places = list(map(str, range(first, first + len(lines))))
                    yield Sentences(lines, places, part.name)
            return
        usual, name = (self.language, *LINE_COLUMNS), ""
        for batch in read_table(part, self.runtime, [self.column] if self.column else usual):
            name = name if name in batch.columns else self._text_column(batch, usual)
            ids = batch.find("id", "_id") if batch.headed else None
            places = batch.strings(ids) if ids and ids != name else list(map(str, batch.positions))
            yield Sentences(batch.strings(name), places, batch.origin)

    def _text_column(self, batch: Batch, usual: Sequence[str]) -> str:
        if not self.column and not batch.find(*usual):
            # Without a telling name, one column of prose beside ids and numbers is still clear.
            prose = [name for name in batch.names if _most(_SPACED, batch.values(name)[:_SAMPLE])]
            if len(batch.names) == 1 or len(prose) == 1:
                return (prose or batch.names)[0]
        return batch.pick(self.column, usual, "--text-column")

    def _is_table(self, file: SourceFile) -> bool:
        """A BUCC file is not one, as its quotes are text, unless a spreadsheet has saved it."""
        if file.suffix in TABLE_SUFFIXES and (self.column or file.suffix != ".tsv"):
            return True
        with file.text() as stream:
            _, lines = next(line_blocks(stream, file.name), (1, [""]))
        sample = _sample(lines)
        if self.column:
            return _most(_TABBED, sample)
        if file.suffix == ".tsv" and self.layout != "bucc" and not _most(_BUCC_LINE, sample):
            return True
        return not self.layout and _most(_RESAVED_BUCC_LINE, sample)

    def _detect(self, records: Sentences) -> Layout | None:
        sample = _sample(records.texts)
        if not sample:
            return None
        if _most(_BUCC_LINE, sample):
            return "bucc"
        if _most(_TABBED, sample):
            raise PairsmithError(
                f"{records.origin} has several columns, separated by tabs. Choose one with "
                "--text-column, or keep each line whole with --layout sentences."
            )
        long = sum(len(text) for text in sample if len(self._split(text[:5000])) > 2)
        return "paragraphs" if 2 * long > sum(map(len, sample)) else "sentences"

    def _sentences(self, records: Sentences, layout: Layout | None) -> Sentences:
        found = []
        for text, place in zip(records.texts, records.places, strict=True):
            if layout == "bucc" and (line := _BUCC_LINE.match(text)):
                found.append((line[2].strip(), line[1]))
            elif layout == "bucc" and "\t" in text.strip():
                name, _, sentence = text.strip().partition("\t")
                found.append((sentence.strip(), name))
            elif layout == "paragraphs":
                found += [(sentence, place) for sentence in self._split(text)]
            else:
                found.append((text.strip(), place))
        return Sentences([text for text, _ in found], [at for _, at in found], records.origin)

    def _documents(self, source: Source, limit: int | None) -> Iterator[Sentences]:
        from .documents.document import Reading
        from .documents.reader import read_documents

        documents = read_documents(source, self.runtime, Reading(text_column=self.column), limit)
        for some in itertools.batched(documents, 64, strict=False):
            found = [
                (sentence, document.id)
                for document in some
                for paragraph in document.paragraphs
                for sentence in split_sentences(paragraph, self.language)
            ]
            texts, places = [text for text, _ in found], [at for _, at in found]
            yield Sentences(texts, places, source_name(source))

    def _split(self, text: str) -> list[str]:
        lines = text.split("\n")
        return [sentence for line in lines for sentence in split_sentences(line, self.language)]


def parts_of(source: Source) -> Sequence[Source | SourceFile]:
    """Each of a source's files, or the source itself if it is a dataset."""
    on_disk = isinstance(source, str | os.PathLike) and not is_hub_id(source)
    return find_files(source) if on_disk else [source]


def _sample(lines: Sequence[str]) -> list[str]:
    return list(itertools.islice(filter(None, map(str.strip, lines)), _SAMPLE))


def _most(pattern: re.Pattern[str], values: Sequence[object]) -> bool:
    return 2 * sum(isinstance(v, str) and bool(pattern.match(v)) for v in values) > len(values)


def _is_marked_up(part: Source | SourceFile) -> bool:
    if not isinstance(part, SourceFile):
        return False
    with part.open() as stream:  # dumps are often named like `articles.xml-p1p41242.bz2`
        return part.suffix in _MARKED_UP or stream.peek(64).startswith(b"<mediawiki")
