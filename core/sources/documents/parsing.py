"""From one raw text to a document, by whichever parser its markup calls for."""

import re
from collections.abc import Callable

from ...ledger import Stage
from .document import Document, MalformedError, Markup, Part, Reading, Record
from .dump import page_text
from .outline import outline
from .plain import EQUALS_HEADING, parse_bare, parse_equals, parse_wiki727k
from .web import parse_html, parse_markdown
from .wikitext import parse_wikitext

_PARSERS: dict[Markup, Callable[[str], list[Part]]] = {
    "wikitext": parse_wikitext,
    "markdown": parse_markdown,
    "html": parse_html,
    "equals": parse_equals,
    "wiki727k": parse_wiki727k,
    "bare": parse_bare,
}
_HTML_START = re.compile(r"\s*<(?:!doctype html|\?xml|html|head|body)\b", re.IGNORECASE)
_HTML_HEADING = re.compile(r"</[hH][1-6]>")
_MARKDOWN_HEADING = re.compile(r"\n(?:#{1,6} +\S|(?<=\S\n)(?:={3,}|-{3,}) *\n)")
_WIKI_SYNTAX = re.compile(r"\[\[[^\W\d][^\[\]\n]*\]\]|\{\{[^\W\d]{2}|<ref\b|'''\w")
_SNIFFED = 4000


def parse(record: Record, reading: Reading, paragraphs: Stage) -> Document:
    """Raises `MalformedError` for a document that should be skipped and counted."""
    if record.hidden is not None:
        markup: Markup = "wikitext"
        parts = parse_wikitext(page_text(record.text), record.hidden)
    else:
        text = record.text.removeprefix("\ufeff")
        if "\0" in text:
            raise MalformedError("not text")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        markup = reading.markup or record.markup or detect_markup(text)
        parts = _PARSERS[markup](text)
    if not (sections := outline(parts, reading.depth, paragraphs)):
        raise MalformedError("no prose")
    origin = record.origin._replace(wikipedia=True) if reading.wikipedia else record.origin
    return Document(record.id, record.title, sections, markup, origin)


def detect_markup(text: str) -> Markup:
    if text.lstrip().startswith("========,"):
        return "wiki727k"
    if _HTML_START.match(text):
        return "html"
    lines = "\n" + text
    if heading := EQUALS_HEADING.search(lines):
        # Wikitext shows itself at the top, or at the latest under its first heading.
        sample = lines[:_SNIFFED] + lines[max(heading.end(), _SNIFFED) :][: _SNIFFED // 4]
        return "wikitext" if _WIKI_SYNTAX.search(sample) else "equals"
    if _MARKDOWN_HEADING.search(lines):
        return "markdown"
    return "html" if _HTML_HEADING.search(text) else "bare"
