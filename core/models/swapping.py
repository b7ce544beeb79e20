"""Steering that copies a text token by token, and lets the model replace words and names.

A replacement stands only if the model would then go on as the text does. Otherwise it is taken
back: after "There are 2 main" it wants "roads", and not the full stop that follows "streets".
"""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .steering import Steering

_PRONOUNS = frozenset(["he", "she", "it", "they", "him", "her", "them", "there"])
_DETERMINERS = frozenset(["the", "this", "that", "his", "its", "their"])
# A synonym may need another of these after it than the word that it replaced.
_LINKS = frozenset(
    [" as", " at", " by", " for", " from", " in", " into", " of", " on", " to", " with"]
)
_EMPTY = """also been being from have into more only other some that their there these this were
    which with"""
_TRIES = 3
_SPARE_SWAPS = 1
_PRESSURE, _PLAUSIBLE = 4.0, 2.0
_MOST_TOKENS = 4


@dataclass(frozen=True)
class _Slot:
    """A word, name or number that may be replaced."""

    text: str
    end: int
    penalty: float
    bare_name: bool
    """Whether it is a name that needs a pronoun or an article in its place."""


@dataclass
class _Trial:
    slot: _Slot
    start: int
    """How many tokens had been written before it."""
    options: dict[int, float]
    tries: int = 0
    pieces: list[str] = field(default_factory=list)


class Swapper:
    def __init__(
        self,
        steering: Steering,
        tokens: Sequence[int],
        piece: Callable[[int], str | None],
        pick: Callable[[list[float]], int],
    ) -> None:
        """`tokens` spell the source and then end the reply. `pick` samples among logits."""
        self._tokens, self._pick, self._owed = tokens, pick, steering.swaps
        self._piece: Callable[[int], str] = lambda token: piece(token) or ""
        self._penalties = {word: cost for group, cost in steering.avoided for word in group}
        self._taken = {*re.findall(r"\w+", steering.source.lower()), *_EMPTY.split()}
        self._slots = _slots([self._piece(token) for token in tokens], self._penalties)
        self._place = 0
        self._trial: _Trial | None = None

    def choose(self, written: list[int], logits: dict[int, float]) -> int:
        """The next token, given the likeliest ones. It may first cut `written` short."""
        if trial := self._trial:
            if (token := self._go_on(trial, logits)) is not None:
                return token
            del written[trial.start :]
            return self._open(trial)
        slot, due = self._slots.get(self._place), self._tokens[self._place]
        if not slot or (self._owed <= -_SPARE_SWAPS and slot.text.islower()):
            self._place += 1
            return due
        chances = sum(start >= self._place for start in self._slots)
        pressure = _PRESSURE * (self._owed > 0 and chances <= 2 * self._owed + 2)
        options = {
            token: logit - self._penalties.get(self._piece(token).strip(), 0.0)
            for token, logit in logits.items()
            if self._may_open(slot, self._piece(token))
        }
        options[due] = logits.get(due, min(logits.values())) - slot.penalty - pressure
        return self._open(_Trial(slot, len(written), options))

    def _open(self, trial: _Trial) -> int:
        token = due = self._tokens[self._place]
        if trial.tries < _TRIES:
            token = list(trial.options)[self._pick(list(trial.options.values()))]
        if token == due:
            self._place, self._trial = self._place + 1, None
        else:
            del trial.options[token]
            trial.tries, trial.pieces, self._trial = trial.tries + 1, [self._piece(token)], trial
        return token

    def _may_open(self, slot: _Slot, piece: str) -> bool:
        if slot.text.isdigit():
            return piece.isdigit() and len(piece) == len(slot.text)
        if not slot.bare_name:
            return self._is_new_word(piece) and piece[1:5] != slot.text[:4]
        opens = not self._place or self._piece(self._tokens[self._place - 1]) in (".", "!", "?")
        cased = piece.istitle() if opens else piece.islower()
        spaced = (piece[:1] == " ") == bool(self._place)
        return cased and spaced and piece.strip().lower() in _PRONOUNS | _DETERMINERS

    def _is_new_word(self, piece: str) -> bool:
        word = piece[1:]
        return (
            piece[:1] == " "
            and len(word) > 3
            and word.isalpha()
            and word.islower()
            and word not in self._taken
        )

    def _go_on(self, trial: _Trial, logits: dict[int, float]) -> int | None:
        """The replacement's next token, the token after it, or None if it does not fit."""
        slot, pieces = trial.slot, trial.pieces
        token = max(logits, key=logits.__getitem__)
        if "".join(pieces).strip().lower() in _DETERMINERS:
            nouns = [each for each in logits if self._is_new_word(self._piece(each))]
            if not nouns:
                return None
            token = max(nouns, key=logits.__getitem__)
        else:
            best, linked = self._piece(token), pieces[-1] in _LINKS
            end = slot.end + (linked and self._piece(self._tokens[slot.end]) in _LINKS)
            if linked or not (best.isalpha() and best.islower()):
                if not _agrees("".join(pieces[: len(pieces) - linked]), slot.text):
                    return None
                if logits.get(self._tokens[end], -1e9) >= logits[token] - _PLAUSIBLE:
                    self._place, self._trial = end + 1, None
                    self._owed -= len(slot.text.split())
                    return self._tokens[end]
                if linked or best not in _LINKS or not slot.text.islower():
                    return None
        pieces.append(self._piece(token))
        return token if len(pieces) <= _MOST_TOKENS else None


def _slots(pieces: list[str], penalties: dict[str, float]) -> dict[int, _Slot]:
    """The avoided words and names, by their first token."""
    slots, text = {}, "".join(pieces)
    offsets = list(itertools.accumulate(map(len, pieces), initial=0))
    for word, penalty in penalties.items():
        spelling = re.sub(r"[^\x00-\x7f]", r"[^ -~]+", re.escape(word))  # it may be split in bytes
        for match in re.finditer(rf"(?:\A| ){spelling}(?![\w-])", text):
            if word.isdigit() and match.end() in offsets:  # changing its end keeps it plausible
                end = offsets.index(match.end())
                slots[end - 1] = _Slot(pieces[end - 1], end, penalty, bare_name=False)
            elif match.start() in offsets and match.end() in offsets:
                introduced = re.search(
                    r"(?:\b(?:the|an?|his|her|its|their)|'s)(?: \d+)?\Z",
                    text[: match.start()],
                    re.IGNORECASE,
                )
                bare = not word.islower() and not introduced
                slots[offsets.index(match.start())] = _Slot(
                    word, offsets.index(match.end()), penalty, bare
                )
    return slots


def _agrees(new: str, old: str) -> bool:
    """Whether a replacement is inflected like the word that it replaces."""
    if not old.islower():
        return True
    plural = [word.endswith("s") and not word.endswith(("ss", "us")) for word in (new, old)]
    return plural[0] == plural[1] and new.endswith("ing") >= old.endswith("ing")
