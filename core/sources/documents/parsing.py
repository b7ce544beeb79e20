"""From raw texts to documents, by whichever parser each one's markup calls for."""

import codecs
import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...ledger import Ledger
from .document import MAX_LINES, Document, MalformedError, Markup, Origin, Reading, Record, Section
from .dump import page_text
from .equals import parse_equals
from .lines import Line, gathered
from .outline import Outline, outline
from .plain import parse_bare, parse_wiki727k, unwrapped
from .web import parse_html, parse_markdown
from .wikitext import parse_wikitext

_PARSERS: dict[Markup, Callable[[str], list[Line]]] = {
    "wikitext": parse_wikitext,
    "markdown": parse_markdown,
    "html": parse_html,
    "wiki727k": parse_wiki727k,
    "bare": parse_bare,
}
_WIKI727K_START = re.compile(rb"\s*========,\d,")
_HTML_START = re.compile(rb"\s*<(?:!doctype html|\?xml|html|head|body)\b", re.IGNORECASE)
_HTML_HEADING = re.compile(rb"</[hH][1-6]>")
_EQUALS_HEADING = re.compile(rb"==(?<![^\n]==)=*+ *+[^\s=][^\n]*==[ \t]*+(?:\n|\Z)")
_MARKDOWN_HEADING = re.compile(rb"^#{1,6} +\S|(?<=\S\n)(?:={3,}+|-{3,}+) *+$", re.MULTILINE)
_WIKI_SYNTAX = tuple(
    map(
        re.compile,
        (
            rb"\[\[[^\[\]\n\d][^\[\]\n]*+\]\]",
            rb"\{\{[^{}|\\\n]{3,}+(?:[|\n]|\}\})",
            rb"<ref\b",
            rb"'''[^\s']",
        ),
    )
)
_SNIFFED = 2000
_UNWRAPPED_LINE = re.compile(rb"^[^\n]{400}", re.MULTILINE)


class Documents(NamedTuple):
    """A batch of documents. `outline.documents` holds positions in the lists."""

    ids: list[str]
    titles: list[str]
    markups: list[Markup]
    origins: list[Origin]
    outline: Outline

    def each(self) -> Iterator[Document]:
        paragraphs, owners, headings, documents = self.outline
        sections = [Section(heading, []) for heading in headings.to_pylist()]
        texts = paragraphs.dictionary_decode().to_pylist()
        for section, paragraph in zip(owners.tolist(), texts, strict=True):
            sections[section].paragraphs.append(paragraph)
        numbered = zip(documents.tolist(), sections, strict=True)
        for at, group in itertools.groupby(numbered, lambda pair: pair[0]):
            own = [section for _, section in group]
            yield Document(self.ids[at], self.titles[at], own, self.markups[at], self.origins[at])


def parse(records: list[Record], reading: Reading, ledger: Ledger) -> Documents:
    """A document that is malformed or holds no prose is counted and left out."""
    read, markups = ledger.stage("Read documents", "documents"), []
    parsed: dict[int, list[Line]] = {}
    equals: dict[int, bytes] = {}
    for number, record in enumerate(records):
        content = _cleaned(record.content)
        markups.append(markup := markup_of(record._replace(content=content), reading))
        try:
            if b"\0" in content:
                raise MalformedError("not text")
            if len(content) > MAX_LINES and content.count(b"\n") > MAX_LINES:
                raise MalformedError(f"over {MAX_LINES:,} lines")
            if record.hidden is not None:
                parsed[number] = parse_wikitext(page_text(content), record.hidden)
            elif markup != "equals":
                parsed[number] = _PARSERS[markup](content.decode())
            elif _UNWRAPPED_LINE.search(content):
                equals[number] = content
            else:
                equals[number] = unwrapped(content.decode()).encode()
        except MalformedError as reason:
            read.drop(str(reason))
    lines = gathered(parsed, parse_equals(equals))
    found = outline(lines, reading.depth, ledger.stage("Find prose", "paragraphs"))
    read.drop("no prose", len(parsed) + len(equals) - len(set(found.documents.tolist())))
    return Documents(
        [record.id for record in records],
        [record.title for record in records],
        markups,
        [r.origin._replace(wikipedia=True) if reading.wikipedia else r.origin for r in records],
        found,
    )


def _cleaned(content: bytes) -> bytes:
    """With line feeds for line ends, and without the stray NULs that some exports leave."""
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\0" in content and content.count(b"\0") < len(content) / 50:
        content = content.replace(b"\0", b"")
    return content.removeprefix(codecs.BOM_UTF8)


def markup_of(record: Record, reading: Reading) -> Markup:
    if record.hidden is not None:
        return "wikitext"
    return reading.markup or record.markup or _detected(record.content)


def _detected(content: bytes) -> Markup:
    if _WIKI727K_START.match(content):
        return "wiki727k"
    if _HTML_START.match(content):
        return "html"
    if heading := _EQUALS_HEADING.search(content):
        # Wikitext shows itself at the top, or at the latest under its first heading.
        sample = content[:_SNIFFED] + content[heading.end() : heading.end() + _SNIFFED]
        return "wikitext" if any(sign.search(sample) for sign in _WIKI_SYNTAX) else "equals"
    if _MARKDOWN_HEADING.search(content):
        return "markdown"
    return "html" if _HTML_HEADING.search(content) else "bare"
