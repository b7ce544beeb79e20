"""F1 of the threshold that sets itself, beside two fixed rules and the best margin in hindsight.

True pairs are hidden among unpaired sentences, and mined by the builder's own stages, filters
included. A pair that a filter drops counts as missed. Recall is over the sources that have a
translation, so a sentence with several needs only one of them.
"""

import argparse
import gzip
import json
from dataclasses import dataclass, replace

import numpy as np

from pairsmith.core.language import language
from pairsmith.core.ledger import Ledger, Stage
from pairsmith.core.machine import Machine
from pairsmith.core.models.encoder import Encoder
from pairsmith.core.runtime import start
from pairsmith.core.sources.documents.sentences import split_sentences
from pairsmith.core.sources.sentences import Sentences
from pairsmith.generators.bitext.corpus import Screen, gather
from pairsmith.generators.bitext.filters import Filters
from pairsmith.generators.bitext.mining import Miner
from pairsmith.generators.bitext.settings import Selection

from .timing import data_folder

FLORES = {
    "as": "asm_Beng", "bn": "ben_Beng", "gu": "guj_Gujr", "hi": "hin_Deva", "kn": "kan_Knda",
    "ml": "mal_Mlym", "mr": "mar_Deva", "or": "ory_Orya", "pa": "pan_Guru", "ta": "tam_Taml",
    "te": "tel_Telu",
}  # fmt: skip
NEWS = ("bn", "gu", "mr", "te")
TATOEBA = {"hin": 97.6, "ben": 91.1, "mar": 94.4, "tam": 91.2, "tel": 98.3, "mal": 98.8}
FILTERS = Filters(check_numbers=True, excluded=np.empty(0, np.uint64))


@dataclass(frozen=True)
class Task:
    codes: tuple[str, str]
    sources: list[str]
    targets: list[str]
    gold: set[tuple[str, str]]


def lines(*names):
    texts = ((data_folder() / name).read_text("utf-8-sig") for name in names)
    return [line.strip() for text in texts for line in text.split("\n") if line.strip()]


def flores(name):
    return lines(f"flores200/dev/{name}.dev", f"flores200/devtest/{name}.devtest")


def hidden(code, english, other, true, unpaired, seed):
    """From aligned lines: `true` pairs, and on each side `unpaired` lines that the other lacks."""
    order = np.random.default_rng(seed).permutation(len(english))
    pairs, ours, theirs, _ = np.split(order, np.cumsum([true, unpaired, unpaired]))
    return Task(
        ("en", code),
        [english[at] for at in sorted([*pairs, *ours])],
        [other[at] for at in sorted([*pairs, *theirs])],
        {(english[at], other[at]) for at in pairs},
    )


def tatoeba_en_mr(size):
    """The first lines, which are the shortest and the most alike."""
    pairs = [tuple(line.split("\t")[:2]) for line in lines("tatoeba_en_mr/mar.txt")[:size]]
    return Task(("en", "mr"), [en for en, _ in pairs], [mr for _, mr in pairs], set(pairs))


def bucc(size):
    """`size` sentences a side, with the whole set's share of gold pairs."""
    gold = [line.split("\t") for line in lines("bucc_chv_ru/chv-ru.train.gold")]
    kept, sides = gold[: len(gold) * size // 8000], []
    for side, code in enumerate(["chv", "ru"]):
        rows = (line.split("\t") for line in lines(f"bucc_chv_ru/chv-ru.train.{code}"))
        texts = {row[0]: row[1].strip() for row in rows}
        paired = {pair[side] for pair in gold}
        rest = [text for name, text in texts.items() if name not in paired]
        sides.append([texts[pair[side]] for pair in kept] + rest[: size - len(kept)])
    return Task(("chv", "ru"), *sides, set(list(zip(*sides, strict=False))[: len(kept)]))


def among_wikipedia(code, size):
    """200 FLORES pairs and 900 unpaired a side, with `size` Wikipedia sentences on the English."""
    sentences = {}
    for path in sorted((data_folder() / "wiki_vital").glob("*.gz")):
        for article in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
            for paragraph in article["text"].split("\n"):
                if not paragraph.startswith("="):
                    sentences.update(dict.fromkeys(split_sentences(paragraph)))
    pool = [sentence for sentence in sentences if 40 <= len(sentence) <= 300]
    drawn = [pool[at] for at in np.random.default_rng(0).permutation(len(pool))[:size]]
    task = hidden(code, flores("eng_Latn"), flores(FLORES[code]), 200, 900, 0)
    return replace(task, sources=task.sources + drawn)


def read(task, encoder, runtime):
    """Both sides' corpora, and their vectors."""
    languages, corpora = {code: language(code) for code in task.codes}, []
    for code, texts in zip(task.codes, (task.sources, task.targets), strict=True):
        sources = [(code, [Sentences(texts, [""] * len(texts), code)])]
        screen = Screen(languages[code], shortest=3, longest=1000, check_language=True)
        corpora.append(gather(code, sources, screen, languages, replace(runtime, ledger=Ledger())))
    return corpora, tuple(encoder.encode(corpus.texts) for corpus in corpora)


def mine(task, corpora, vectors, runtime, **settings):
    """Whether each kept pair is true, the best margin first, and the pairs' confidences."""
    selection = Selection(**settings)
    miner = Miner(*corpora, vectors, selection, runtime)
    pairs, _ = miner.select(FILTERS, Stage("", ""), selection.keep_all)
    pairs = pairs.sort_by([("margin", "descending")])
    sources = corpora[0].texts.take(pairs["source_row"]).to_pylist()
    targets = corpora[1].texts.take(pairs["target_row"]).to_pylist()
    right = [pair in task.gold for pair in zip(sources, targets, strict=True)]
    return np.array(right, bool), pairs


def measure(task, encoder, runtime):
    """The default's F1, pairs kept, true and estimated hits; F1 of the two rules and hindsight."""
    given = task, *read(task, encoder, runtime), runtime
    wanted = len({source for source, _ in task.gold})
    right, pairs = mine(*given)
    ranked, everything = mine(*given, margin="ratio", threshold=0)

    def f1(kept):
        return 200 * kept.sum() / max(len(kept) + wanted, 1)

    return (
        f1(right),
        len(right),
        right.sum(),
        pairs["confidence"].to_numpy().sum(),
        f1(mine(*given, threshold=0.8)[0]),
        f1(ranked[everything["margin"].to_numpy() >= 1.06]),
        (200 * np.cumsum(ranked) / (np.arange(1, len(ranked) + 1) + wanted)).max(),
    )


def report(name, runs):
    """A table row from results shaped (languages, seeds, measures)."""
    runs = np.array(runs)
    f1, kept, right, expected = (runs[..., column] for column in range(4))
    precision = [100 * hits.sum() / max(kept.sum(), 1) for hits in (expected, right)]
    figures = [f1.mean(), f1.mean(axis=1).min(), f1.min(), *runs[..., 4:].mean(axis=(0, 1))]
    cells = " | ".join(f"{figure:.1f}" for figure in [*figures, *precision])
    print(f"| {name} | {cells} | {kept.max():.0f} |", flush=True)


def tatoeba_accuracy(encoder):
    for code, published in TATOEBA.items():
        ours, english = (
            encoder.encode(lines(f"tatoeba/tatoeba.{code}-eng.{side}")) for side in (code, "eng")
        )
        scores, rows = ours @ english.T, np.arange(len(ours))
        into, out = (100 * np.mean(scores.argmax(axis) == rows) for axis in (1, 0))
        print(f"Tatoeba {code}: {into:.1f} into English, {out:.1f} out of it, mean "
              f"{(into + out) / 2:.1f}; published {published}")  # fmt: skip


def main():
    sets = ["flores", "news", "tatoeba_en_mr", "bucc", "wikipedia", "encoder"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=sets, default=sets)
    parser.add_argument("--languages", nargs="+", choices=FLORES, default=list(FLORES))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--tatoeba-size", type=int, default=41_028, help="lines")
    parser.add_argument("--bucc-size", type=int, default=8000, help="sentences a side")
    parser.add_argument("--wikipedia-size", type=int, default=100_000, help="sentences")
    given = parser.parse_args()
    with start(Machine(quiet=True)) as runtime:
        encoder = Encoder("sentence-transformers/LaBSE", runtime)

        def run(name, tasks):
            report(name, [[measure(task, encoder, runtime) for task in seeds] for seeds in tasks])

        def hide(name, english, others, true, unpaired):
            seeds = given.seeds if unpaired else [0]
            tasks = (
                [hidden(code, english, other, true, unpaired, seed) for seed in seeds]
                for code, other in others.items()
            )
            run(f"{name}, {true:,} + {unpaired:,}", tasks)

        print(
            "| Data | F1 | worst language | worst run | cosine ≥ 0.8 | margin ≥ 1.06 | hindsight "
            "| estimated precision | true precision | most pairs kept |\n" + "|---" * 10 + "|"
        )
        if "flores" in given.sets:
            others = {code: flores(FLORES[code]) for code in given.languages}
            for sizes in (200, 900), (30, 980), (2000, 0), (0, 1000):
                hide("FLORES", flores("eng_Latn"), others, *sizes)
        if "news" in given.sets:
            others = {code: lines(f"news/{code}.txt") for code in NEWS if code in given.languages}
            for sizes in (100, 450), (0, 500):
                hide("news", lines("news/en.txt"), others, *sizes)
        if "tatoeba_en_mr" in given.sets:
            run(f"tatoeba_en_mr, {given.tatoeba_size:,}", [[tatoeba_en_mr(given.tatoeba_size)]])
        if "bucc" in given.sets:
            run(f"bucc_chv_ru, {given.bucc_size:,}", [[bucc(given.bucc_size)]])
        if "wikipedia" in given.sets:
            tasks = ([among_wikipedia(code, given.wikipedia_size)] for code in given.languages)
            run(f"FLORES among {given.wikipedia_size:,} of Wikipedia", tasks)
        if "encoder" in given.sets:
            tatoeba_accuracy(encoder)


if __name__ == "__main__":
    main()
