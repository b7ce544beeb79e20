"""Pairs of paragraphs, labelled by whether they share a section."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
import pyarrow as pa

from ..core.arrays import Ints
from ..core.dataset.config import Column, Config, text_column
from ..core.dataset.length_bias import LengthSample
from ..core.dataset.manifest import About, Figures
from ..core.errors import PairsmithError
from ..core.settings import Source, setting
from ..core.sources.documents.credit import credit
from ..core.sources.documents.document import Markup, Origin, Reading
from .builder import Build, Builder

if TYPE_CHECKING:
    from ..generators.sections.sampling import Triplets

_WINDOW_BYTES = 16_000_000
_WIDE_WINDOW_BYTES = 64_000_000
"""Partners from other documents are drawn from this much of a split. It is fixed, so that the
rows do not depend on the machine's memory."""
_CITATION = """@inproceedings{aumiller2021structural,
  title = {Structural Text Segmentation of Legal Documents},
  author = {Aumiller, Dennis and Almasian, Satya and Lackner, Sebastian and Gertz, Michael},
  booktitle = {Proceedings of the 18th International Conference on Artificial Intelligence and Law},
  year = {2021}
}"""


@dataclass(frozen=True)
class Sections(Reading, Builder):
    """Pairs of paragraphs from documents with headings, labelled 1 if they share a section."""

    source: Source = setting(
        help="documents: a MediaWiki dump, Markdown, HTML, text, or a table with a text column",
        place="source",
        positional=True,
    )
    pairs: int = setting(
        3, help="positive pairs a section, and as many negatives", minimum=1, maximum=100
    )
    unit: Literal["paragraph", "section"] = setting("paragraph", help="what a pair's texts are")
    positives: Literal["same-section", "same-heading"] | None = setting(
        None,
        help="same-heading pairs sections of different documents "
        "(default: same-section, or same-heading for whole sections)",
    )
    negatives: Literal["same-document", "other-documents"] | None = setting(
        None, help="where negatives come from (default: where the positives do)"
    )
    min_length: int = setting(50, help="fewest characters in a paragraph", minimum=1)
    max_length: int | None = setting(None, help="most characters in a paragraph", minimum=1)
    drop_near_duplicates: bool | None = setting(
        None,
        help="drop paragraphs that nearly repeat one in a larger split "
        "(default: for an input with under 16 MB of prose)",
    )

    @property
    def _by_heading(self) -> bool:
        return self.positives == "same-heading" or self.unit == "section"

    @property
    def _across(self) -> bool:
        """Whether negatives come from other documents."""
        return self.negatives == "other-documents" if self.negatives else self._by_heading

    @property
    def _relation(self) -> str:
        return "stand under the same heading" if self._by_heading else "share a section"

    def check(self) -> None:
        super().check()
        if self.unit == "section" and self.positives == "same-section":
            raise PairsmithError(
                "--unit section leaves one text a section, so no two share one. "
                "Use --positives same-heading."
            )
        if self.max_length and self.max_length < self.min_length:
            raise PairsmithError(
                f"--max-length is {self.max_length}, below --min-length {self.min_length}."
            )

    def offers(self) -> tuple[Config, ...]:
        pair = (
            text_column("sentence1", f"a {self.unit}"),
            text_column("sentence2", f"another {self.unit}"),
            Column("label", pa.int64(), f"1 if the two {self._relation}, else 0", "label"),
        )
        triplet = (
            text_column("anchor", f"a {self.unit}"),
            text_column("positive", f"it and the anchor {self._relation}"),
            text_column("negative", "from elsewhere, and about as long as the positive"),
        )
        document = Column("document_id", pa.string(), "the source's id, file name or row number")
        segmentation = (
            document,
            Column("title", pa.string(), "the document's title, if the source gives one"),
            Column("paragraphs", pa.list_(pa.string()), "in reading order", "text"),
            Column("boundaries", pa.list_(pa.int8()), "1 for a paragraph that starts a section"),
            Column("headings", pa.list_(pa.string()), "one for each section"),
        )
        second = Column("document_id2", pa.string(), "the document of sentence2")
        raw = (
            document,
            Column("section1", pa.string(), "heading above sentence1, numbered if it recurs"),
            Column("section2", pa.string(), "heading above sentence2, numbered if it recurs"),
            *pair,
            *([second] if self._by_heading or self._across else []),
        )
        return (
            Config("pair", "labelled pairs, half of each label", pair),
            Config("triplet", "each positive pair with its negative", triplet, on_request=True),
            Config("segmentation", "documents and their boundaries", segmentation, on_request=True),
            Config("raw", "the pairs, with where they come from", raw, on_request=True),
        )

    def run(self, build: Build) -> About:
        from ..core.sources.documents.reader import map_documents
        from ..generators.sections.sampling import Sampler
        from ..generators.sections.units import paragraph_units, segmentation, whole_sections
        from ..generators.sections.windows import Repeats, Router

        runtime, lengths = build.runtime, LengthSample()
        kinds: set[tuple[Origin, Markup]] = set()

        def paragraphs() -> Iterator[pa.Table]:
            stage = partial(paragraph_units, shortest=self.min_length, longest=self.max_length)
            with runtime.progress.task("Reading documents", self.limit) as task:
                for parsed in map_documents(stage, self.source, runtime, self, self.limit):
                    task.advance(
                        runtime.ledger.stage("Read documents", "documents").kept - task.done
                    )
                    kinds.update(parsed.kinds)
                    yield parsed.units

        size = _WIDE_WINDOW_BYTES if self._by_heading or self._across else _WINDOW_BYTES
        repeated_sections = Repeats(runtime, "sections")
        sampler = Sampler(self.pairs, self._by_heading, self._across, self.seed)
        router = Router(self.shares, self.seed, self.drop_near_duplicates, runtime)
        for split, units in router.windows(paragraphs(), size):
            if build.wants("segmentation"):
                documents, keys = segmentation(units, runtime.ledger)
                build.write(split, documents, ["segmentation"], {"paragraphs": keys})
            if self.unit == "section":
                units = whole_sections(units)
                units = units.filter(repeated_sections.new(units)).combine_chunks()
            _write(build, split, units, sampler.sample(units, runtime.ledger), lengths)
        self._explain(build, router.dropped_near)
        return self._about(kinds, lengths, router.dropped_near)

    def _explain(self, build: Build, dropped_near: bool) -> None:
        levels = "each heading" if self.depth >= 6 else f"headings down to level {self.depth}"
        bounds = f" or over {self.max_length:,}" if self.max_length else ""
        build.explain(
            f"Documents were cut into sections at {levels}. Markup, lists, tables, reference "
            "lists and link sections were left out."
        )
        build.explain(
            f"Paragraphs of under {self.min_length:,}{bounds} characters were dropped. A paragraph "
            "that recurs was kept only where it first occurs, so none is in two splits."
        )
        build.explain("Each document went whole into one split.")
        if dropped_near:
            build.explain("A paragraph that nearly repeats one in a larger split was dropped.")
        partner = (
            f"one of its {self.unit}s and one under the same heading in another document"
            if self.unit == "paragraph"
            else "itself and a section with the same heading in another document"
        )
        build.explain(
            f"Each section gave up to {self.pairs} distinct positive pairs, in random order: "
            f"{partner if self._by_heading else 'two of its paragraphs'}."
        )
        source = "another document" if self._across else "another section of the same document"
        build.explain(
            f"Each positive gave one negative: one of its texts was swapped for a {self.unit} of "
            f"about the same length from {source}. A positive without a negative was dropped."
        )

    def _about(
        self, kinds: set[tuple[Origin, Markup]], lengths: LengthSample, dropped_near: bool
    ) -> About:
        credited = credit({origin for origin, _ in kinds})
        markups = {markup for _, markup in kinds}
        limits = [
            "Structure only stands in for meaning: texts from different sections may be close, "
            "and texts from one section unrelated.",
        ]
        if not dropped_near:
            limits.append("Paragraphs that are alike but not the same may be in different splits.")
        if "bare" in markups:
            limits.append("Headings without markup were found by rules, which miss a few.")
        if "wiki727k" in markups:
            limits.append("Wiki-727K files keep no paragraph breaks, so their texts are sentences.")
        if not credited.credit and markups & {"equals", "wiki727k", "wikitext"}:
            limits.append(
                "The source does not say who wrote its texts. If they are from Wikipedia, they are "
                "under CC BY-SA and must be credited: build with --wikipedia."
            )
        return About(
            title="Same-section pairs" if not self._by_heading else "Same-heading pairs",
            summary=f"Pairs of {self.unit}s, labelled by whether they {self._relation}.",
            use="Training and testing models that judge whether two passages are on one topic, "
            "such as cross-encoders for text segmentation and embedding models.",
            provenance="The texts are the source's. The labels come from the documents' "
            "structure, not from people: nobody read a pair to judge it.",
            limits=tuple(limits),
            tasks=("text-classification", "sentence-similarity"),
            languages=credited.languages,
            license=credited.license,
            credit=credited.credit,
            citation=_CITATION,
            figures=_length_figures(lengths),
        )


def _write(
    build: Build, split: str, units: pa.Table, triplets: Triplets, lengths: LengthSample
) -> None:
    from ..generators.sections.units import section_names

    keys, length = units["key"].to_numpy(), units["length"].to_numpy()

    def write(configs: list[str], texts: dict[str, Ints], others: dict[str, object]) -> None:
        if any(map(build.wants, configs)):
            columns = {name: _indexed(units["text"], rows) for name, rows in texts.items()}
            known = {name: keys[rows] for name, rows in texts.items()}
            build.write(split, pa.table(columns | others), configs, known)

    first, second, labels = triplets.pairs()
    lengths.add(length[first], length[second], labels == 1)
    others: dict[str, object] = {"label": labels}
    if build.wants("raw"):
        ids, names = units["document_id"], section_names(units)
        others |= {"document_id": ids.take(first), "section1": names.take(first)}
        others |= {"document_id2": ids.take(second), "section2": names.take(second)}
    write(["pair", "raw"], {"sentence1": first, "sentence2": second}, others)
    anchor, positive, negative, _ = triplets
    write(["triplet"], {"anchor": anchor, "positive": positive, "negative": negative}, {})


def _indexed(texts: pa.ChunkedArray, rows: Ints) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(rows.astype(np.int32), texts.chunk(0))


def _length_figures(lengths: LengthSample) -> tuple[Figures, ...]:
    if (bias := lengths.bias()) is None:
        return ()
    row = (round(bias.auc, 3), round(0.5 + bias.noise, 3), bias.predictor, bias.rows)
    note = "Area under the ROC curve of the best predictor that sees only the two texts' lengths."
    header = ("AUC", "chance reaches", "best predictor", "pairs measured")
    return (Figures("How well length alone predicts the label", note, header, (row,)),)
