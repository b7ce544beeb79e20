"""Choosing the runs of sentences that are rewritten."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ...core.arrays import spans
from ...core.ledger import Ledger
from ...core.randomness import generator
from ...core.sources.documents.document import Document, Origin
from ...core.sources.documents.prose import ends_sentence
from ...core.sources.documents.sentences import split_sentences
from ...core.text import text_key
from .wording import capitalised, words

if TYPE_CHECKING:
    from ...core.sources.documents.parsing import Documents

MOST_SENTENCES = 3
PASSAGE_SENTENCES = 8
LEAST_WORDS = 8
_LONGEST_SENTENCE = 1000
_FACTS = 0.35
# What stripped markup leaves behind, as in "an area of ." or "Oslo (; ) is".
_DEBRIS = re.compile(
    r"\s[.,](?:\s|\Z)|\([\s,;]|[\s,;(]\)|[|{}\t]|==|https?://|\w  +(?:of|in|from|and)\b"
)


class Run(NamedTuple):
    """Contiguous sentences of one paragraph, by their place in a passage."""

    first: int
    last: int
    start: int
    end: int

    def meets(self, other: Run) -> bool:
        return self.first <= other.last and other.first <= self.last


@dataclass(frozen=True, slots=True)
class Reference:
    document_id: str
    article: int
    """The key of the article's text: what splits are made by."""
    passage: str
    run: Run
    others: tuple[Run, ...]
    """The passage's runs that share no sentence with this one."""

    @property
    def text(self) -> str:
        return self.of(self.run)

    def of(self, run: Run) -> str:
        return self.passage[run.start : run.end]

    @property
    def neighbour(self) -> str:
        """The sentence of the passage before the reference, or else the one after it."""
        singles = [run for run in self.others if run.first == run.last]
        earlier = [run for run in singles if run.last < self.run.first]
        return self.of(earlier[-1] if earlier else singles[0])


@dataclass(frozen=True)
class ChooseReferences:
    """The stage that the document reader's workers run."""

    per_article: int
    most_words: int
    seed: int

    def __call__(self, documents: Documents, ledger: Ledger) -> tuple[list[Reference], set[Origin]]:
        stage, references, origins = ledger.stage("Find references", "articles"), [], set()
        for document in documents.each():
            origins.add(document.origin)
            stage.see()
            references += (found := self._of(document))
            stage.drop("no sentence of usable prose with another beside it", not found)
        return references, origins

    def _of(self, document: Document) -> list[Reference]:
        article = text_key("\n".join(document.paragraphs))
        choices = [(passage, runs, run) for passage, runs in passages(document) for run in runs]
        order = generator(article, self.seed, "references").permutation(len(choices))
        chosen: list[Reference] = []
        # Two references of a short passage would be each other's negatives.
        for shared, at in itertools.product((False, True), order):
            passage, runs, run = choices[at]
            taken = [each.run for each in chosen if each.passage == passage]
            if taken and not (shared and runs[-1].last >= 3 and not any(map(run.meets, taken))):
                continue
            others = tuple(other for other in runs if not other.meets(run))
            if others and self._is_usable(passage[run.start : run.end]):
                chosen.append(Reference(document.id, article, passage, run, others))
                if len(chosen) == self.per_article:
                    break
        return chosen

    def _is_usable(self, text: str) -> bool:
        """A sentence that is mostly names and numbers has too few words to change."""
        count = len(words(text))
        if not LEAST_WORDS <= count <= self.most_words or _DEBRIS.search(text) or is_unclosed(text):
            return False
        return len(capitalised(text)[0]) + sum(map(str.isdigit, words(text))) <= _FACTS * count


def passages(document: Document) -> Iterator[tuple[str, list[Run]]]:
    """Each section in even parts of a few sentences, with each part's runs of prose."""
    for section in document.sections:
        text, places = "\n".join(section.paragraphs), [(0, 0)]
        for paragraph in section.paragraphs:
            for sentence in split_sentences(paragraph, document.origin.language):
                start = text.index(sentence, places[-1][1])
                places.append((start, start + len(sentence)))
        if not (places := places[1:]):
            continue
        parts = -(-len(places) // PASSAGE_SENTENCES)
        for span in spans(len(places), -(-len(places) // parts)):
            offset = places[span][0][0]
            passage = text[offset : places[span][-1][1]]
            yield passage, list(_runs(passage, [(a - offset, b - offset) for a, b in places[span]]))


def is_unclosed(text: str) -> bool:
    return text.count("(") != text.count(")") or len(re.findall('["“”„]', text)) % 2 == 1


def _runs(passage: str, places: list[tuple[int, int]]) -> Iterator[Run]:
    prose = [_is_sentence(passage[start:end]) for start, end in places]
    for first, (start, _) in enumerate(places):
        for last in range(first, min(first + MOST_SENTENCES, len(places))):
            if not prose[last] or (
                last > first and "\n" in passage[places[last - 1][1] : places[last][0]]
            ):
                break
            yield Run(first, last, start, places[last][1])


def _is_sentence(text: str) -> bool:
    return (
        len(text) <= _LONGEST_SENTENCE
        and (text[0] in "\"'“‘«„¿¡" or (text[0].isalnum() and not text[0].islower()))
        and ends_sentence(text)
        and text[-1] not in ":："
        and len(words(text)) >= 3
    )
