"""Labelled (query, document) pairs from a BEIR collection."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
import pyarrow as pa

from ..core.arrays import Ints, release_texts, spans, strings
from ..core.dataset.config import Column, Config, text_column
from ..core.dataset.manifest import About, Figures
from ..core.errors import PairsmithError
from ..core.settings import Source, setting
from ..generators.negatives.settings import Mining, RetrieverName
from .builder import Build, Builder

if TYPE_CHECKING:
    from ..core.sources.beir import Collection
    from ..generators.relevance import Positives

_VARIANTS = {
    "title_abstract": "each document as its title, a full stop and its abstract",
    "title": "the same pairs, with each document as its title alone",
    "abstract": "the same pairs, with each document as its abstract alone",
}
_COLUMNS = (
    Column("split", pa.string(), "the row's split"),
    Column("field_variant", pa.string(), "the row's config"),
    Column("query_id", pa.string(), "the query's id in the source"),
    Column("doc_id", pa.string(), "the document's id in the source"),
    text_column("claim", "the query"),
    Column("title", pa.string(), "the document's title"),
    Column("abstract", pa.string(), "the document's body"),
    text_column("document_text", "what a model reads of the document in this config"),
    Column("label", pa.string(), "relevant or not_relevant", "label"),
    Column("label_id", pa.int64(), "1 for relevant, else 0"),
    Column("negative_type", pa.string(), "hard or random; none for a positive"),
)
_SPLITTING = {
    True: "Split anew. Queries that share a positive went to the same split, and train has no "
    "other split's positive as a negative.",
    False: "Split anew, by query. Shared positives connect too many queries to keep them in one "
    "split, so splits share positives.",
}
_ROWS_A_WRITE = 4096


@dataclass(frozen=True)
class Relevance(Mining, Builder):
    source: Source = setting(
        help="a BEIR folder, zip or Hub dataset", place="source", positional=True
    )
    hard_negatives: int = setting(1, help="negatives from the top of the ranking", minimum=0)
    random_negatives: int = setting(1, help="negatives drawn from the whole corpus", minimum=0)
    per: Literal["query", "positive"] = setting("query", help="what the two counts are for")
    retrievers: tuple[RetrieverName, ...] = setting(
        ("tfidf",), help="where hard negatives come from: tfidf, bm25, dense, or several to fuse"
    )
    sampling: Literal["clean", "top", "random"] = setting(
        "top", help="take the highest candidates, those least likely to be relevant, or any"
    )

    def offers(self) -> tuple[Config, ...]:
        return tuple(
            Config(name, meaning, _COLUMNS, partial(_with_document, name))
            for name, meaning in _VARIANTS.items()
        )

    def run(self, build: Build) -> About:
        from ..core.sources.beir import read_beir
        from ..core.sources.tables import source_name
        from ..generators import relevance
        from ..generators.negatives.mining import open_models

        runtime, name = build.runtime, source_name(self.source)
        open_models(self, runtime)
        source = read_beir(self.source, runtime, self.limit)
        configs = list(filter(build.wants, self._configs_for(source, name)))
        build.explain(
            f"Read {len(source.corpus):,} documents and {len(source.queries):,} queries from "
            f"{name}. Every judgement above 0 is a positive."
        )
        positives = relevance.find_positives(source, configs, runtime)
        if self.splits:
            positives = relevance.split_again(positives, self.splits, self.seed, runtime)
        build.explain(_SPLITTING[positives.apart] if self.splits else "Kept the source's splits.")
        splits = [split for split, rows in positives.splits.items() if len(rows)]
        if not splits:
            raise PairsmithError(f"{name} has no judgement above 0 whose texts are not blank.")

        labeller = relevance.Labeller(positives, self, runtime, self.seed)
        self._explain_negatives(build)
        may_leak = "train" in splits and not positives.apart
        for split in splits:
            counts = self.hard_negatives, self.random_negatives
            pairs = labeller.label(split, *counts, per_positive=self.per == "positive")
            _write(build, source, positives, split, pairs, configs)
            if split == "test" and may_leak and "test_unseen" not in splits:
                unseen = np.isin(pairs[:, 0], relevance.unseen_queries(positives, split, "train"))
                _write(build, source, positives, "test_unseen", pairs[unseen], configs)
                build.explain(
                    "Copied to test_unseen the test queries whose text and positives never occur "
                    "as a train query or positive." + ("" if unseen.any() else " There are none.")
                )
        others = sorted(set(splits) - {"train"}) if "train" in splits else []
        return self._about(name, {s: relevance.leak(positives, s, "train") for s in others})

    def _configs_for(self, source: Collection, name: str) -> list[str]:
        """A field that no document has gets no config."""
        absent = {
            "title": source.corpus.titles is None,
            "abstract": not any(map(str.strip, strings(source.corpus.texts))),
        }
        for config in filter(absent.get, self.configs or ()):
            raise PairsmithError(f"{name} has no {config}s. Leave {config} out of --configs.")
        return [config for config in _VARIANTS if not absent.get(config)]

    def _explain_negatives(self, build: Build) -> None:
        if self.hard_negatives:
            for step in self.explanation(self.hard_negatives, self.per):
                build.explain(step)
        if self.random_negatives:
            build.explain(
                f"Each {self.per} also took {self.random_negatives} of the corpus's documents "
                f"uniformly at random, with seed {self.seed}."
            )
        build.explain(
            "No negative is a positive of its query in any split, a near-copy of one, or in one's "
            "group: the documents that share its title or abstract."
        )

    def _about(self, name: str, leaks: dict[str, list[int]]) -> About:
        leak = Figures(
            "Positives shared with train",
            "A model can score well on a positive that it has seen in training.",
            ("Split", "Queries", "Also train queries", "Positives", "Also train positives"),
            tuple((split, *counts) for split, counts in leaks.items()),
        )
        return About(
            title=f"Relevance pairs from {name}",
            summary=(
                "Pairs of a query and a document, labelled relevant or not. Every config holds "
                "the same pairs, so that a document's fields can be compared fairly."
            ),
            use="Training and testing relevance classifiers and cross-encoder rerankers.",
            provenance=(
                "The texts and the positive labels are the source's own. The negative labels "
                "come from a rule: nobody has checked them."
            ),
            limits=(
                "A negative is only a document that the source does not list as relevant. Some, "
                "above all the hard ones, will be relevant.",
                "Grades of relevance are not kept: every grade above 0 is relevant.",
                "The share of positives is set by the recipe, and is far higher than in a search.",
                "Where a document lacks its title or abstract, document_text holds the other.",
            ),
            tasks=("text-classification", "text-ranking"),
            credit="" if self.credit else f"The makers of {name} made its texts and judgements.",
            figures=(leak,) if leaks else (),
        )


def _write(
    build: Build,
    source: Collection,
    positives: Positives,
    split: str,
    pairs: Ints,
    configs: list[str],
) -> None:
    from ..generators.relevance import KINDS, POSITIVE

    corpus, texts = source.corpus, positives.collection
    with build.runtime.progress.task(f"Writing {split}", len(pairs)) as progress:
        for span in spans(len(pairs), _ROWS_A_WRITE):
            queries, documents, kinds = pairs[span].T
            relevant = (kinds == POSITIVE).astype(np.int64)
            results = {
                "split": [split] * len(kinds),
                "query_id": source.query_ids.take(queries),
                "doc_id": corpus.ids.take(documents),
                "claim": source.queries.take(queries),
                "title": corpus.titles.take(documents) if corpus.titles else [""] * len(kinds),
                "abstract": corpus.texts.take(documents),
                "label": pa.array(["not_relevant", "relevant"]).take(relevant),
                "label_id": relevant,
                "negative_type": pa.array(KINDS).take(kinds),
            }
            table, claims = pa.table(results), texts.anchor_keys[queries]
            for config in configs:
                shown = positives.shown.get(config, texts.document_keys)[documents]
                build.write(split, table, [config], {"claim": claims, "document_text": shown})
            release_texts()
            progress.advance(len(kinds))


def _with_document(variant: str, results: pa.Table) -> pa.Table:
    texts = []
    for both in zip(strings(results["title"]), strings(results["abstract"]), strict=True):
        present = [field for field in both if field.strip()]
        chosen = {"title": present[:1], "abstract": present[-1:]}.get(variant, present)
        texts.append(". ".join(chosen))
    results = results.append_column("field_variant", pa.repeat(variant, len(results)))
    return results.append_column("document_text", pa.array(texts, pa.string()))
