"""Parallel sentences, mined from monolingual text."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..core.dataset.config import Column, Config, text_column
from ..core.dataset.manifest import About
from ..core.errors import PairsmithError
from ..core.language import Language, language
from ..core.settings import Source, setting
from ..core.sources.sentences import Layout, SentenceReader
from ..core.sources.tables import source_name
from ..generators.bitext.settings import Selection
from .builder import Build, Builder

if TYPE_CHECKING:
    from ..core.runtime import Runtime
    from ..generators.bitext.corpus import Corpus

_SOURCE = text_column("source", "a sentence in the first language")
_TARGET = text_column("target", "its translation in the second language")
_SCORE = Column("score", pa.float32(), "the exact cosine of the two sentences' vectors")
_PLACES = "as file:line or file:id, once for each file that has it"

_RAW = Config(
    "raw",
    "the pairs of every language pair, with their margins, ranks and origins",
    (
        Column("languages", pa.string(), "the language pair, as its config is named"),
        _SOURCE,
        _TARGET,
        _SCORE,
        Column("margin", pa.float32(), "the margin score; null for a pivoted pair"),
        Column("confidence", pa.float32(), "the estimated probability of being a translation"),
        Column("forward_rank", pa.int16(), "the target's rank among the source's candidates"),
        Column("backward_rank", pa.int16(), "the source's rank among the target's candidates"),
        Column("source_origins", pa.list_(pa.string()), f"where the source stood, {_PLACES}"),
        Column("target_origins", pa.list_(pa.string()), f"where the target stood, {_PLACES}"),
        Column("pivot", pa.string(), "for a pivoted pair, the sentence that both translate"),
    ),
)
_PARAPHRASES = Config(
    "paraphrases",
    "two sentences in one language that translate the same sentence",
    (
        text_column("sentence1", "a translation"),
        text_column("sentence2", "another translation of the same sentence"),
        Column("language", pa.string(), "the language of both"),
    ),
)


def _pair_config(first: str, second: str, pivot: str | None) -> Config:
    how = f"joined through {pivot}" if pivot else "mined directly"
    meaning = f"sentences in {first} with their translations in {second}, {how}"
    return Config(f"{first}-{second}", meaning, (_SOURCE, _TARGET, _SCORE))


@dataclass(frozen=True)
class Bitext(Selection, Builder):
    source: Mapping[str, Source | Sequence[Source]] = setting(
        help="each language's text, as en=FILE hi=FILE; repeat a language to merge sources",
        place="source",
        positional=True,
    )
    encoder: str = setting("sentence-transformers/LaBSE", help="sentence encoder", place="model")
    layout: Layout | None = setting(None, help="what the sources hold (default: detected)")
    text_column: str | None = setting(None, help="column of a table that holds the text")
    min_length: int = setting(3, help="fewest characters in a sentence", minimum=1)
    max_length: int = setting(1000, help="most characters in a sentence", minimum=1)
    check_language: bool = setting(True, help="drop sentences in another script or language")
    check_numbers: bool = setting(True, help="drop pairs whose numbers disagree")
    exclude: tuple[Source, ...] = setting(
        (), help="drop pairs with a side in this benchmark or release; repeatable", place="source"
    )

    def run(self, build: Build) -> About:
        from ..core.models.encoder import Encoder
        from ..generators.bitext import report
        from ..generators.bitext.alignment import Alignment
        from ..generators.bitext.filters import Filters, excluded_keys

        runtime, hub = build.runtime, self.hub
        filters = Filters(self.check_numbers, excluded_keys(_several(self.exclude), runtime))
        corpora = {code: self._read(code, runtime) for code in self.source}
        build.explain(
            f"Merged each language's sources into one set of sentences of {self.min_length} to "
            f"{self.max_length:,} characters, without duplicates"
            + (" or sentences in another script or language." if self.check_language else ".")
        )

        encoder = Encoder(self.encoder, runtime)
        build.explain(f"Encoded every sentence once with {encoder.checkpoint.name}.")

        alignment = Alignment(corpora, hub, self, filters, runtime)
        alignment.mine(encoder.encode, runners_up=build.wants("paraphrases"))
        build.explain(
            f"Found each sentence's {self.candidates} nearest candidates, between {hub} and each "
            "other language and in both directions, "
            + (
                "in a compressed index, then their exact cosines."
                if alignment.indexed
                else "exactly."
            )
        )
        build.explain(report.selection_step(self, hub, alignment.thresholds))
        build.explain(
            "Dropped untranslated copies"
            + (", and pairs whose numbers disagree" if self.check_numbers else "")
            + (", and pairs with a side in the excluded sources." if self.exclude else ".")
        )

        splits, summaries = alignment.splits(self.shares, self.seed), []
        for first, second in self._language_pairs():
            name = f"{first}-{second}"
            if hub in (first, second) or build.wants(name) or build.wants("raw"):
                pairs = alignment.pairs(first, second)
                summaries.append(report.summary(name, pairs, alignment.thresholds.get(name)))
                for split, rows in alignment.rows(pairs, first, second, splits):
                    build.write(split, rows, only=[name, "raw"])
        if len(summaries) >= len(corpora):
            build.explain(f"Paired with each other the best translations of each {hub} sentence.")

        if build.wants("paraphrases"):
            for split, rows in alignment.paraphrases(splits):
                build.write(split, rows, only=["paraphrases"])
            build.explain(f"Took as paraphrases the candidates that pass for one {hub} sentence.")
        build.explain("Split so that a sentence's translations and near-duplicates stay with it.")
        codes = {code: known.code for code, known in self.languages.items()}
        return report.about(codes, summaries, alignment.thresholds)

    @property
    def languages(self) -> dict[str, Language]:
        return {code: language(code) for code in self.source}

    @property
    def hub(self) -> str:
        """The language that the others are mined against: English, or else the first."""
        english = (code for code, known in self.languages.items() if known.code == "en")
        return next(english, next(iter(self.source)))

    def offers(self) -> tuple[Config, ...]:
        hub, pairs = self.hub, self._language_pairs()
        return (
            *(_pair_config(*pair, None if hub in pair else hub) for pair in pairs),
            replace(_PARAPHRASES, on_request=not self.keep_all),
            _RAW,
        )

    def check(self) -> None:
        if not isinstance(self.source, Mapping) or len(self.source) < 2:
            raise PairsmithError("Give at least two languages, as in en=english.txt hi=hindi.txt.")
        for (first, known), (second, other) in itertools.combinations(self.languages.items(), 2):
            if known == other:
                raise PairsmithError(
                    f"{first} and {second} name one language. Use one code for it."
                )
        if self.min_length > self.max_length:
            raise PairsmithError(f"--min-length is over --max-length ({self.max_length}).")
        super().check()

    def _language_pairs(self) -> list[tuple[str, str]]:
        """Each in the order given, the mined ones before the pivoted ones."""
        hub = self.hub
        return sorted(itertools.combinations(self.source, 2), key=lambda pair: hub not in pair)

    def _read(self, code: str, runtime: Runtime) -> Corpus:
        from ..generators.bitext.corpus import Screen, gather

        known = language(code)
        reader = SentenceReader(known.code, runtime, self.layout, self.text_column)
        sources = [
            (source_name(source), reader.read(source, self.limit))
            for source in _several(self.source[code])
        ]
        screen = Screen(known, self.min_length, self.max_length, self.check_language)
        return gather(code, sources, screen, self.languages, runtime)


def _several(sources: Any) -> list[Source]:
    return list(sources) if isinstance(sources, list | tuple) else [sources]
