"""Which negatives `build triplets` takes, and which it never does."""

import shutil
import subprocess
import sys
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from datasets import Dataset
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mining import FAQ, MINILM, mine, topical_pairs, write_lines
from safetensors.numpy import load_file, save_file
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.util import mine_hard_negatives
from toy import contents

from benchmarks.false_negatives import measure
from benchmarks.judged import read_judged
from benchmarks.static_model import static_model
from pairsmith.builders.triplets import Triplets
from pairsmith.core.errors import PairsmithError
from pairsmith.generators.negatives import gather
from pairsmith.generators.negatives.collection import Collection
from pairsmith.generators.negatives.mining import Miner
from pairsmith.generators.negatives.settings import Mining

TOWER = "When was the Eiffel Tower built?", "The Eiffel Tower was completed in 1889 for the fair."
WORDS = {"retrievers": ("bm25",)}


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    folder = tmp_path_factory.mktemp("static") / "model"
    static_model(width=64).save(str(folder))
    return str(folder)


@pytest.mark.parametrize("retriever", ["dense", "bm25", "tfidf"])
def test_no_spelling_or_light_rewording_of_the_positive_is_a_negative(tmp_path, retriever):
    copies = [TOWER[1] + " ", TOWER[1].lower(), TOWER[1][:-1]]
    copies += ["The Eiffel Tower was finished in 1889 for the fair.", "When was Eiffel Tower built"]
    rival = "The Tower of Pisa was built over two centuries."
    built = mine(tmp_path, [TOWER, *FAQ], [*copies, rival], sampling="top", retrievers=(retriever,))
    negatives = built.negatives(TOWER[0])
    assert negatives[0] == rival and len(negatives) == 5
    assert not {*copies, TOWER[1]} & set(negatives)


def test_a_query_in_two_spellings_gets_neither_answer(tmp_path):
    second = TOWER[0].upper(), "Work on Gustave Eiffel's iron landmark began in January 1887."
    built = mine(tmp_path, [TOWER, second, *FAQ], sampling="top")
    for anchor in TOWER[0], second[0]:
        assert len(built.negatives(anchor)) == 5
        assert not {TOWER[1], second[1]} & set(built.negatives(anchor))


@pytest.mark.parametrize("length", [2, 4])
def test_a_chain_of_pairs_gives_none_of_its_texts_as_negatives(tmp_path, length):
    chain = ["Dogs bark.", "A hound is barking loudly", "The puppy yaps", "Canines howl", "Woof"]
    chain = chain[: length + 1]
    built = mine(tmp_path, [*pairwise(chain), *FAQ], chain, sampling="top")
    for anchor in chain[:-1]:
        assert len(built.negatives(anchor)) == 5 and not set(chain) & set(built.negatives(anchor))


def test_one_long_chain_still_gets_negatives_from_over_two_pairs_away(tmp_path):
    texts = [positive for _, positive in topical_pairs(12)]
    built = mine(tmp_path, list(pairwise(texts)), **WORDS)
    gaps = [abs(texts.index(r["anchor"]) - texts.index(r["negative"])) for r in built.rows()]
    assert len(gaps) == 55 and min(gaps) == 3


def test_no_negative_comes_from_the_positives_group(tmp_path):
    rows = [{"query": q, "answer": a, "topic": n // 12} for n, (q, a) in enumerate(FAQ)]
    extra = {"text": "A dense sourdough loaf is the baker's oldest complaint.", "topic": 0}
    topics = {row["answer"]: row["topic"] for row in rows} | {extra["text"]: 0}
    mined = mine(tmp_path, rows, [extra], group="topic", sampling="top").rows()
    assert len(mined) == 300
    assert all(topics[row["positive"]] != topics[row["negative"]] for row in mined)


@pytest.mark.parametrize(
    "limits",
    [{}, {"range_min": 4}, {"max_score": 0.2, "min_score": 0.15}, {"absolute_margin": 0.25}],
    ids=str,
)
def test_top_sampling_takes_what_the_peer_takes(tmp_path, limits):
    dataset = Dataset.from_list([{"anchor": q, "positive": a} for q, a in FAQ])
    model = SentenceTransformer(MINILM)
    theirs = mine_hard_negatives(dataset, model, range_max=59, verbose=False, **limits).to_list()
    ours = mine(
        tmp_path, dataset, precision="fp32", sampling="top", negatives=3, range_max=59, **limits
    )
    assert theirs and ours.rows("triplet") == theirs


def test_a_relative_margin_lowers_the_ceiling_for_a_negative_score_too(tmp_path):
    rows = mine(
        tmp_path,
        FAQ[:30],
        rescorer="cross-encoder/ms-marco-MiniLM-L6-v2",
        limit=12,
        negatives=2,
        relative_margin=0.5,
    ).rows()
    assert any(row["positive_score"] < 0 for row in rows)
    for row in rows:
        assert row["negative_score"] <= row["positive_score"] - 0.5 * abs(row["positive_score"])
    pairs = [(row["anchor"], row["negative"]) for row in rows]
    scores = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2").predict(pairs)
    assert [row["negative_score"] for row in rows] == pytest.approx(scores, abs=0.2)
    assert all(-1 <= row["negative_dense_score"] <= 1 for row in rows)


def test_a_starved_query_is_searched_deeper(tmp_path):
    others = [positive for _, positive in topical_pairs(700)]
    corpus = [f"red fox {text}" for text in others[:600]] + others[600:]
    pair = "red fox", "A fox has a bushy tail and sharp ears and it hunts mice in fields at night."
    built = mine(tmp_path, [pair], corpus, relative_margin=0.05, **WORDS)
    assert len(built.rows()) == 5 and all(row["negative_rank"] > 600 for row in built.rows())


def test_a_junk_positive_costs_only_its_own_pair_and_is_counted(tmp_path):
    junk = FAQ[0][0], "Quarterly filings with the securities regulator are due on Friday."
    built = mine(tmp_path, [*FAQ, junk], absolute_margin=0.2)
    kept = Counter(row["positive"] for row in built.rows() if row["anchor"] == junk[0])
    assert kept == {FAQ[0][1]: 5}
    assert len(built.rows()) + sum(built.dropped("Choose negatives").values()) == 5 * 61
    pairs = {(row["anchor"], row["positive"]) for row in built.rows()}
    assert built.dropped("Write") == {"no negative was found": 61 - len(pairs)}


def test_too_few_candidates_give_the_rows_that_there_are(tmp_path):
    built = mine(tmp_path, FAQ[:3], **WORDS)
    assert len(built.rows("triplet")) == 6
    assert built.dropped("Write n-tuple") == {"fewer than 5 negatives": 3}


def test_negatives_that_share_no_word_with_their_anchor_are_reported(tmp_path):
    pairs = [("one", "eins"), ("two", "zwei"), ("three", "drei one")]
    assert (
        mine(tmp_path, pairs, **WORDS).manifest.about.limits[0].startswith("5 negatives share no")
    )


def test_no_candidates_is_an_error_that_says_why(tmp_path):
    with pytest.raises(PairsmithError, match="below --min-score: 3,540"):
        mine(tmp_path, FAQ, min_score=1000, **WORDS)


def test_random_sampling_follows_the_seed_and_keeps_to_the_range(tmp_path):
    def drawn(pairs, seed):
        built = mine(tmp_path, pairs, sampling="random", range_min=5, range_max=25, seed=seed)
        assert {row["negative_rank"] for row in built.rows()} == set(range(6, 26))
        return {(row["anchor"], row["negative"]) for row in built.rows()}

    assert drawn(FAQ, 1) == drawn(FAQ[::-1], 1) != drawn(FAQ, 2)


def test_a_mix_finds_what_only_one_of_its_retrievers_would(tmp_path):
    by_words, by_meaning = "Invoice zqx81 was paid by the florist.", "My car will not start."
    pair = "automobile engine failure zqx81", "Replace the spark plugs."
    built = mine(
        tmp_path, [pair, *FAQ], [by_words, by_meaning], retrievers=("bm25", "dense"), sampling="top"
    )
    assert {by_words, by_meaning} <= set(built.negatives(pair[0]))
    row = next(r for r in built.rows() if (r["anchor"], r["negative"]) == (pair[0], by_meaning))
    assert row["negative_bm25_score"] == 0 < row["negative_dense_score"] == row["negative_score"]


def test_prompts_reach_the_encoder(tmp_path, static):
    row = mine(tmp_path, FAQ, encoder=static, query_prompt="ask: ", document_prompt="say: ").rows()[
        0
    ]
    texts = [f"ask: {row['anchor']}", f"say: {row['negative']}"]
    asked, said = SentenceTransformer(static).encode(texts, normalize_embeddings=True)
    assert row["negative_score"] == pytest.approx(asked @ said, abs=1e-4)


def test_two_local_checkpoints_of_one_name_do_not_share_vectors(tmp_path, static):
    other = shutil.copytree(static, tmp_path / "model")
    weights = load_file(other / "model.safetensors")
    save_file({k: v[::-1].copy() for k, v in weights.items()}, other / "model.safetensors")
    for encoder in static, str(other):
        row = mine(tmp_path, FAQ, encoder=encoder).rows()[0]
        texts = [row["anchor"], row["positive"]]
        vectors = SentenceTransformer(encoder).encode(texts, normalize_embeddings=True)
        assert row["positive_score"] == pytest.approx(vectors[0] @ vectors[1], abs=1e-4)


def test_another_margin_loads_no_model(tmp_path):
    mine(tmp_path, FAQ, encoder=MINILM)
    script = (
        "import sys, pairsmith; from pairsmith.builders.triplets import Triplets\n"
        "pairsmith.build(Triplets('pairs.jsonl', relative_margin=0.1), 'again', quiet=True)\n"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_workers_do_not_change_the_bytes(tmp_path, static):
    pairs = topical_pairs(300)
    one, two = (mine(tmp_path / str(n), pairs, workers=n, encoder=static) for n in (1, 3))
    assert contents(one.folder) == contents(two.folder)


def test_a_corpus_that_is_read_region_by_region_gives_the_same_rows(tmp_path, static, monkeypatch):
    pairs = topical_pairs(300)
    whole = mine(tmp_path / "whole", pairs, encoder=static).rows("triplet")
    monkeypatch.setattr(gather, "_REGION_BYTES", 5000)
    assert mine(tmp_path / "parts", pairs, encoder=static).rows("triplet") == whole


@pytest.mark.parametrize("asked", [None, 8])
def test_clean_sampling_meets_its_median_rank(tmp_path, asked):
    rows = mine(tmp_path, topical_pairs(400), median_rank=asked, **WORDS).rows()
    assert len(rows) == 2000
    assert (asked or 24) - 2 <= np.median([row["negative_rank"] for row in rows]) <= (asked or 24)


def test_clean_sampling_passes_over_unlabelled_answers(tmp_path):
    hidden = {
        0: "Sourdough comes out dense when it has not had long enough to rise.",
        12: "To repair a punctured bike tyre, take out the tube and patch it.",
        24: "Overwatering is why most houseplants get yellow leaves.",
        48: "A dripping tap needs a new washer, so turn off the water and swap it.",
    }

    def false(sampling):
        built = mine(tmp_path, FAQ, list(hidden.values()), sampling=sampling, negatives=3)
        return sum(answer in built.negatives(FAQ[at][0]) for at, answer in hidden.items())

    assert (false("top"), false("clean")) == (4, 0)


def test_the_default_is_cleaner_than_skipping_on_cranfield(data, static):
    judged = read_judged(data / "cranfield")
    _, filled, median, _, ratio, _ = measure(judged, "test", 0, {}, static)
    assert filled >= 0.99 and median <= 25 and ratio <= 0.45


_TEXT = st.sampled_from(["", "a b", "A b.", "b c", "c d e", "e", "f g", "g h a", "i", "j k", "?"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(_TEXT, _TEXT), min_size=1, max_size=8), st.integers(1, 4))
def test_a_negative_is_never_blank_repeated_or_one_of_the_anchors_texts(runtime, pairs, count):
    anchors, documents = zip(*pairs, strict=True)
    numbers = np.arange(len(pairs))
    collection = Collection(anchors, documents, np.c_[numbers, numbers])
    (found,) = Miner(collection, Mining(**WORDS), runtime).mine(numbers, count)

    def same(text):
        return text.lower().rstrip(".")

    assert sorted(found.pairs) == list(numbers)
    for pair, row in zip(found.pairs, found.documents, strict=True):
        negatives = [same(documents[at]) for at in row if at >= 0]
        own = {same(t) for each in pairs if same(anchors[pair]) in map(same, each) for t in each}
        assert len(set(negatives) - own - {""}) == len(negatives)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"range_min": 10, "range_max": 12}, "cannot give 5 negatives"),
        ({"range_min": 10, "range_max": 10}, "must be above --range-min"),
        ({"min_score": 0.5, "max_score": 0.1}, "at most --max-score"),
        ({"sampling": "top", "median_rank": 9}, "--range-min"),
        ({"retrievers": ["bm52"]}, "--retrievers"),
        ({"generate_queries": 1, "anchor": "q"}, "--anchor"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_once(tmp_path, wrong, message):
    with pytest.raises(PairsmithError, match=message):
        Triplets(write_lines(tmp_path / "pairs.jsonl", []), **wrong)
