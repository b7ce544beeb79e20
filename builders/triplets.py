"""Hard negatives for pairs, for a BEIR collection, or for documents with generated queries."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..core.arrays import Ints
from ..core.dataset.config import Config
from ..core.dataset.manifest import About, Cell, Figures
from ..core.errors import PairsmithError
from ..core.settings import Source, flag, setting
from ..core.sources.documents.credit import Credit, credit
from ..core.sources.documents.document import Reading
from ..core.terminal import tell
from ..generators.negatives.settings import Mining
from ..generators.synthetic.settings import Generation
from .builder import Build, Builder
from .triplet_layouts import FULL_ROWS, layouts

if TYPE_CHECKING:
    from ..generators.negatives.inputs import Inputs
    from ..generators.negatives.mining import Miner, Negatives
    from ..generators.negatives.splitting import Splits

_COLUMN_SETTINGS = "anchor", "positive", "label", "group"


@dataclass(frozen=True)
class Triplets(Generation, Reading, Mining, Builder):
    """Mine hard negatives for (anchor, positive) pairs."""

    source: Source = setting(
        help="a table of pairs, a BEIR collection, or documents with --generate-queries",
        place="source",
        positional=True,
    )
    negatives: int = setting(5, help="negatives for each pair", minimum=1, maximum=1000)
    anchor: str | None = setting(None, help="column of the anchors (default: by its name)")
    positive: str | None = setting(None, help="column of the positives, each a text or a list")
    label: str | None = setting(None, help="column in which 0 marks a row as no positive")
    group: str | None = setting(None, help="column; a positive's group gives it no negatives")
    corpus: Source | None = setting(
        None, help="more documents to take negatives from", place="source"
    )
    corpus_column: str | None = setting(None, help="column of the corpus that holds the texts")
    source_splits: tuple[str, ...] | None = setting(
        None, help="use only these of the source's own splits, such as train"
    )
    generate_queries: int | None = setting(
        None, help="read documents, and write this many queries a passage", minimum=1, maximum=100
    )
    round_trip: int = setting(
        1, help="a written query must retrieve its passage within this rank", minimum=1
    )

    def check(self) -> None:
        super().check()
        if self.range_max is not None and self.range_max - self.range_min < self.negatives:
            raise PairsmithError(
                f"Ranks {self.range_min + 1} to {self.range_max} cannot give {self.negatives} "
                "negatives. Raise --range-max, or lower --negatives."
            )
        if self.corpus_column and self.corpus is None:
            raise PairsmithError("--corpus-column names a column of --corpus, which is not given.")
        if self.generate_queries:
            self._refuse_columns("--generate-queries reads documents")
        elif self.dry_run:
            raise PairsmithError(
                "--dry-run estimates the calls of --generate-queries, which is not given. "
                "To try a build, use --limit and another --out."
            )

    def offers(self) -> tuple[Config, ...]:
        return layouts(self, self.negatives)

    def run(self, build: Build) -> About:
        from ..generators.negatives.inputs import count_documents, sound_pairs
        from ..generators.negatives.mining import Miner, open_models
        from ..generators.negatives.splitting import Allotment

        runtime = build.runtime
        open_models(self, runtime)
        inputs, credited = self._read(build)
        with runtime.progress.task("Checking pairs"):
            given = sound_pairs(inputs, self.source_splits, bool(self.splits), runtime.ledger)
            count_documents(inputs.collection, runtime.ledger)
        if not any(map(len, given.values())):
            return self._about(credited, [], {})
        miner = Miner(inputs.collection, self, runtime, self.seed)
        if self.generate_queries:
            given = {"": self._retrieving(build, miner, given[""])}
        splits = self._split(build, inputs, given)
        allotment = Allotment(inputs.collection, splits.pairs, self.negatives, self.seed)
        ranks: dict[str, Counter[int]] = {}
        unmatched = 0
        for name in allotment.order:
            ranks[name] = Counter()
            for found in miner.mine(splits.pairs[name], self.negatives, allotment.available(name)):
                allotment.take(found.documents[found.documents >= 0])
                ranks[name].update(found.ranks.ravel().tolist())
                unmatched += int(np.sum(found.scores[found.documents >= 0] == 0))
                self._write(build, name, found, inputs, miner)
        for step in self.explanation(self.negatives):
            build.explain(step)
        warnings = [*splits.warnings, *allotment.warnings]
        if unmatched and "dense" not in self.retrievers:
            warnings.append(
                f"{unmatched:,} negatives share no word with their anchor, so they are not hard: "
                "too few documents do. A dense retriever needs no shared words."
            )
        for warning in warnings:
            tell(warning)
        return self._about(credited, warnings, ranks)

    def _read(self, build: Build) -> tuple[Inputs, Credit]:
        from ..core.sources.beir import is_beir, read_beir
        from ..core.sources.corpus import read_corpus
        from ..core.sources.pairs import read_pairs
        from ..generators.negatives.inputs import from_beir, from_pairs, with_corpus

        runtime, credited = build.runtime, credit(())
        corpus = None
        if self.corpus is not None:
            corpus = read_corpus(self.corpus, runtime, self.corpus_column, self.group)
        if self.generate_queries:
            inputs, credited = self._generate(build, self.generate_queries)
        elif is_beir(self.source):
            self._refuse_columns("The source is a BEIR collection")
            inputs = from_beir(read_beir(self.source, runtime, self.limit), runtime)
            build.explain("Each query was paired with the documents that are judged above 0.")
        else:
            columns = self.anchor, self.positive, self.label, self.group
            inputs = from_pairs(read_pairs(self.source, runtime, *columns, self.limit), runtime)
            build.explain("Pairs were read from the source. A row labelled 0 is no pair.")
        build.explain(
            "Blank, repeated and mirrored pairs were dropped. Texts that differ only in case, "
            "spacing or closing punctuation count as one."
        )
        return inputs if corpus is None else with_corpus(inputs, corpus, runtime), credited

    def _generate(self, build: Build, count: int) -> tuple[Inputs, Credit]:
        from ..core.sources.documents.reader import read_documents
        from ..generators.negatives.inputs import cut_passages, from_passages
        from ..generators.synthetic.queries import write_queries

        runtime = build.runtime
        with runtime.progress.task("Reading documents"):
            passages = cut_passages(read_documents(self.source, runtime, self, self.limit), runtime)
        queries = write_queries(passages.texts, count, self, runtime, self.seed)
        build.explain(f"{queries.model} wrote up to {count} queries for each paragraph.")
        return from_passages(passages, queries.texts, queries.passages), credit(passages.origins)

    def _retrieving(self, build: Build, miner: Miner, pairs: Ints) -> Ints:
        build.explain(
            f"A query was kept if it retrieves its passage within rank {self.round_trip}."
        )
        faults = {"does not retrieve its passage": ~miner.retrieves(pairs, self.round_trip)}
        return pairs[build.runtime.ledger.stage("Round trip", "pairs").sift(len(pairs), faults)]

    def _split(self, build: Build, inputs: Inputs, given: dict[str, Ints]) -> Splits:
        from ..generators.negatives.splitting import Splits, make_splits, merge_small

        if "" not in given:
            build.explain(
                "The source's splits were kept, with any texts that they share. Every other "
                "document is a negative in one split at most."
            )
            return Splits(given)
        collection, runtime = inputs.collection, build.runtime
        splits = make_splits(collection, given[""], self.shares, self.seed, runtime, inputs.origins)
        if len(splits.pairs) > 1:
            build.explain(
                "Pairs that share a text went to the same split, and each document is a negative "
                "in one split at most, so no text is in two splits."
            )
        return splits if self.splits else merge_small(splits, collection, self.negatives)

    def _write(
        self, build: Build, split: str, found: Negatives, inputs: Inputs, miner: Miner
    ) -> None:
        from ..generators.negatives.results import result_tables

        ledger, filled = build.runtime.ledger, np.count_nonzero(found.documents >= 0, axis=1)
        ledger.stage("Write", "pairs").sift(len(filled), {"no negative was found": filled == 0})
        if full := [name for name in FULL_ROWS if build.wants(name)]:
            short = {f"fewer than {self.negatives} negatives": filled[filled > 0] < self.negatives}
            ledger.stage(f"Write {' and '.join(full)}", "pairs").sift(
                len(filled[filled > 0]), short
            )
        by_triplet = ["triplet", "raw"]
        others = [config.name for config in self.offers() if config.name not in by_triplet]
        with build.runtime.progress.task(f"Writing {split}", int(filled.sum())) as progress:
            for results, keys in result_tables(found, inputs, miner, self):
                build.write(split, results, by_triplet, keys)
                build.write(split, results, others)
                progress.advance(len(results))

    def _refuse_columns(self, cause: str) -> None:
        for name in _COLUMN_SETTINGS:
            if getattr(self, name):
                raise PairsmithError(f"{cause}, so {flag(name)} names no column. Leave it out.")

    def _about(
        self, credited: Credit, warnings: list[str], ranks: dict[str, Counter[int]]
    ) -> About:
        anchors = (
            "The passages are the source's. A language model wrote the anchors."
            if self.generate_queries
            else "The texts, and which of them are pairs, are the source's."
        )
        return About(
            title="Hard-negative triplets",
            summary=f"Anchors and positives, with {self.negatives} mined negatives a pair.",
            use="Training embedding models and rerankers with contrastive or listwise losses.",
            provenance=f"{anchors} The negatives were chosen by retrieval; nobody judged them.",
            limits=(
                *warnings,
                "Some negatives are relevant texts that the source does not label.",
                "The negatives are hard for the retriever that found them, and may be easy for "
                "another model.",
            ),
            tasks=("text-retrieval", "sentence-similarity"),
            languages=credited.languages,
            license=credited.license,
            credit=credited.credit,
            figures=(_hardness(ranks),),
        )


def _hardness(ranks: dict[str, Counter[int]]) -> Figures:
    """`ranks` counts each split's slots by their negative's rank, and the unfilled under 0."""
    rows: list[tuple[Cell, ...]] = []
    for split, counts in ranks.items():
        if found := {rank: count for rank, count in counts.items() if rank}:
            marks = np.quantile(
                list(found), [0.5, 0.9], method="inverted_cdf", weights=list(found.values())
            )
            filled = int(1000 * sum(found.values()) / counts.total()) / 10
            rows.append((split, f"{filled}%", *map(int, marks)))
    note = "A rank is a negative's place among all documents but the anchor's positives."
    header = "split", "slots filled", "median rank", "90th percentile"
    return Figures("How hard the negatives are", note, header, tuple(rows))
