"""The checks on a written text that need no model."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cache, lru_cache

from ...core.language import Language, identify, language
from ...core.sources.documents.prose import ends_sentence
from . import wording
from .kinds import Kind
from .references import Reference, is_unclosed

SHORTEST, _LONGEST = 0.5, 1.5
_CLOSE_WORDING = 0.6
_CHAT = re.compile(
    r"\A\W*(?:sure|certainly|okay|of course|sorry|as an ai|i(?:'m| am| can| cannot| apologi[sz]e)"
    r"|here(?:'s|’s| is| are))\b|\A[\w ]{1,24}:"
    r"|\b(?:rewrit\w+|rephras\w+|reword\w+|paraphras\w+|synonyms?)\b"
    r"|\bth(?:e|is) (?:text|sentence|passage)\b|\*\*|```|\[\[|</?\w+>|<\|",
    re.IGNORECASE,
)
_UNWRITTEN = re.compile("[\x00-\x08\x0b-\x1f\ufffd]")


class Fault(Enum):
    """Why a text was rejected: the reason as it is counted, and the advice for its retry."""

    UNANSWERED = "no reply came", ""
    INCOMPLETE = "empty or cut off", "Write one complete text."
    CHAT = "chat preamble or markup", "Reply with the new text alone, on one line."
    LANGUAGE = "in another language", "Keep to the language of the text."
    COPY = "near-copy of the source", "Change more of the wording."
    SIBLING = "near-copy of a sibling", "Choose less obvious wording."
    LENGTH = "much shorter or longer", "Keep to about the same length."
    REPEATS = "repeats itself", "Say each thing once."
    NUMBERS = "changes the numbers", "Keep every number exactly, and add none."
    TERM = (
        "swaps a unit, direction or relation",
        "Keep units, directions and relations as they are.",
    )
    POLARITY = "changes the polarity", "Keep every negation, and add none."
    NEW_NAME = "adds a name", "Use no name that is not given."
    LOST_NAME = "loses a name", "Keep every name."
    NOT_ENTAILED = "not entailed by the source", "Say only what the text says."
    LOW_SCORE = "low score", "Stay closer to the meaning of the text."
    REWORDED = "too far from the wording", "Change as few words as possible."
    NOT_CONTRADICTED = "does not contradict the source", "Change a fact that matters."

    def __init__(self, reason: str, advice: str) -> None:
        self.reason, self.advice = reason, advice


def form_fault(text: str, source: str, passage: str) -> Fault | None:
    """What is wrong with any reply, whatever it was meant to be."""
    if not wording.words(text) or any(mark not in source for mark in _UNWRITTEN.findall(text)):
        return Fault.INCOMPLETE
    said = source.casefold()
    if "\n" in text or any(match[0].casefold() not in said for match in _CHAT.finditer(text)):
        return Fault.CHAT
    if expected := _language_of(passage):
        rival = expected.rival_in(text)
        if rival and rival != expected.rival_in(source):
            return Fault.LANGUAGE
        if not expected.has_script_of(text) and expected.has_script_of(source):
            return Fault.LANGUAGE
    return None


@dataclass(frozen=True)
class Rules:
    is_ordinary: Callable[[str], bool]
    """Whether a word that opens an English sentence is an ordinary word, and not a name."""

    def fault(
        self, text: str, kind: Kind, reference: Reference, siblings: Iterable[str]
    ) -> Fault | None:
        source = reference.text
        if fault := form_fault(text, source, reference.passage):
            return fault
        if not ends_sentence(text) or text.endswith((":", "...", "…")) or is_unclosed(text):
            return Fault.INCOMPLETE
        if kind.contradicts:
            if wording.words(text) == wording.words(source):
                return Fault.COPY
            return Fault.REWORDED if wording.overlap(source, text) < _CLOSE_WORDING else None
        if wording.is_near_copy(source, text):
            return Fault.COPY
        if any(wording.is_near_copy(sibling, text) for sibling in siblings):
            return Fault.SIBLING
        if not wording.same_numbers(source, text):
            return Fault.NUMBERS
        if wording.repeats_itself(text, source):
            return Fault.REPEATS
        if wording.is_negated(source) != wording.is_negated(text):
            return Fault.POLARITY
        if wording.swaps_a_term(source, text):
            return Fault.TERM
        if fault := self._name_fault(text, kind, reference):
            return fault
        length = len(wording.words(text)) / len(wording.words(source))
        return None if SHORTEST <= length <= _LONGEST else Fault.LENGTH

    def _name_fault(self, text: str, kind: Kind, reference: Reference) -> Fault | None:
        code = found.code if (found := _language_of(reference.passage)) else "en"
        if code in ("de", "lb"):  # every noun has a capital
            return None
        known = set(wording.words(reference.passage))
        names, openers = wording.capitalised(text)
        if code == "en":
            names += [word for word in openers if not self.is_ordinary(word)]
        if any(name.casefold() not in known for name in names):
            return Fault.NEW_NAME
        lowered = _lowered_names(reference.passage).intersection(re.findall(r"\w+", text))
        if not all(map(self.is_ordinary, lowered)):
            return Fault.LOST_NAME
        kept = wording.capitalised(reference.text)[0] if kind.keeps_names else []
        if not set(map(str.casefold, kept)).issubset(wording.words(text)):
            return Fault.LOST_NAME
        return None


def unquoted(text: str, source: str) -> str:
    """The text without quotation marks that were put around all of it."""
    inner = text[1:-1]
    wrapped = text[:1] + text[-1:] in ('""', "“”") and not re.search('["“”]', inner)
    return inner.strip() if wrapped and source[:1] != text[:1] else text


_language = cache(language)


@lru_cache(1024)
def _language_of(passage: str) -> Language | None:
    return _language(code) if (code := identify(passage)) else None


@lru_cache(1024)
def _lowered_names(passage: str) -> frozenset[str]:
    """What a model writes when it may not write the name itself."""
    names = wording.capitalised(passage)[0]
    return frozenset(map(str.lower, names)).difference(re.findall(r"\w+", passage))
