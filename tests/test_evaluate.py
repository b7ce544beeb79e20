"""Measures are those of sentence-transformers' evaluators, or of their definitions."""

import json
import random

import numpy as np
import pytest
from datasets import Dataset, DatasetDict

from pairsmith import PairsmithError, evaluate
from pairsmith.checks.coherence import coherence
from pairsmith.cli import main

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TOPICS = [
    topic.split()
    for topic in (
        "river boat fish lake swim shore",
        "guitar song drum piano choir melody",
        "bread oven flour butter bake cake",
        "planet star orbit moon rocket comet",
        "judge court trial law jury lawyer",
    )
]


def text(draw, topic):
    """Half of the words are on the topic, so that the model makes some mistakes."""
    noise = [word for words in TOPICS for word in words]
    return " ".join([*draw.sample(TOPICS[topic % 5], 2), *draw.sample(noise, 2)])


def columns(seed, *offsets, rows=40):
    draw = random.Random(seed)
    return [[text(draw, row + offset) for row in range(rows)] for offset in offsets]


def labelled(seed, names=(0, 1)):
    first, same, other = columns(seed, 0, 0, 1)
    labels = [names[1]] * len(same) + [names[0]] * len(other)
    return Dataset.from_dict({"sentence1": first * 2, "sentence2": same + other, "label": labels})


@pytest.fixture(scope="module")
def peer():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(MINILM, device="cpu")


@pytest.fixture(scope="module")
def evaluators():
    from sentence_transformers.sentence_transformer import evaluation

    return evaluation


def measured(dataset, model=MINILM, **options):
    return evaluate(dataset, model, precision="fp32", **options)


def test_spearman_is_the_similarity_evaluators(peer, evaluators):
    first, second = columns(0, 0, 0)
    scores = [
        len(set(a.split()) & set(b.split())) + 0.5 for a, b in zip(first, second, strict=True)
    ]
    ours = measured(Dataset.from_dict({"sentence1": first, "sentence2": second, "score": scores}))
    theirs = evaluators.EmbeddingSimilarityEvaluator(first, second, scores)(peer)
    assert ours.measures["spearman"] == pytest.approx(theirs["spearman_cosine"], abs=1e-3)


def test_triplet_accuracy_is_the_triplet_evaluators(peer, evaluators):
    anchors, positives, *negatives = columns(1, 0, 0, 1, 2)
    named = {"anchor": anchors, "positive": positives, "neg1": negatives[0], "neg2": negatives[1]}
    each = [evaluators.TripletEvaluator(anchors, positives, n)(peer) for n in negatives]
    expected = np.mean([result["cosine_accuracy"] for result in each])
    assert 0.5 < expected < 1
    assert measured(Dataset.from_dict(named)).measures["triplet_accuracy"] == pytest.approx(
        expected
    )


def test_retrieval_is_the_translation_evaluators(peer, evaluators):
    sources, others = columns(2, 0, 3)
    targets = [f"{a.split(' ', 1)[1]} {b}" for a, b in zip(sources, others, strict=True)]
    rows = {"source": sources, "target": targets, "score": [0.9] * len(sources)}
    ours = measured(Dataset.from_dict(rows)).measures
    theirs = evaluators.TranslationEvaluator(sources, targets)(peer)
    assert 0 < theirs["src2trg_accuracy"] < 1
    assert ours["forward_accuracy@1"] == pytest.approx(theirs["src2trg_accuracy"])
    assert ours["backward_accuracy@1"] == pytest.approx(theirs["trg2src_accuracy"])


def test_the_threshold_is_the_best_on_validation_whatever_test_holds(peer):
    from sklearn.metrics import f1_score

    def cosines(rows):
        left, right = (peer.encode(list(rows[name])) for name in ("sentence1", "sentence2"))
        return (left * right).sum(axis=1)

    def f1(rows, scores, cut):
        return f1_score(list(rows["label"]), scores >= cut, average="macro")

    validation, test = labelled(3), labelled(4)
    ours = measured(DatasetDict(train=labelled(5), validation=validation, test=test))
    scores = cosines(validation)
    assert f1(validation, scores, ours.threshold) == max(f1(validation, scores, c) for c in scores)
    assert ours.measures["macro_f1"] == pytest.approx(f1(test, cosines(test), ours.threshold))
    flipped = measured(DatasetDict(validation=validation, test=labelled(4, ("yes", "no"))))
    assert (flipped.threshold, flipped.tuned_on) == (ours.threshold, "validation")
    assert flipped.measures["accuracy"] == pytest.approx(1 - ours.measures["accuracy"])
    alone = measured(DatasetDict(test=test, test_unseen=validation), split="test_unseen")
    assert alone.threshold is None and "accuracy" not in alone.measures


def test_a_cross_encoder_is_scored_on_named_classes_and_on_plain_pairs():
    premise = "A woman is playing a violin on a stage."
    hypotheses = ["A woman is making music.", "Nobody is playing anything.", "She is famous."]
    labels = ["entailment", "contradiction", "neutral"]
    rows = {"premise": [premise] * 3, "hypothesis": hypotheses, "label": labels}
    model = "facebook/bart-large-mnli"
    assert measured(Dataset.from_dict(rows), model).measures["accuracy"] == 1
    pairs = {"query": [t[0] for t in TOPICS], "answer": [" ".join(t) for t in TOPICS]}
    ranked = measured(Dataset.from_dict(pairs), "cross-encoder/ms-marco-MiniLM-L6-v2")
    assert ranked.measures["accuracy@1"] == 1


def test_pk_and_acc_k_follow_their_definitions():
    draw = np.random.default_rng(0)
    truth = [draw.random(gaps) < 0.25 for gaps in draw.integers(1, 30, 50)]
    guesses = [true ^ (draw.random(len(true)) < 0.1) for true in truth]
    errors = []
    for true, guess in zip(truth, guesses, strict=True):
        section, guessed = np.r_[0, true.cumsum()], np.r_[0, guess.cumsum()]
        k = max(1, round(len(section) / len(set(section)) / 2))
        errors.append(np.mean((section[k:] == section[:-k]) != (guessed[k:] == guessed[:-k])))
    found = coherence(truth, guesses)
    assert found["pk"] == pytest.approx(np.mean(errors))
    wrong = [
        sum(a != b for a, b in zip(*pair, strict=True)) for pair in zip(truth, guesses, strict=True)
    ]
    assert found["acc_1"] == sum(count <= 1 for count in wrong) / 50


def test_coherence_is_printed_beside_a_random_baseline(tmp_path, capsys):
    draw = random.Random(0)
    for split in ("validation", "test"):
        with (tmp_path / f"{split}.jsonl").open("w") as file:
            for _ in range(6):
                sections = [(topic, draw.randint(2, 4)) for topic in draw.sample(TOPICS, 3)]
                paragraphs = [" ".join(draw.sample(t, 5)) for t, n in sections for _ in range(n)]
                starts = [int(at == 0) for _, n in sections for at in range(n)]
                print(json.dumps({"paragraphs": paragraphs, "boundaries": starts}), file=file)
    assert main(["evaluate", str(tmp_path), "--model", MINILM]) == 0
    assert "chosen on validation" in capsys.readouterr().out
    assert main(["evaluate", str(tmp_path), "--model", MINILM, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["measures"]["pk"] < 0.1 < 0.3 < report["baselines"]["random boundaries"]["pk"]
    with pytest.raises(PairsmithError, match="validation or train split"):
        evaluate(tmp_path / "test.jsonl", MINILM)
