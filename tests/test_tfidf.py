import numpy as np
import pytest
from scipy.sparse import random_array
from sklearn.feature_extraction.text import TfidfVectorizer

from pairsmith.core.machine import Machine
from pairsmith.core.runtime import start
from pairsmith.core.search import tfidf
from pairsmith.core.search.tfidf import fit_tfidf, sparse_top_k
from pairsmith.core.sources.beir import read_beir

WORDS = """The of and a I x cell Cells T-cell p53 naïve Größe ΟΔΟΣ α β2 snake_case 1,000 3.5 don't
e.g. 東京 Москва «quoted» en–dash 10\u00a0mg ½ ² (bracket) tab\there"""


def texts(count, seed):
    random = np.random.default_rng(seed)
    words = [*WORDS.split(" "), *(f"w{n}" for n in range(300))]
    return [" ".join(random.choice(words, random.integers(0, 30))) for _ in range(count)]


def assert_equal_to_scikit_learn(corpus, queries, runtime):
    theirs = TfidfVectorizer(stop_words="english", min_df=2, max_features=50_000)
    documents = theirs.fit_transform(corpus)
    ours = fit_tfidf(corpus, runtime)
    assert ours.vocabulary == theirs.vocabulary_
    assert abs(ours.documents - documents).max() < 1e-6
    assert abs(ours.transform(queries) - theirs.transform(queries)).max() < 1e-6


def test_vectors_equal_scikit_learns(runtime):
    assert_equal_to_scikit_learn(texts(80, 0), texts(20, 1), runtime)


def test_vectors_equal_scikit_learns_when_counts_outgrow_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(tfidf, "_BLOCK_CHARACTERS", 2000)
    with start(Machine(cache=tmp_path, memory="16MB", quiet=True)) as runtime:
        assert_equal_to_scikit_learn(texts(5000, 0), texts(200, 1), runtime)


def test_scifact_vectors_equal_scikit_learns(data, runtime):
    scifact = read_beir(data / "scifact", runtime)
    corpus = scifact.corpus.joined(". ", runtime).to_pylist()
    assert_equal_to_scikit_learn(corpus, scifact.queries.to_pylist(), runtime)


def test_the_most_frequent_terms_are_kept(runtime):
    corpus = ["ant bee bee cat cat cat", "ant bee cat", "dog dog dog dog dog dog"]
    assert list(fit_tfidf(corpus, runtime, max_features=2).vocabulary) == ["bee", "cat"]


def test_vowel_signs_stay_in_their_words(runtime):
    assert list(fit_tfidf(["किताब नई", "किताब।"], runtime).vocabulary) == ["किताब"]


def test_a_corpus_without_a_shared_term_scores_zero(runtime):
    fitted = fit_tfidf(["apple", "", "pear"], runtime)
    scores, rows = sparse_top_k(fitted.transform(["apple"]), fitted.documents, 5, runtime)
    assert (scores.tolist(), rows.tolist()) == ([[0, 0, 0]], [[0, 1, 2]])


@pytest.mark.parametrize("k", [1, 7, 600])
def test_search_returns_brute_forces_neighbours_with_ties_to_the_lower_row(runtime, k):
    queries, documents = (
        (random_array((rows, 50), density=0.05, rng=rows, dtype=np.float32) * 4).ceil().tocsr()
        for rows in (40, 3000)
    )
    everything = queries.toarray() @ documents.toarray().T
    expected = np.argsort(-everything, axis=1, kind="stable")[:, :k]
    scores, rows = sparse_top_k(queries, documents, k, runtime)
    assert (rows == expected).all()
    assert (scores == np.take_along_axis(everything, expected, 1)).all()
