"""Steering that copies a text token by token, and lets the model replace single words."""

import re
from collections.abc import Callable, Sequence

from .steering import DISCOURAGED, FORBIDDEN, Steering

_NEW_WORD = re.compile(r" [^\W\d_]{4,}")
# A synonym may need another of these after it than the word that it replaced.
_LINKS = frozenset(" as| at| by| for| from| in| into| of| on| to| with".split("|"))
_EMPTY = (
    "also been being from have into more other some that their there these this were which with"
)
_SPARE_SWAPS = 2


class Swapper:
    def __init__(
        self, steering: Steering, tokens: Sequence[int], piece: Callable[[int], str | None]
    ) -> None:
        """`tokens` spell the source, and then end the reply."""
        self._tokens, self._piece, self._owed = tokens, piece, steering.swaps
        self._pieces = pieces = [piece(token) or "" for token in tokens]
        self._penalties = {word: cost for group, cost in steering.avoided for word in group}
        self._taken = {*re.findall(r"\w+", steering.source), *_EMPTY.split()}
        # Where each word that may be replaced starts: where it ends, and the cost of keeping it.
        self._slots: dict[int, tuple[int, float]] = {}
        for start in (at for at, text in enumerate(pieces) if text[:1] == " "):
            end = next(at for at in range(start + 1, len(pieces)) if not pieces[at].isalpha())
            word = "".join(pieces[start:end]).strip()
            if word in self._penalties and pieces[end][:1] not in ("-", "'", "’"):
                self._slots[start] = end, self._penalties[word]
        self._place, self._replacing = 0, False

    @property
    def due(self) -> int:
        """The token that copies on. It has to be among the candidates, likely or not."""
        return self._tokens[self._place]

    def penalties(self, tokens: Sequence[int]) -> list[float]:
        slot = self._slots.get(self._place) if self._owed > -_SPARE_SWAPS else None
        chances = sum(start >= self._place for start in self._slots)
        pressed = self._owed > 0 and self._owed >= chances - 1

        def penalty(token: int) -> float:
            text = self._piece(token) or ""
            if token == self.due:
                return slot[1] + DISCOURAGED / 2 * pressed if slot else 0.0
            if self._replacing and (text in _LINKS or (text.isalpha() and text.islower())):
                return DISCOURAGED / 3
            if (
                slot
                and _NEW_WORD.fullmatch(text)
                and text.islower()
                and text[1:] not in self._taken
            ):
                return self._penalties.get(text[1:], 0.0)
            return 2 * FORBIDDEN

        return [penalty(token) for token in tokens]

    def took(self, token: int) -> None:
        text = self._piece(token) or ""
        if token == self.due:
            self._place, self._replacing = self._place + 1, False
        elif self._replacing and text in _LINKS:
            self._place += self._pieces[self._place] in _LINKS
            self._replacing = False
        elif text[:1] == " ":
            self._place, self._replacing = self._slots[self._place][0], True
            self._owed -= 1
