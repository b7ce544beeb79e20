"""What only a real GPU can show. Other tests run the accelerators' code on it too."""

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from test_models import MINILM
from test_search import KINDS, brute_force, vectors

from pairsmith import PairsmithError
from pairsmith.core.machine import Machine
from pairsmith.core.models.encoder import Encoder
from pairsmith.core.runtime import start
from pairsmith.core.search.exact import top_k

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

TEXTS = [f"Report {n}. " + "The tide came in over the flats. " * (n % 30) for n in range(9000)]


@pytest.fixture
def leave():
    """Lets this process take only so many more megabytes of the GPU."""

    def limit(megabytes):
        torch.cuda.empty_cache()
        allowed = torch.cuda.memory_reserved() + megabytes * 1e6
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)


def failed_allocations():
    return torch.cuda.memory_stats().get("num_ooms", 0)


def test_encoding_goes_on_when_memory_runs_out(runtime, leave):
    expected = SentenceTransformer(MINILM).encode(TEXTS)
    before = failed_allocations()
    leave(300)
    assert (Encoder(MINILM, runtime).encode(TEXTS) * expected).sum(axis=1).min() > 0.999
    assert failed_allocations() > before


def test_a_corpus_that_cannot_fit_is_a_clear_error(runtime, leave):
    corpus = vectors(KINDS[0], 400_000, 128, np.random.default_rng(0))
    leave(1)
    with pytest.raises(PairsmithError, match="too little free memory"):
        top_k(corpus[:600], corpus, 5, runtime)


def test_search_goes_on_when_memory_runs_out(runtime, leave):
    corpus, before = vectors(KINDS[0], 400_000, 16, np.random.default_rng(0)), failed_allocations()
    leave(200)
    found = top_k(corpus[:600], corpus, 5, runtime)[1]
    assert np.array_equal(found[::40], brute_force(corpus[:600:40], corpus, 5)[1])
    assert failed_allocations() > before


@pytest.mark.parametrize("kind", KINDS)
def test_search_equals_brute_force_over_several_shards(tmp_path, kind):
    rng = np.random.default_rng(1)
    queries, corpus = vectors(kind, 600, 96, rng), vectors(kind, 30_000, 96, rng)
    with start(Machine(cache=tmp_path, memory="16MB", quiet=True)) as runtime:
        found = top_k(queries, corpus, 10, runtime)
    assert all(map(np.array_equal, found, brute_force(queries, corpus, 10), strict=True))


def test_vectors_are_the_same_bits_with_one_feeder_or_several(tmp_path):
    results = []
    for workers in (1, 4):
        with start(Machine(cache=tmp_path / str(workers), workers=workers, quiet=True)) as runtime:
            results.append(np.array(Encoder(MINILM, runtime).encode(TEXTS)))
    assert np.array_equal(*results)
