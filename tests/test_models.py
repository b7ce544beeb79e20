import itertools
import shutil
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer

from pairsmith import PairsmithError
from pairsmith.core.machine import Machine
from pairsmith.core.models import kernels
from pairsmith.core.models.checkpoint import find_checkpoint
from pairsmith.core.models.encoder import Encoder, unit_rows
from pairsmith.core.models.general import GeneralNetwork
from pairsmith.core.models.hardware import Hardware, has_vnni
from pairsmith.core.models.layout import encoder_layout, scorer_layout
from pairsmith.core.models.packed import PackedNetwork
from pairsmith.core.models.padded import PaddedNetwork
from pairsmith.core.models.scorer import Scorer
from pairsmith.core.runtime import start

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
TEXTS = [
    "A heron stood in the shallows.",
    "A wading bird waited in the water.",
    "",
    "  Café  PRICES rose, नमस्ते 🙂 ",
    "The committee met again. " * 70,
    "A heron stood in the shallows.",
    "Tax is due in April.",
]


def reference(name, texts, method="encode"):
    return getattr(SentenceTransformer(str(name)), method)(texts, normalize_embeddings=True)


def save_model(folder, pooling, dense=False, **options):
    body = modules.Transformer(MINILM, max_seq_length=24)
    after = [modules.Pooling(384, pooling), *([modules.Dense(384, 16)] if dense else [])]
    SentenceTransformer(modules=[body, *after], **options).save(
        str(folder), create_model_card=False
    )
    return str(folder)


@pytest.mark.parametrize("packed_weights", [False, True])
def test_vectors_equal_sentence_transformers(runtime, monkeypatch, packed_weights):
    monkeypatch.setattr(kernels, "prefers_packing", lambda dtype: packed_weights)
    with start(Machine(cache=runtime.scratch, precision="fp32", quiet=True)) as exact:
        assert Encoder(MINILM, exact).encode(TEXTS) == pytest.approx(
            reference(MINILM, TEXTS), abs=1e-5
        )


@pytest.mark.parametrize(("pooling", "packed"), [("cls", True), ("max", False)])
def test_other_poolings_dense_layers_and_prompts_equal_the_peers(
    tmp_path, runtime, pooling, packed
):
    name = save_model(
        tmp_path / "m", pooling, True, prompts={"query": "ask: ", "document": "doc: "}
    )
    assert bool(encoder_layout(find_checkpoint(name), None)) == packed
    encoder = Encoder(name, runtime)
    for role in ("query", "document"):
        cosines = (encoder.encode(TEXTS, role) * reference(name, TEXTS, f"encode_{role}")).sum(
            axis=1
        )
        assert cosines.min() > 0.999
    assert not np.allclose(encoder.encode(TEXTS, "query"), encoder.encode(TEXTS, "document"))


def test_a_static_model_equals_the_peers(tmp_path, runtime):
    tokenizer = Tokenizer.from_file(str(find_checkpoint(MINILM).folder / "tokenizer.json"))
    static = modules.StaticEmbedding(tokenizer, embedding_dim=8)
    SentenceTransformer(modules=[static]).save(name := str(tmp_path / "m"), create_model_card=False)
    assert Encoder(name, runtime).encode(TEXTS) == pytest.approx(reference(name, TEXTS), abs=1e-5)


@pytest.mark.parametrize("amx", [False, True])
def test_bf16_keeps_cosine_to_fp32_above_0_999(tmp_path, monkeypatch, amx):
    monkeypatch.setattr("pairsmith.core.models.packed.has_amx", lambda: amx)
    with start(Machine(cache=tmp_path, precision="bf16", workers=1, quiet=True)) as runtime:
        vectors = Encoder(MINILM, runtime).encode(TEXTS)
    assert 0.999 < (vectors * reference(MINILM, TEXTS)).sum(axis=1).min() < 0.9999999


@pytest.mark.skipif(not has_vnni(), reason="8-bit products need VNNI")
def test_eight_bits_are_used_only_where_they_keep_the_vectors(monkeypatch):
    checkpoint = find_checkpoint(MINILM)
    network = partial(PackedNetwork, checkpoint, encoder_layout(checkpoint, None), torch.float32)
    exact = network()(TEXTS)
    assert np.array_equal(network(int8=True)(TEXTS), exact)
    monkeypatch.setattr("pairsmith.core.models.packed.LEAST_COSINE", 0.99)
    rounded = network(int8=True)
    assert 0.998 < (unit_rows(rounded(TEXTS)) * unit_rows(exact)).sum(axis=1).min() < 0.99999
    assert np.array_equal(np.vstack([rounded([text]) for text in TEXTS]), rounded(TEXTS))


def test_labse_keeps_cosine_to_fp32_above_0_999_in_the_default_arithmetic(runtime):
    name, texts = "sentence-transformers/LaBSE", [*TEXTS, "the " * 200, "আমি বই পড়ি।", "🙂"]
    assert (Encoder(name, runtime).encode(texts) * reference(name, texts)).sum(axis=1).min() > 0.999


def test_a_vector_is_the_same_bits_whatever_is_encoded_with_it(tmp_path, runtime):
    crowd = [f"{'word ' * (n % 9)}{n}" for n in range(150)]
    together = Encoder(MINILM, runtime).encode(crowd + TEXTS)[150:]
    with start(Machine(cache=tmp_path / "other", workers=1, memory="16MB", quiet=True)) as other:
        encoder = Encoder(MINILM, other)
        assert np.array_equal(np.vstack([encoder.encode([text]) for text in TEXTS]), together)


@pytest.mark.parametrize("name", ["ms-marco-MiniLM-L6-v2", "stsb-distilroberta-base"])
def test_scores_equal_the_peers(tmp_path, name):
    pairs = list(itertools.pairwise(TEXTS))
    with start(Machine(cache=tmp_path, precision="fp32", quiet=True)) as runtime:
        scores = Scorer(f"cross-encoder/{name}", runtime).score(TEXTS[:-1], TEXTS[1:])
    assert scores == pytest.approx(CrossEncoder(f"cross-encoder/{name}").predict(pairs), abs=1e-4)


def test_two_local_checkpoints_of_one_name_never_share_vectors(tmp_path, runtime):
    folder = shutil.copytree(find_checkpoint(MINILM).folder, tmp_path / "model")
    before = Encoder(str(folder), runtime).encode(TEXTS[:1])
    weights = load_file(folder / "model.safetensors")
    weights["encoder.layer.5.output.LayerNorm.bias"] = torch.ones(384)
    save_file(weights, tmp_path / "changed")
    (tmp_path / "changed").replace(folder / "model.safetensors")
    assert (Encoder(str(folder), runtime).encode(TEXTS[:1]) * before).sum() < 0.9


def test_a_warm_cache_loads_no_model(runtime, monkeypatch):
    cold = Encoder(MINILM, runtime).encode(TEXTS)
    monkeypatch.setattr("pairsmith.core.models.encoder._load", lambda *_: pytest.fail("loaded"))
    assert np.array_equal(Encoder(MINILM, runtime).encode(TEXTS[::-1])[::-1], cold)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_accelerators_runner_equals_the_peers(tmp_path, device, precision):
    hardware, exact = Hardware(device, precision), precision == "fp32"
    for name in (MINILM, save_model(tmp_path / "m", "cls", True)):
        checkpoint = find_checkpoint(name)
        vectors = PaddedNetwork(checkpoint, encoder_layout(checkpoint, None), hardware)(TEXTS)
        cosines = (unit_rows(vectors) * reference(name, TEXTS)).sum(axis=1)
        assert cosines.min() > (0.99999 if exact else 0.999)
    checkpoint, pairs = find_checkpoint(RERANKER), list(itertools.pairwise(TEXTS))
    logits = PaddedNetwork(checkpoint, scorer_layout(checkpoint, None), hardware)(pairs)[:, 0]
    assert logits == pytest.approx(
        CrossEncoder(RERANKER).predict(pairs), abs=1e-4 if exact else 0.1
    )


@pytest.mark.parametrize("general", [False, True])
def test_a_batch_that_does_not_fit_the_device_is_halved(monkeypatch, device, general):
    checkpoint, hardware = find_checkpoint(MINILM), Hardware(device, "fp32")
    if general:
        network = GeneralNetwork(checkpoint, hardware, None, pairs=False)
    else:
        network = PaddedNetwork(checkpoint, encoder_layout(checkpoint, None), hardware)
    run, room = network._run, 2

    def cramped(*batch):
        if len(batch[-1]) > room:
            raise torch.OutOfMemoryError
        return run(*batch)

    monkeypatch.setattr(network, "_run", cramped)
    assert unit_rows(network(TEXTS)) == pytest.approx(reference(MINILM, TEXTS), abs=1e-5)
    room = 0
    with pytest.raises(PairsmithError, match="too little free memory"):
        network(TEXTS)


def test_the_wrong_kind_of_model_or_device_is_named(tmp_path, runtime):
    with pytest.raises(PairsmithError, match="not a cross-encoder"):
        Scorer(MINILM, runtime)
    with pytest.raises(PairsmithError, match="not a local folder"):
        Encoder(str(tmp_path / "missing"), runtime)
