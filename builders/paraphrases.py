"""Scored paraphrases of encyclopedia prose, after the public dataset wiki-sim."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ..core.dataset.config import Config
from ..core.dataset.manifest import About
from ..core.errors import DryRun
from ..core.settings import Source, setting
from ..core.sources.documents.document import Reading
from ..core.splits import split_by_size
from ..generators.synthetic import layouts
from ..generators.synthetic.rewriting import Rewriting
from .builder import Build, Builder

if TYPE_CHECKING:
    from ..generators.synthetic.pool import ReferencePool
    from ..generators.synthetic.summary import Summary


@dataclass(frozen=True)
class Paraphrases(Rewriting, Reading, Builder):
    source: Source = setting(
        help="articles: text or Markdown files, a dump, or rows with a text column",
        place="source",
        positional=True,
    )
    shortlister: str = setting(
        "cross-encoder/stsb-roberta-base",
        help="smaller cross-encoder that shortlists negatives for the scorer",
        place="model",
    )
    encoder: str = setting(
        "sentence-transformers/all-MiniLM-L6-v2",
        help="small encoder that helps to shortlist them",
        place="model",
    )
    shortlist: bool = setting(True, help="score only the likeliest negatives in full")
    min_score: float = setting(0.6, help="drop a row if a variant scores below this")
    margin: float = setting(
        0.05, help="drop a row unless its negative scores this far below every variant", minimum=0
    )

    @property
    def shares(self) -> Mapping[str, float]:
        return self.splits or {"train": 0.9, "test": 0.1}

    def offers(self) -> tuple[Config, ...]:
        return layouts.configs(self.written_kinds(), self.seed)

    def run(self, build: Build) -> About:
        from ..generators.synthetic.pool import ReferencePool
        from ..generators.synthetic.program import load_program
        from ..generators.synthetic.references import ChooseReferences
        from ..generators.synthetic.rows import RowFilter, open_rejects
        from ..generators.synthetic.spans import Shortlister, choose_negatives
        from ..generators.synthetic.summary import Summary

        runtime, kinds, splits = build.runtime, self.written_kinds(), list(self.shares)
        program = load_program(kinds, self.program, self.kinds)
        choose = ChooseReferences(self.references, self.max_words, self.seed)
        pool = ReferencePool(self.source, choose, runtime, self, self.limit)
        articles, sizes = np.unique(pool.articles, return_counts=True)
        assigned = split_by_size(articles, sizes, self.shares, self.seed).tolist()
        split_of = dict(zip(articles.tolist(), assigned, strict=True))

        judge, summary = self.judge(runtime), Summary(kinds)
        schema = Config("", "", layouts.raw_columns(kinds)).schema
        with self.language_model(runtime) as model:
            rewriter = self.rewriter(program, model, judge, self.seed)
            if self.dry_run:
                raise DryRun(f"{len(pool):,} references. {rewriter.estimate(pool)}")
            shortlister = (
                Shortlister(self.shortlister, self.encoder, runtime) if self.shortlist else None
            )
            rewriter.write_ahead(pool, len(pool))
            origin = {"model_id": model.name, "cross_encoder": judge.scorer.checkpoint.name}
            with open_rejects(build.private) as rejects:
                sieve = RowFilter(
                    kinds, self.min_score, self.margin, splits, runtime.ledger, rejects
                )
                for references in pool.chunks():
                    rewrites = rewriter.rewrite(references)
                    complete = sieve.complete(rewrites)
                    chosen = [rewrite.reference for rewrite in complete]
                    negatives = choose_negatives(chosen, judge.scorer, shortlister)
                    summary.count_work(rewrites, negatives)
                    for number, split in enumerate(splits):
                        pairs = zip(complete, negatives, strict=True)
                        rows = sieve.rows(
                            split, [p for p in pairs if split_of[p[0].reference.article] == number]
                        )
                        summary.add(rows)
                        build.write(split, pa.Table.from_pylist([r | origin for r in rows], schema))
        self._explain(build, **origin)
        return self._about(pool, summary, **origin)

    def _explain(self, build: Build, model_id: str, cross_encoder: str) -> None:
        names = ", ".join(kind.name for kind in self.written_kinds() if not kind.contradicts)
        build.explain(
            f"Up to {self.references} references were drawn from each article, each one to three "
            f"contiguous sentences of prose with at most {self.max_words} words. Articles were "
            "assigned whole to splits."
        )
        build.explain(f"A DSPy program had {model_id} write these variants of each: {names}.")
        build.explain(
            "A variant had to be complete, in the reference's language and free of chat; to have a "
            "word overlap of at most 0.9 with the reference and with its siblings; to keep the "
            "numbers and the polarity; and to add no name that the passage lacks."
            + (" An NLI model had to find it entailed by the reference." if self.entailment else "")
        )
        build.explain(
            f"{cross_encoder} scored each variant against its reference. One that failed a "
            f"check or scored below {self.retry_below} was written again, in up to "
            f"{self.attempts} attempts."
        )
        if self.generate_negatives:
            build.explain(
                "The model also changed one fact of each reference. That is generated_negative if "
                "the wording stayed close and an NLI model found a contradiction; else it is null."
            )
        build.explain(
            "The negative is the best-scoring other run of sentences in the reference's passage"
            + (", among those that two small models shortlisted." if self.shortlist else ".")
        )
        build.explain(
            f"A row was dropped if a variant scored below {self.min_score}, if its negative scored "
            f"above any variant's score less {self.margin}, or if one of its texts was in "
            "another split."
        )
        build.explain(
            "pair-score and triplet take one variant a row at random, with weight "
            f"exp(-((score - target) / {layouts.SPREAD})^2 / 2). The target is {layouts.TARGET}, "
            f"or {layouts.HARD_TARGET} for the -hard configs."
        )

    def _about(
        self, pool: ReferencePool, summary: Summary, model_id: str, cross_encoder: str
    ) -> About:
        from ..core.sources.documents.credit import credit

        source = credit(pool.origins)
        return About(
            title="Scored paraphrases",
            summary="Sentences from articles, each with rewrites of graded similarity and a hard "
            "negative from the same passage.",
            use="Training and distilling sentence-similarity models: the pair configs suit CoSENT "
            "or cosine losses, and the triplet configs suit contrastive ones.",
            provenance=f"References and passage negatives are the source's own text. The other "
            f"texts were written by the language model {model_id}, and every score is the model "
            f"{cross_encoder}'s. No person checked them.",
            limits=(
                "A variant can change a detail of the meaning and still pass every check. With a "
                "small language model, many do.",
                "Variants are about as long as their reference and passage negatives often are "
                "not, so length alone partly tells them apart.",
                "The scores carry the cross-encoder's biases, and are no gold standard.",
                "References that were hard to rewrite were dropped, which favours simple prose.",
                "The checks on spelled-out numbers and negation know only English.",
            ),
            tasks=("sentence-similarity", "feature-extraction"),
            languages=source.languages,
            license=source.license,
            credit=source.credit,
            figures=summary.figures(),
            plots=(summary.plot(),),
        )
