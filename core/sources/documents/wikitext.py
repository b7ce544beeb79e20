"""Wikitext to prose. Each pass is linear in the page's length, so no page can hang it."""

import html
import re
from collections.abc import Callable
from functools import partial

from .document import MalformedError
from .lines import DEEPEST, OTHER, PARAGRAPH, Line
from .templates import FORMULA, expand

MAX_CHARACTERS = 4_000_000
"""About twice what MediaWiki lets a page hold."""
MAX_NESTING = 40
"""MediaWiki itself stops expanding templates at about this depth."""
HIDDEN_NAMESPACES = frozenset({"file", "image", "category"})
"""Every wiki knows these names, besides its own for them."""

_OPAQUE_TAGS = (
    "ref|references|math|chem|ce|nowiki|pre|source|syntaxhighlight|gallery|imagemap|timeline|"
    "score|graph|hiero|mapframe|maplink|templatedata|inputbox|categorytree|includeonly|"
    "indicator|poem|style|script"
)
_OPAQUE = re.compile(rf"<(?:!--|({_OPAQUE_TAGS})(?=[\s/>])[^<>]*+>)", re.IGNORECASE)
_CLOSERS: dict[str | None, re.Pattern[str]] = {
    None: re.compile("-->"),
    **{tag: re.compile(rf"</{tag}\s*>", re.IGNORECASE) for tag in _OPAQUE_TAGS.split("|")},
}
_BRACES = re.compile(r"(\{\{|\}\})")
# Of three closing brackets, the first ends an external link inside a caption.
_BRACKETS = re.compile(r"(\[\[|\]\](?!\](?!\])))")
_SIMPLE_LINK = re.compile(r"\[\[(?:[^\[\]|:\n]*+\|)?+([^\[\]|:\n]++)\]\]")
_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*|simple")
_MEDIA = re.compile(r"\.(?:jpe?g|png|svg|gif|tiff?|webp|og[gva]|webm|wav|mp3|pdf|djvu)\Z", re.I)
_EXTERNAL_LINK = re.compile(r"\[(?:https?:|ftp:)?//[^\s\[\]]*+ *+([^\[\]\n]*+)\]")
_TAG = re.compile(r"<(/?)([a-zA-Z][a-zA-Z0-9]*+)(?:[\s/][^<>]*+)?>")
_BLOCK_TAGS = frozenset({"p", "div", "blockquote", "center", "ul", "ol", "dl", "hr"})
_EMPHASIS = re.compile("''(?:'''|')?")
_SWITCH = re.compile(r"__[^\W_a-z]++(?:_[^\W_a-z]++){0,4}__")
_VARIANTS = re.compile(r"-\{(?:[A-Za-z]\|)?(?:zh[a-z-]*+:)?([^{};]*+)[^{}]*+\}-")
_ENTITY = re.compile(r"&#?\w{1,32};")
_MARKUP = re.compile(rf"\{{[{{|]|[}}|]\}}|\[\[|\]\]|''|</?[a-zA-Z]+[\s/>]|\[https?:|{FORMULA}")
_WORD = re.compile(r"\w")
_SPACES = re.compile(r"[ \t]{2,}")
# Removed pronunciations and the like leave "( ; born 1950)" and "( )" behind.
_HOLLOW_OPENING = re.compile(r"\([ ,;:]++")
_HOLLOW = re.compile(r" (?:\(\)|(?=[,.)](?: |\Z)))|[,;] ?(?=\))")


def parse_wikitext(text: str, hidden: frozenset[str] = HIDDEN_NAMESPACES) -> list[Line]:
    """`hidden` holds the lower-case names of the namespaces whose links show no text."""
    if len(text) > MAX_CHARACTERS:
        raise MalformedError(f"over {MAX_CHARACTERS:,} characters of wikitext")
    # Preformatted lines are marked first, as removing a template may also leave a leading space.
    text = _without_opaque(text).replace("\n ", "\n: ")
    text = _resolve(text, _BRACES, "{{", expand)
    text = "".join(_SIMPLE_LINK.split(text))
    text = _resolve(text, _BRACKETS, "[[", partial(_link, hidden=hidden))
    text = "".join(_EXTERNAL_LINK.split(text))
    text = "".join(_VARIANTS.split(text))
    return _lines(_SWITCH.sub("", _EMPHASIS.sub("", _TAG.sub(_tag, text))))


def _without_opaque(text: str) -> str:
    """Replace comments, and the tags whose content is not wikitext."""
    pieces, at = [], 0
    unclosed: set[str | None] = set()
    while opener := _OPAQUE.search(text, at):
        pieces.append(text[at : opener.start()])
        tag, at = opener[1] and opener[1].lower(), opener.end()
        if opener[0].endswith("/>") or tag not in _CLOSERS:
            continue
        if tag in unclosed or not (closer := _CLOSERS[tag].search(text, at)):
            if tag is None:
                return "".join(pieces)  # as in MediaWiki, the comment runs to the end
            unclosed.add(tag)
            pieces.append(opener[0])
            continue
        content, at = text[at : closer.start()], closer.end()
        if tag == "nowiki":
            pieces.append("".join(c if c.isalnum() else f"&#{ord(c)};" for c in content))
        elif tag in ("math", "chem", "ce"):
            pieces.append(FORMULA if re.search(r"[\\{}^_]", content) else content)
    return "".join([*pieces, text[at:]])


def _resolve(text: str, marks: re.Pattern[str], opener: str, inner: Callable[[str], str]) -> str:
    """Replace each nested pair of marks, innermost first. Unmatched marks stay."""
    first, *rest = marks.split(text)
    stack = [[first]]
    for mark, following in zip(rest[::2], rest[1::2], strict=True):
        if mark == opener:
            stack.append([following])
            if len(stack) > MAX_NESTING:
                raise MalformedError("nested too deeply")
        else:
            closed = inner("".join(stack.pop())) if len(stack) > 1 else mark
            stack[-1] += closed, following
    return opener.join(map("".join, stack))


def _link(link: str, hidden: frozenset[str]) -> str:
    target, _, label = link.partition("|")
    prefix, colon, _ = target.partition(":")
    if (
        colon
        and prefix
        and (
            prefix.strip().lower() in hidden
            or _MEDIA.search(target.rstrip())
            or (not label and _LANGUAGE.fullmatch(prefix))
        )
    ):
        return ""
    return label or target.removeprefix(":")


def _tag(tag: re.Match[str]) -> str:
    closing, name = tag[1], tag[2].lower()
    if name == "table":
        return "\n|}\n" if closing else "\n{|\n"
    if name in ("li", "dt", "dd"):
        return "\n" if closing else "\n*"
    if name in _CLOSERS:
        return tag[0]  # it was never closed, so its paragraph cannot be trusted
    return "\n\n" if name in _BLOCK_TAGS else " " if name == "br" else ""


def _lines(text: str) -> list[Line]:
    lines: list[Line] = []
    block: list[str] = []
    tables = 0
    for line in [*map(str.strip, text.split("\n")), ""]:
        start = line.lstrip(": ")[:2]
        tables += start == "{|"
        heading = line[:1] == "=" == line[-1:] and line.strip("= ")
        if line and not (heading or tables or line[0] in "*#:;|!" or line.startswith("----")):
            block.append(line)
            continue
        if block:
            lines.append(_paragraph(" ".join(block)))
            block = []
        if heading:
            level = len(line) - max(len(line.lstrip("=")), len(line.rstrip("=")))
            lines.append((min(level, DEEPEST), _MARKUP.sub("", _tidy(heading))))
            tables = 0  # a template may have closed one, so none is trusted past a heading
        elif line:
            lines.append((OTHER, ""))
            tables -= tables > 0 and start == "|}"
    return lines


def _paragraph(text: str) -> Line:
    text = _tidy(text)
    return (OTHER, "") if _MARKUP.search(text) or not _WORD.search(text) else (PARAGRAPH, text)


def _tidy(text: str) -> str:
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text).replace("\n", " ")
    if "  " in text:
        text = _SPACES.sub(" ", text)
    if "(" in text:
        text = _HOLLOW_OPENING.sub("(", text)
    if any(hole in text for hole in (" ()", " ,", " .", " )", ",)", ";)")):
        text = _HOLLOW.sub("", text)
    return text.strip()
