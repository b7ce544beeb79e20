"""What the document reader yields, and the settings that steer it."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...settings import Settings, Source, setting

type Markup = Literal["wikitext", "markdown", "html", "equals", "wiki727k", "bare"]
MAX_BYTES = 16 << 20
MAX_LINES = 250_000
"""A document past either limit is skipped and counted."""
_WIKIPEDIA = re.compile(r"\s*https?://([a-z-]+)(?:\.m)?\.wikipedia\.org(?:/|\Z)")


class Section(NamedTuple):
    heading: str
    """Empty for the text above the first heading."""
    paragraphs: list[str]


class Origin(NamedTuple):
    """What a source says about itself. Nothing here is guessed from the text."""

    wikipedia: bool = False
    language: str = ""


def origin_of(url: str) -> Origin:
    """What the address of a page or site shows."""
    if not (found := _WIKIPEDIA.match(url)):
        return Origin()
    return Origin(True, "en" if found[1] == "simple" else found[1])


class Record(NamedTuple):
    """A document as its source holds it."""

    id: str
    title: str
    content: bytes
    """UTF-8."""
    markup: Markup | None = None
    origin: Origin = Origin()
    hidden: frozenset[str] | None = None
    """Only for a page of a dump, whose content is XML: the namespaces whose links show no text."""


class Document(NamedTuple):
    id: str
    title: str
    """From the dump or the table's title column; empty where the source has neither."""
    sections: list[Section]
    """In reading order. Each has at least one paragraph."""
    markup: Markup
    origin: Origin

    @property
    def paragraphs(self) -> list[str]:
        return [paragraph for section in self.sections for paragraph in section.paragraphs]


class MalformedError(Exception):
    """A document that cannot be parsed. The message is the reason that it is counted under."""


@dataclass(frozen=True)
class Reading(Settings):
    """How to read documents. A builder that reads them inherits these settings."""

    text_column: str | None = setting(None, help="column of a table that holds the documents")
    markup: Markup | None = setting(None, help="how headings are marked (default: detected)")
    depth: int = setting(
        6, help="heading levels that start a section; 1 is top-level headings only", minimum=1
    )
    titles: Source | None = setting(
        None, help="file of article titles, one a line, to restrict the input to", place="source"
    )
    wikipedia: bool = setting(
        False, help="the texts are Wikipedia's: credit it, even if the source does not say so"
    )
