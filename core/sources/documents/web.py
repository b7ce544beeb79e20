"""HTML, and Markdown by way of HTML."""

import re
from dataclasses import dataclass, field

from .document import MalformedError
from .lines import OTHER, PARAGRAPH, Line
from .prose import LONG, ends_sentence

_LEVELS = {f"h{level}": level for level in range(1, 7)}
_UNSEEN = {
    *("head", "script", "style", "template", "noscript", "svg", "nav", "footer", "aside"),
    *("button", "select", "textarea", "iframe", "object", "figure", "figcaption", "pre", "rt"),
}
_UNSEEN_CLASSES = {
    *("reference", "references", "reflist", "mw-editsection", "navbox", "infobox", "hatnote"),
    *("thumb", "toc", "sidebar", "catlinks", "noprint", "headerlink"),
    *("footnote-ref", "footnotes"),
}
_UNSEEN_ROLES = frozenset({"navigation", "banner", "contentinfo", "complementary", "search"})
_INLINE = {
    *("a", "abbr", "b", "bdi", "bdo", "big", "br", "cite", "code", "data", "del", "dfn", "em"),
    *("font", "i", "img", "ins", "kbd", "label", "mark", "math", "q", "ruby", "s", "samp"),
    *("small", "span", "strike", "strong", "sub", "sup", "time", "tt", "u", "var", "wbr"),
}
_ITEMS = frozenset({"li", "dt", "dd"})
_SPACES = re.compile(r"[ \t\r\n\f]+")
_FRONT_MATTER = re.compile(r"\A(---|\+\+\+) *\n\w[^\n:=]*+[:=].*?\n\1 *\n", re.DOTALL)
MAX_NESTING = 200


def parse_markdown(text: str) -> list[Line]:
    from cmarkgfm import Options, markdown_to_html_with_extensions

    # "Unsafe" keeps the HTML inside the Markdown, which is only read here and never shown.
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    body = _FRONT_MATTER.sub("", text)
    return parse_html(markdown_to_html_with_extensions(body, options, ["table", "strikethrough"]))


def parse_html(text: str) -> list[Line]:
    from lxml import etree

    page = _Page()
    parser = etree.HTMLParser(target=page, huge_tree=True)
    parser.feed(text or " ")
    parser.close()
    return page.lines


@dataclass
class _Page:
    """Receives the parser's events. Text gathers until a block starts or ends."""

    lines: list[Line] = field(default_factory=list)
    open: list[tuple[str, bool]] = field(default_factory=lambda: [("", False)])
    """Each open element's nearest block that decides what its text is, and whether it is unseen."""
    pieces: list[str] = field(default_factory=list)
    linked: int = 0
    links: int = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self.open) > MAX_NESTING:
            raise MalformedError("nested too deeply")
        within, unseen = self.open[-1]
        unseen = unseen or _is_unseen(tag, attributes)
        if tag == "br":
            if self.pieces[-1:] == ["\n"]:
                self._end_block()
            self.pieces.append("\n")
        elif tag not in _INLINE and not unseen:
            self._end_block()
        decides = tag in _LEVELS or tag in _ITEMS or tag == "table"
        self.open.append((tag if decides or (tag == "p" and not within) else within, unseen))
        self.links += tag == "a"

    def end(self, tag: str) -> None:
        if tag not in _INLINE and not self.open[-1][1]:
            self._end_block()
        self.links -= tag == "a"
        self.open.pop()

    def data(self, text: str) -> None:
        if not self.open[-1][1] and (text.strip() or self.pieces[-1:] != ["\n"]):
            self.pieces.append(text if text.strip() else " ")
            self.linked += len(text.strip()) if self.links else 0

    def close(self) -> None:
        self._end_block()

    def _end_block(self) -> None:
        text, linked = _SPACES.sub(" ", "".join(self.pieces)).strip(), self.linked
        self.pieces, self.linked = [], 0
        if not text:
            return
        if (within := self.open[-1][0]) in _LEVELS:
            self.lines.append((_LEVELS[within], text))
        else:
            prose = _is_prose(text, within) and linked < 0.8 * len(text)
            self.lines.append((PARAGRAPH if prose else OTHER, text))


def _is_unseen(tag: str, attributes: dict[str, str]) -> bool:
    """Whether an element holds navigation, code, captions or notes, not the document's text."""
    return tag in _UNSEEN or (
        tag not in ("html", "body")
        and (
            "hidden" in attributes
            or attributes.get("role") in _UNSEEN_ROLES
            or not _UNSEEN_CLASSES.isdisjoint(attributes.get("class", "").split())
        )
    )


def _is_prose(text: str, within: str) -> bool:
    if within in _ITEMS:
        # Contracts and manuals number their paragraphs with list markup.
        return len(text) >= LONG and ends_sentence(text)
    return within == "p" or (not within and (len(text) >= LONG or ends_sentence(text)))
