import bm25s
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import random_array

from pairsmith.core.search.bm25 import all_products, count_stems, row_products, stems_of
from pairsmith.core.search.tfidf import counted


def stems(queries, documents, runtime):
    return count_stems(counted(queries, runtime), counted(documents, runtime), runtime)


def test_scores_equal_those_of_bm25s(runtime):
    random = np.random.default_rng(0)
    texts = [[f"w{n}" for n in random.zipf(1.3, random.integers(1, 40))] for _ in range(220)]
    documents, queries = texts[:200], texts[200:]
    theirs = bm25s.BM25(method="lucene")
    theirs.index(documents, show_progress=False)
    ours = stems(list(map(" ".join, queries)), list(map(" ".join, documents)), runtime)
    scores = (ours.queries @ ours.bm25_index(runtime).T).toarray()
    assert scores == pytest.approx(np.array(list(map(theirs.get_scores, queries))), rel=1e-4)


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("vaccines", ["vacci"]),
        ("1234567", ["1234567"]),
        ("東京都", ["東京", "京都"]),
        ("iphone手机", ["手机", "iphon"]),
        ("猫", ["猫"]),
    ],
)
def test_stems(word, expected):
    assert stems_of(word) == expected


def test_inflections_of_a_word_match_and_texts_without_words_match_nothing(runtime):
    found = stems(["Vaccines?", "..."], ["a vaccine", "a virus", "!!"], runtime)
    cosines = all_products(found.unit(found.documents), found.unit(found.queries))
    assert (cosines > 0).tolist() == [[True, False], [False, False], [False, False]]


@given(st.integers(0, 1000), st.integers(1, 9), st.floats(0, 1))
def test_products_equal_dense_ones(seed, rows, density):
    many, few = (
        random_array((n, 30), density=density, format="csr", dtype="f4", rng=seed + n)
        for n in (20, rows)
    )
    expected = many.toarray() @ few.toarray().T
    assert all_products(many, few) == pytest.approx(expected, abs=1e-5)
    left, right = np.indices(expected.shape).reshape(2, -1)
    assert row_products(many, few, left, right) == pytest.approx(expected.ravel(), abs=1e-5)
