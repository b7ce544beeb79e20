"""Search, selection and the threshold, on vectors whose right answers are known."""

from dataclasses import replace

import numpy as np
import pytest

from pairsmith.core.language import language
from pairsmith.core.ledger import Ledger, Stage
from pairsmith.core.machine import Machine
from pairsmith.core.models.encoder import unit_rows
from pairsmith.core.runtime import start
from pairsmith.core.search.compressed import CompressedIndex, IndexShape
from pairsmith.core.sources.sentences import Sentences
from pairsmith.generators.bitext import candidates
from pairsmith.generators.bitext.alignment import Alignment
from pairsmith.generators.bitext.corpus import Screen, gather
from pairsmith.generators.bitext.filters import Filters
from pairsmith.generators.bitext.mining import Miner
from pairsmith.generators.bitext.settings import Selection

COARSE = IndexShape(probes=4, code_bytes=2)
FILTERS = Filters(check_numbers=False, excluded=np.empty(0, np.uint64))


def planted(true, unpaired, noise=0.45, width=128, seed=0):
    """Two sides about shared topics. Their first `true` rows translate each other."""
    random = np.random.default_rng(seed)

    def directions(count):
        return unit_rows(random.standard_normal((count, width), np.float32))

    topics, count = directions(12), true + 2 * unpaired
    meanings = unit_rows(0.6 * topics[random.integers(12, size=count)] + directions(count))
    sides = meanings[: true + unpaired], np.vstack([meanings[:true], meanings[true + unpaired :]])
    spread = random.uniform(0.7 * noise, 1.3 * noise, (true + unpaired, 1)).astype(np.float32)
    return tuple(unit_rows(side + spread * directions(len(side))) for side in sides)


def corpus_of(code, size, runtime):
    texts, known = [f"{code} {row:05}" for row in range(size)], language(code)
    sources, fresh = [(code, [Sentences(texts, texts, code)])], replace(runtime, ledger=Ledger())
    return gather(code, sources, Screen(known, 1, 99, False), {code: known}, fresh)


def mine(vectors, runtime, **settings):
    """The kept pairs as dicts, by (source row, target row)."""
    corpora = corpus_of("en", len(vectors[0]), runtime), corpus_of("de", len(vectors[1]), runtime)
    selection, stage = Selection(**settings), Stage("Select", "pairs")
    miner = Miner(*corpora, vectors, selection, runtime)
    pairs, _ = miner.select(FILTERS, stage, selection.keep_all)
    rows = {(row["source_row"], row["target_row"]): row for row in pairs.to_pylist()}
    assert stage.kept == len(pairs) == len(rows)
    return rows


def by_the_paper(x, y, margin, retrieval, threshold, keep_all):
    """Artetxe and Schwenk's selection, written out over the full matrix of cosines."""
    cosines = x.astype(float) @ y.T
    usual = (np.sort(cosines, 1)[:, -4:].mean(1)[:, None] + np.sort(cosines, 0)[-4:].mean(0)) / 2
    scores = {"ratio": cosines / usual, "distance": cosines - usual, "absolute": cosines}[margin]

    def taken(listed):
        return listed if keep_all else [max(listed, key=scores.__getitem__)]

    forward, backward = set(), set()
    for i in range(len(x)):
        forward.update(taken([(i, j) for j in np.argsort(cosines[i])[-16:]]))
    for j in range(len(y)):
        backward.update(taken([(i, j) for i in np.argsort(cosines[:, j])[-16:]]))
    greedy = []
    for i, j in sorted(forward | backward, key=lambda pair: -scores[pair]):
        if keep_all or all(i != a and j != b for a, b in greedy):
            greedy.append((i, j))
    chosen = {"forward": forward, "backward": backward, "intersection": forward & backward}
    return {
        pair: scores[pair] for pair in chosen.get(retrieval, greedy) if scores[pair] >= threshold
    }


@pytest.mark.parametrize("keep_all", [False, True])
@pytest.mark.parametrize("retrieval", ["forward", "backward", "intersection", "greedy"])
@pytest.mark.parametrize(
    ("margin", "threshold"), [("ratio", 1.01), ("distance", 0.01), ("absolute", 0.4)]
)
def test_every_mode_selects_what_the_paper_does(runtime, margin, threshold, retrieval, keep_all):
    vectors = planted(30, 70, noise=0.8, width=48)
    mode = {"margin": margin, "retrieval": retrieval, "threshold": threshold, "keep_all": keep_all}
    margins = {pair: row["margin"] for pair, row in mine(vectors, runtime, **mode).items()}
    assert len(margins) > 30
    assert margins == pytest.approx(by_the_paper(*vectors, **mode), abs=1e-5)


def test_a_coarse_index_neither_picks_the_pair_nor_sets_its_score(runtime, monkeypatch):
    english, other = planted(1100, 0, width=32)
    cosines = other.astype(float) @ english.T
    proposed = CompressedIndex(english, COARSE, runtime).propose(other, 16)
    exact = np.take_along_axis(cosines, proposed, axis=1)
    passing = np.flatnonzero(exact.max(axis=1) >= 0.8)
    assert (exact[passing, 0] < 0.8).sum() > 50  # the index's first would ship under the threshold

    monkeypatch.setattr(candidates, "IndexShape", lambda probes: COARSE)
    rows = mine((english, other), runtime, rule="samanantar", index="compressed")
    assert set(rows) == {(proposed[j, exact[j].argmax()], j) for j in passing}
    for (i, j), row in rows.items():
        assert row["score"] == pytest.approx(cosines[j, i], abs=1e-6)
        assert row["score"] >= 0.8


def test_the_index_gives_k_distinct_neighbours_even_from_one_short_list(runtime):
    queries, corpus = planted(1100, 0, width=32)
    [(_, scores, rows)] = CompressedIndex(corpus, IndexShape(probes=1), runtime).search(queries, 40)
    assert all(len(set(row)) == 40 and min(row) >= 0 for row in rows)
    assert scores == pytest.approx(np.take_along_axis(queries @ corpus.T, rows, 1), abs=1e-5)


def test_the_index_finds_planted_pairs_whatever_the_memory_and_workers(tmp_path):
    vectors, found = planted(500, 8200, width=64, noise=0.3), []
    for memory, workers in ("16MB", 1), ("2GB", 3):
        machine = Machine(cache=tmp_path / memory, memory=memory, workers=workers, quiet=True)
        with start(machine) as runtime:
            found.append(mine(vectors, runtime, index="compressed"))
    assert found[0] == found[1]
    assert sum(i == j < 500 for i, j in found[0]) >= 0.98 * max(500, len(found[0]))


def test_a_second_threshold_does_not_search_again(runtime, monkeypatch):
    vectors = planted(1100, 0, width=32)
    lenient = mine(vectors, runtime, index="compressed", threshold=0.7)
    monkeypatch.delattr(CompressedIndex, "propose")
    strict = mine(vectors, runtime, index="compressed", threshold=0.85)
    assert strict and set(strict) < set(lenient)


def test_the_index_is_chosen_only_for_large_corpora():
    sizes = [(10_000, 10_000), (100_000_000, 500), (2_000_000, 2_000_000)]
    assert [candidates.uses_index(*size, Selection()) for size in sizes] == [False, False, True]


@pytest.mark.parametrize("keep_all", [False, True])
@pytest.mark.parametrize("noise", [0.35, 0.55])
@pytest.mark.parametrize(("true", "unpaired"), [(200, 900), (30, 980), (1000, 0), (10, 0), (6, 6)])
def test_one_setting_suits_any_share_of_translations(runtime, true, unpaired, noise, keep_all):
    rows = mine(planted(true, unpaired, noise), runtime, keep_all=keep_all)
    right = sum(i == j < true for i, j in rows)
    assert 2 * right / (true + len(rows)) >= 0.97


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("size", [1, 3, 10, 1000])
def test_nothing_is_kept_where_nothing_is_parallel(runtime, size, seed):
    assert not mine(planted(0, size, seed=seed), runtime)


def test_the_estimate_follows_the_true_precision_where_the_kinds_overlap(runtime):
    vectors, counts = planted(600, 1500, noise=0.62, width=64), []
    for target in 0.8, 0.9, 0.98:
        rows = mine(vectors, runtime, target_precision=target)
        estimate = np.mean([row["confidence"] for row in rows.values()])
        assert estimate >= target - 1e-6
        assert estimate == pytest.approx(np.mean([i == j < 600 for i, j in rows]), abs=0.06)
        counts.append(len(rows))
    assert counts[0] > counts[1] > counts[2] > 300


def test_a_least_cosine_holds_on_top_of_the_threshold(runtime):
    vectors = planted(200, 200)
    cosines = (vectors[0] * vectors[1]).sum(axis=1)
    assert set(mine(vectors, runtime, min_cosine=0.85)) == {
        (i, i) for i in np.flatnonzero(cosines >= 0.85)
    }


def test_a_cosine_threshold_holds_for_pivoted_pairs_too(runtime):
    def at(*degrees):
        angles = np.radians(degrees)
        return np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)

    sides = {"en": at(0, 180), "de": at(10, 210), "fr": at(-10, 150)}
    corpora, waiting = {code: corpus_of(code, 2, runtime) for code in sides}, list(sides.values())
    alignment = Alignment(corpora, "en", Selection(threshold=0.8), FILTERS, runtime)
    alignment.mine(lambda texts: waiting.pop(0), runners_up=False)
    assert len(alignment.pairs("en", "de")) == len(alignment.pairs("en", "fr")) == 2
    assert alignment.pairs("de", "fr")["score"].to_pylist() == pytest.approx(
        [np.cos(np.radians(20))]
    )
