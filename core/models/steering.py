"""Choosing each token of a rewrite: away from the source's wording, never away from its facts.

Left alone, a small model copies its source. Where it does not, it garbles a name or a number,
stops halfway, or adds a sentence of its own.
"""

import itertools
import math
import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

_WORD = re.compile(r"[^\W\d_]+|\d+")
_UNIT = re.compile(r"[^\W\d_]+|\d+|\S")
_OPEN_WORD = re.compile(r"(?:[^\W\d_]+|\d+)\Z")
# Quotations, and the small words inside names, are copied freely.
_FIXED = re.compile(r"[\"“][^\"”]*[\"”]|(?<=\s)[A-Z]\w+ (?:of the|of|de|for|and|van|von) [A-Z]")
_SENTENCE_START = re.compile(r"(?:\A|[.!?:\"“])\W*\Z")
_SENTENCE_END = re.compile(r"[\w)]{2}[.!?][\"”]?(?=\s|\Z)")
_FORBIDDEN, _DISCOURAGED = 30.0, 6.0
_LEAST_SHARE = math.log(0.1)


@dataclass(frozen=True)
class Steering:
    """Each penalty is taken off a token's logit."""

    source: str
    context: str = ""
    """Where else the reply may take names from."""
    run: int = 4
    run_penalty: float = 0.0
    """For a word that completes `run` words in a row of the source."""
    avoided: tuple[tuple[tuple[str, ...], float], ...] = ()
    """Groups of words, each with the penalty for using one of them."""
    opening_penalty: float = 0.0
    """For starting with the source's first word."""
    anchor: float = 0.0
    """A bonus for keeping to the source."""
    swaps: int = 0
    """If given, the source is copied, with at least this many avoided words replaced."""
    least_words: int = 0
    """A reply this short, or one that lacks a number, has not said everything yet."""


class Guide:
    """The penalties of one `Steering`, as a reply grows."""

    def __init__(self, steering: Steering) -> None:
        self._steering, source = steering, steering.source
        self._units = _UNIT.findall(source)
        self._words = set(_WORD.findall(source))
        self._numbers = {word for word in self._words if word.isdigit()}
        self._sentences = len(_SENTENCE_END.findall(source))
        known = {*self._words, *filter(str.isalpha, _WORD.findall(steering.context))}
        self._known = known | {word.capitalize() for word in known}
        self._stems = {word[:end] for word in self._known for end in range(1, len(word) + 1)}
        self._avoided = {
            word[:end]: penalty
            for group, penalty in steering.avoided
            for word in group
            for end in range(1 if word[0].isupper() else 4, len(word) + 1)
        }
        self._follows: dict[tuple[str, ...], list[str]] = {}
        fixed = {at for match in _FIXED.finditer(source) for at in range(*match.span())}
        found = list(_WORD.finditer(source))
        for at in range(steering.run - 1, len(found)):
            word = found[at][0]
            if word.isalpha() and word == word.lower() and found[at].start() not in fixed:
                before = tuple(match[0].lower() for match in found[at - steering.run + 1 : at])
                self._follows.setdefault(before, []).append(word)
        self._bigrams = list(itertools.pairwise(["", *self._units]))
        self._facts = {
            match[0]
            for match in found
            if _is_fact(match[0], source[: match.start()]) and match[0] not in self._avoided
        }

    def penalties(self, written: str, pieces: Sequence[str | None]) -> list[float]:
        """One for each token that might follow `written`. None stands for ending."""
        words = _WORD.findall(written)
        stem = match[0] if (match := _OPEN_WORD.search(written)) else ""
        parts = [
            self._for_ending(written, words, pieces),
            self._for_facts(written, words, stem, pieces),
            self._for_copying(words, stem, pieces),
            self._for_anchor(written, words, stem, pieces),
        ]
        return [sum(each) for each in zip(*parts, strict=True)]

    def _for_ending(
        self, written: str, words: list[str], pieces: Sequence[str | None]
    ) -> list[float]:
        """Go on to the source's next sentence while something is missing, and to no other."""
        if not _SENTENCE_END.search(written[-4:]):
            return [0.0] * len(pieces)
        more = len(_SENTENCE_END.findall(written)) < self._sentences
        if len(words) < self._steering.least_words or not self._numbers.issubset(words):
            return [_DISCOURAGED * (more and piece is None) for piece in pieces]
        return [_DISCOURAGED * (not more and (piece or "")[:1] == " ") for piece in pieces]

    def _for_facts(
        self, written: str, words: list[str], stem: str, pieces: Sequence[str | None]
    ) -> list[float]:
        """Use only the names and numbers that are given, and no number more often."""
        spelling = _is_fact(stem, written.removesuffix(stem))
        unspent = list(Counter(self._units) - Counter(words[: len(words) - stem.isdigit()]))

        def penalty(piece: str | None) -> float:
            if piece is None or "\ufffd" in piece:  # the end, or part of a character
                return 0.0
            first = _WORD.search(piece)
            if first and first[0].isdigit():
                number = stem + first[0] if _continues(stem, piece) else first[0]
                if not any(unit.startswith(number) for unit in unspent):
                    return _FORBIDDEN
            if first and _continues(stem, piece):
                return _FORBIDDEN * (spelling and stem + first[0] not in self._stems)
            if spelling and stem in self._stems and stem not in self._known:
                return _FORBIDDEN
            if not first or not _is_fact(first[0], written + piece[: first.start()]):
                return 0.0
            return _FORBIDDEN * (first[0] not in self._stems)

        return [penalty(piece) for piece in pieces]

    def _for_copying(
        self, words: list[str], stem: str, pieces: Sequence[str | None]
    ) -> list[float]:
        steering = self._steering
        follows = self._follows.get(tuple(word.lower() for word in words[1 - steering.run :]), [])

        def penalty(piece: str | None) -> float:
            if not piece or _continues(stem, piece) or not (first := _WORD.search(piece)):
                return 0.0
            word = first[0]
            # The rest of a name that has been begun is not held back.
            begun = len(words) > 1 and stem[:1].isupper() and word[0].isupper()
            total = 0.0 if begun else self._avoided.get(word, 0.0)
            if not words and self._units[0].startswith(word):
                total += steering.opening_penalty
            if piece[0] == " " and any(_begins(following, word) for following in follows):
                total += steering.run_penalty
            return total

        return [penalty(piece) for piece in pieces]

    def _for_anchor(
        self, written: str, words: list[str], stem: str, pieces: Sequence[str | None]
    ) -> list[float]:
        """Favour what follows the last word in the source, and facts that are still to come."""
        last = ["", *_UNIT.findall(written)][-1]
        due = [unit for before, unit in self._bigrams if before == last]
        due += self._facts.difference(words)

        def favoured(piece: str | None) -> bool:
            if not piece or _continues(stem, piece) or not (text := piece.strip()):
                return False
            return any(
                _begins(unit, text) or (unit in self._facts and unit.startswith(text))
                for unit in due
            )

        return [-self._steering.anchor * favoured(piece) for piece in pieces]


def _is_fact(word: str, before: str) -> bool:
    if word[:1].isupper():
        return not _SENTENCE_START.search(before, max(len(before) - 8, 0))
    return word.isdigit()


def _continues(stem: str, piece: str) -> bool:
    return bool(stem) and (piece[:1].isdigit() if stem.isdigit() else piece[:1].isalpha())


def _begins(word: str, piece: str) -> bool:
    return word == piece or (len(piece) > 2 and word.startswith(piece))


def sample(logits: Sequence[float], temperature: float, draws: random.Random) -> int:
    """A position, among those that are at least a tenth as likely as the best."""
    best = max(logits)
    if not temperature:
        return logits.index(best)
    gaps = [(logit - best) / temperature for logit in logits]
    weights = [math.exp(gap) if gap >= _LEAST_SHARE else 0.0 for gap in gaps]
    return draws.choices(range(len(logits)), weights)[0]
