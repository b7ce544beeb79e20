"""Yield of `build paraphrases` with its defaults, and how often its shortlist finds the negative.

It uses the work cache, so that a long run can be resumed or extended.
"""

import argparse
import tempfile

import pairsmith
from pairsmith.commands.build import report
from pairsmith.core.models.scorer import Scorer
from pairsmith.core.runtime import start
from pairsmith.core.sources.documents.reader import map_documents
from pairsmith.generators.synthetic.references import ChooseReferences
from pairsmith.generators.synthetic.spans import Shortlister, choose_negatives

from .timing import data_folder


def measure_yield(recipe, out):
    manifest = pairsmith.build(recipe, out)
    report(manifest, out)
    stages = {stage.name: stage for stage in manifest.stages}
    references, rows = stages["Write variants"].seen, stages["Filter rows"].kept
    print(f"\n{rows} rows from {references} references: {rows / references:.0%}")


def measure_shortlist(recipe, skip, count):
    with start() as runtime:
        choose = ChooseReferences(recipe.references, recipe.max_words, recipe.seed)
        batches = map_documents(choose, recipe.source, runtime, limit=skip + count)
        references = [each for found, _ in batches for each in found][skip:][:count]
        scorer = Scorer(recipe.scorer, runtime)
        quick = choose_negatives(
            references, scorer, Shortlister(recipe.shortlister, recipe.encoder, runtime)
        )
        exhaustive = choose_negatives(references, scorer, None)
    pairs = list(zip(quick, exhaustive, strict=True))
    same = sum(ours.text == best.text for ours, best in pairs)
    calls, every = (sum(each.scored for each in side) for side in (quick, exhaustive))
    print(f"same negative for {same} of {len(pairs)} references: {same / len(pairs):.0%}")
    print(f"{calls} of {every} scorer calls: {calls / every:.0%}")
    print(f"mean score given up: {sum(b.score - a.score for a, b in pairs) / len(pairs):.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--articles", type=int, default=92)
    parser.add_argument("--shortlist", type=int, default=400, help="references to score in full")
    parser.add_argument("--skip", type=int, default=420, help="the rule was tuned on these")
    parser.add_argument("--only", choices=["yield", "shortlist"])
    parser.add_argument("--out", help="keep the dataset here, to read its rows")
    given = parser.parse_args()
    recipe = pairsmith.Paraphrases(data_folder() / "wiki_hub", limit=given.articles, wikipedia=True)
    if given.only != "shortlist":
        with tempfile.TemporaryDirectory() as scratch:
            measure_yield(recipe, given.out or f"{scratch}/out")
    if given.only != "yield":
        measure_shortlist(recipe, given.skip, given.shortlist)


if __name__ == "__main__":
    main()
