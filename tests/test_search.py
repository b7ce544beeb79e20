import dataclasses

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pairsmith.core.arrays import mapped_vectors
from pairsmith.core.errors import PairsmithError
from pairsmith.core.search.bounds import DeviceProducts
from pairsmith.core.search.exact import Task, search_shard, top_k
from pairsmith.core.search.ranking import indices_of, scores_of


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def brute_force(queries, corpus, k):
    scores = (queries.astype(float) @ corpus.astype(float).T).astype(np.float32)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(scores, order, axis=1), order


def vectors(kind, count, width, rng):
    noise = rng.normal(size=(count, width))
    fixed = np.random.default_rng(0).normal(size=width)
    if kind == "anisotropic":
        noise += 4 * fixed
        noise[:, 0] *= 20
    elif kind == "near-identical":
        noise[: count * 2 // 3] = fixed + 1e-4 * noise[: count * 2 // 3]
    elif kind == "identical":
        noise[::2] = fixed
    elif kind == "extreme":
        noise = np.sign(noise)
    return rng.permutation(unit(noise))


KINDS = ["random", "anisotropic", "near-identical", "identical", "extreme"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_search_returns_brute_forces_neighbours(kind, runtime):
    rng = np.random.default_rng(1)
    queries, corpus = vectors(kind, 300, 384, rng), vectors(kind, 9000, 384, rng)
    stored = mapped_vectors(*corpus.shape, runtime.scratch)
    stored[:] = corpus
    scores, indices = top_k(queries, stored, 16, dataclasses.replace(runtime, memory=50_000_000))
    expected_scores, expected = brute_force(queries, corpus, 16)
    assert np.array_equal(indices, expected)
    assert np.array_equal(scores, expected_scores)


@given(
    st.sampled_from(KINDS),
    st.sampled_from([None, "cpu"]),
    st.integers(1, 2500),
    st.integers(1, 40),
    st.integers(1, 70),
)
def test_every_route_agrees_with_brute_force_at_any_shape(kind, device, size, width, k):
    rng = np.random.default_rng(size)
    queries, corpus, k = vectors(kind, 7, width, rng), vectors(kind, size, width, rng), min(k, size)
    ranks = search_shard(Task(queries, corpus, k, np.full(7, -np.inf, np.float32), device))
    expected_scores, expected = brute_force(queries, corpus, k)
    assert np.array_equal(indices_of(ranks), expected)
    assert np.array_equal(scores_of(ranks), expected_scores)


def test_a_floor_that_was_guessed_too_high_loses_no_neighbour(monkeypatch):
    monkeypatch.setattr("pairsmith.core.search.bounds._LIKELY_ERROR", -2)
    rng = np.random.default_rng(3)
    queries, corpus = vectors("random", 50, 384, rng), vectors("random", 9000, 384, rng)
    ranks = search_shard(Task(queries, corpus, 16, np.full(50, -np.inf, np.float32), "cpu"))
    assert np.array_equal(indices_of(ranks), brute_force(queries, corpus, 16)[1])


@pytest.mark.parametrize("kind", KINDS)
def test_seven_bit_codes_give_the_same_neighbours(kind, monkeypatch):
    monkeypatch.setattr("pairsmith.core.search.bounds.has_vnni", lambda: False)
    rng = np.random.default_rng(4)
    queries, corpus = vectors(kind, 40, 96, rng), vectors(kind, 5000, 96, rng)
    ranks = search_shard(Task(queries, corpus, 100, np.full(40, -np.inf, np.float32), "cpu"))
    assert np.array_equal(indices_of(ranks), brute_force(queries, corpus, 100)[1])


@pytest.mark.parametrize("precision", ["highest", "medium"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_accelerators_shortlist_holds_every_neighbour_or_says_crowded(kind, precision, device):
    rng = np.random.default_rng(2)
    queries, corpus = vectors(kind, 20, 32, rng), vectors(kind, 400, 32, rng)
    scores, expected = brute_force(queries, corpus, 4)
    floors = np.where(np.arange(20) % 2, scores[:, 1], np.float32(-np.inf))
    torch.set_float32_matmul_precision(precision)
    try:
        found = DeviceProducts(corpus, device).shortlist(queries, 4, floors)
    finally:
        torch.set_float32_matmul_precision("highest")
    if kind == "identical" and precision == "highest":
        assert 0 < found.crowded.sum() < 20
    for row in np.flatnonzero(~found.crowded):
        listed = dict(
            zip(found.columns[found.rows == row], found.uppers[found.rows == row], strict=True)
        )
        for column, score in zip(expected[row], scores[row], strict=True):
            assert score < floors[row] or score <= listed[column]


def test_k_is_cut_to_the_corpus(runtime):
    scores, indices = top_k(np.eye(2, dtype=np.float32), np.eye(2, dtype=np.float32), 9, runtime)
    assert (scores.tolist(), indices.tolist()) == ([[1, 0], [1, 0]], [[0, 1], [1, 0]])


def test_a_vector_that_is_not_finite_is_refused(runtime):
    broken = np.array([[np.nan, 1]], np.float32)
    with pytest.raises(PairsmithError, match="not finite"):
        top_k(broken, broken, 1, runtime)
