"""MediaWiki XML dumps. Pages are cut apart as text, so that one broken page spoils no other."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO
from xml.etree import ElementTree

from ...errors import PairsmithError
from ...ledger import Stage
from ...terminal import clip
from ..files import SourceFile
from .document import MAX_BYTES, MalformedError, Origin, Record, origin_of
from .wikitext import HIDDEN_NAMESPACES

_CHUNK = 1 << 18
_ROOT = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?(?:<!--[^>]*-->\s*)?<mediawiki\b")
_FIELDS = re.compile(r"<(title|ns|id|base)>([^<]*)")
_NAMESPACE = re.compile(r"<namespace key=.(-?\d+)[^<>]*>([^<]*)")
_LANGUAGE = re.compile(r"xml:lang=.([\w-]+)")
_REDIRECT = re.compile(r"\s*#\w+:? *\[\[")
_FILE, _CATEGORY = "6", "14"


class _Site(NamedTuple):
    origin: Origin
    namespaces: frozenset[str]
    hidden: frozenset[str]


def is_dump(file: SourceFile) -> bool:
    if ".xml" in file.name.lower():
        return True
    with file.text() as stream:
        return bool(_ROOT.match(stream.read(1000)))


def read_dump(file: SourceFile, pages: Stage) -> Iterator[Record]:
    """The articles, each still as the XML of its page. `page_text` gives the wikitext."""
    title, piece, count = "", "", 0
    try:
        with file.text() as stream:
            pieces = _pieces(stream)
            site = _site(piece := next(pieces), file)
            for piece in pieces:
                head = piece[: piece.find("<revision")]
                fields = dict(reversed(_FIELDS.findall(head)))
                title, count = html.unescape(fields.get("title", "")), count + 1
                # Old exports have no <ns>.
                prefix = title.partition(":")[0] if ":" in title else None
                if fields.get("ns", "0").strip() != "0" or prefix in site.namespaces:
                    pages.see()
                    pages.drop("not an article")
                elif "<redirect" in head:
                    pages.see()
                    pages.drop("redirect")
                else:
                    name = fields.get("id", "").strip() or title
                    yield Record(name, title, piece.encode(), "wikitext", site.origin, site.hidden)
    except PairsmithError as error:
        if not isinstance(error.__context__, EOFError | OSError):
            raise
        fault = f"is cut off or damaged, and ends at byte {file.size:,}"
    else:
        if piece.rstrip().endswith("</mediawiki>"):
            return
        fault = f"is cut off: it ends at byte {file.size:,}, without </mediawiki>"
    where = f"The last page reached is number {count:,}, {clip(title, 80)!r}"
    raise PairsmithError(
        f"{file.name} {fault}. {where if count else 'No page could be read'}. Download it again."
    )


def page_text(page: bytes) -> str:
    """The wikitext of a page's last revision."""
    try:
        root = ElementTree.fromstring(b"<page>%b</page>" % page.partition(b"</page>")[0])
    except ElementTree.ParseError:
        raise MalformedError("malformed XML") from None
    if not (revisions := root.findall("revision")):
        raise MalformedError("malformed XML")
    if revisions[-1].findtext("model", "wikitext") != "wikitext":
        raise MalformedError("not wikitext")
    if _REDIRECT.match(text := revisions[-1].findtext("text", "")) and "\n=" not in text:
        raise MalformedError("redirect")
    return text


def _pieces(stream: TextIO) -> Iterator[str]:
    """The header, then what follows each `<page>`. A piece past the limit loses its middle."""
    pending = ""
    while chunk := stream.read(max(_CHUNK, len(pending) // 4)):
        *whole, pending = (pending + chunk).split("<page>")
        yield from whole
        if len(pending) > MAX_BYTES + _CHUNK:
            pending = pending[:MAX_BYTES] + pending[-_CHUNK:]
    yield pending


def _site(header: str, file: SourceFile) -> _Site:
    if not _ROOT.match(header):
        raise PairsmithError(
            f"{file.name} is not a MediaWiki dump, as it does not start with <mediawiki>. "
            "Convert other XML to HTML or Markdown."
        )
    names = {key: html.unescape(name).strip() for key, name in _NAMESPACE.findall(header)}
    hidden = {names[key].lower() for key in (_FILE, _CATEGORY) if key in names}
    origin = origin_of(dict(_FIELDS.findall(header)).get("base", ""))
    if language := _LANGUAGE.search(header):
        origin = origin._replace(language=language[1])
    return _Site(origin, frozenset(filter(None, names.values())), HIDDEN_NAMESPACES | hidden)
