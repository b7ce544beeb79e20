"""What `build triplets` reads, how it splits, and the layouts that it writes."""

import itertools
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from chat_server import ChatServer
from datasets import load_dataset
from mining import FAQ, mine, topical_pairs, write_beir, write_lines
from sentence_transformers import (
    CrossEncoder,
    CrossEncoderTrainer,
    CrossEncoderTrainingArguments,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
)
from sentence_transformers.cross_encoder import losses as reranking
from sentence_transformers.sentence_transformer import losses

import pairsmith
from benchmarks.static_model import static_model
from pairsmith.builders.triplets import Triplets
from pairsmith.core.errors import PairsmithError

WORDS = {"retrievers": ("bm25",)}
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
LAYOUTS = [config.name for config in Triplets("unread").offers()]


def test_blank_and_missing_texts_are_counted_and_never_written(tmp_path):
    blanks = [("", "An answer."), (None, "Another."), ("A question?", " "), ("Or this?", None)]
    built = mine(tmp_path, [*FAQ[:8], *blanks, ("\u200b", "Unseen.")], ["", "  "], **WORDS)
    assert built.dropped("Read pairs") == {"blank anchor": 2, "blank positive": 2}
    assert built.dropped("Check pairs") == {"blank anchor": 1}
    assert built.dropped("Gather candidates") == {"blank": 2}
    assert len(built.rows()) == 40 and all(text.strip() for text in built.texts("train"))


def test_a_misspelled_column_is_an_error(tmp_path):
    with pytest.raises(PairsmithError, match="Did you mean 'positive'"):
        mine(tmp_path, FAQ, positive="positve", **WORDS)


def test_a_dry_run_with_no_calls_to_estimate_is_refused_and_writes_nothing(tmp_path):
    with pytest.raises(PairsmithError, match="--generate-queries, which is not given"):
        mine(tmp_path, FAQ, dry_run=True, **WORDS)
    assert not list(tmp_path.rglob("*.parquet"))


def test_a_row_labelled_0_is_no_positive_but_may_be_a_negative(tmp_path):
    wrong = "Sourdough is older than the pyramids, and dense books were written on it."
    rows = [{"query": q, "answer": a, "label": 1} for q, a in FAQ]
    rows.append({"query": FAQ[0][0], "answer": wrong, "label": 0})
    built = mine(tmp_path, rows, sampling="top", **WORDS)
    assert wrong not in built.texts("train", ["positive"]) and wrong in built.negatives(FAQ[0][0])
    assert built.dropped("Read labels") == {"not labelled positive": 1}


def test_repeated_and_mirrored_pairs_are_written_once_as_they_were_typed(tmp_path):
    typed = "  WHY so dense ", " Too little time. "
    built = mine(
        tmp_path, [typed, ("why so dense?", "too little time"), typed[::-1], *FAQ], **WORDS
    )
    assert built.dropped("Check pairs") == {"repeat": 1, "mirror of an earlier pair": 1}
    assert tuple(built.rows("n-tuple")[0].values())[:2] == typed


def test_no_text_is_in_two_splits(tmp_path):
    pairs, spare = topical_pairs(400)[:300], topical_pairs(400)[300:]
    linked = [(anchor.upper(), other) for (anchor, _), (_, other) in itertools.pairwise(pairs[:20])]
    reworded = [
        (f"{anchor}s", other) for (anchor, _), (other, _) in zip(pairs[20:], spare, strict=False)
    ]
    corpus = [text for _, text in spare] + [anchor for anchor, _ in pairs]
    built = mine(tmp_path, pairs + linked + reworded, corpus, splits=None, **WORDS)
    splits = "train", "validation", "test"
    for first, second in itertools.combinations(splits, 2):
        assert not {*map(str.lower, built.texts(first))} & {*map(str.lower, built.texts(second))}
    sizes = [len(built.rows("n-tuple", split)) for split in splits]
    assert sum(sizes) == 419 and sizes == pytest.approx([335, 42, 42], abs=20)
    assert pairsmith.audit(built.folder, quiet=True).clean


def test_a_giant_group_stays_whole_and_the_user_is_told(tmp_path, capsys):
    pairs = topical_pairs(100)
    linked = [(anchor, other) for (anchor, _), (_, other) in itertools.pairwise(pairs)]
    built = mine(tmp_path, pairs + linked, splits=None, **WORDS)
    assert len(built.rows("n-tuple", "train")) == 199
    assert "199 of the 199 pairs in one group" in built.manifest.about.limits[0]
    assert built.manifest.about.limits[0] in capsys.readouterr().err


def test_a_few_pairs_are_not_lost_to_splits_too_small_to_mine(tmp_path):
    built = mine(tmp_path, FAQ[:20], splits=None, **WORDS)
    assert len(built.rows("n-tuple", "train")) == 20
    assert "went to train" in built.manifest.about.limits[0]


def test_small_splits_get_their_share_of_a_small_corpus(tmp_path):
    built = mine(
        tmp_path, FAQ[:10], [answer for _, answer in FAQ], splits=None, **WORDS, negatives=3
    )
    assert [len(built.rows("n-tuple", split)) for split in ("train", "validation", "test")] == [
        8,
        1,
        1,
    ]


@pytest.fixture
def beir(tmp_path):
    """Document 0 is a positive in train and in test. Document 60 is blank, and 61 judged 0."""
    documents = [(f"Tip {n}", answer) for n, (_, answer) in enumerate(FAQ)] + [
        ("", ""),
        ("", "No."),
    ]
    train = [*((n, n, 1) for n in range(40)), (0, 1, 2), (1, 60, 1), (2, 61, 0)]
    qrels = {"train": train, "test": [(n, n % 50, 1) for n in range(40, 51)]}
    return write_beir(tmp_path / "beir", [question for question, _ in FAQ], documents, qrels)


def test_a_sources_splits_are_kept_and_train_gets_no_test_positive(tmp_path, beir):
    built = mine(tmp_path, beir, splits=None, **WORDS)
    assert [len(built.rows("n-tuple", split)) for split in ("train", "test")] == [41, 11]
    assert not built.texts("test", ["positive"]) & built.texts("train", ["negative"])
    assert built.dropped("Check pairs") == {"blank positive": 1}
    for row in built.rows():
        assert row["anchor"] == FAQ[int(row["anchor_id"][1:])][0]
        assert row["negative_id"] == "d61" or row["negative"].startswith(
            f"Tip {row['negative_id'][1:]} "
        )


def test_one_of_a_sources_splits_can_be_chosen(tmp_path, beir):
    built = mine(tmp_path, beir, source_splits=["test"], **WORDS)
    assert {row["anchor_id"] for row in built.rows()} == {f"q{n}" for n in range(40, 51)}
    with pytest.raises(PairsmithError, match="Did you mean 'train'"):
        mine(tmp_path, beir, source_splits=["trian"], **WORDS)


def test_tevatron_rows_keep_ids_and_titles_apart(tmp_path, beir):
    rows = mine(tmp_path, beir, configs=["tevatron"], **WORDS).rows("tevatron")
    assert (rows[0]["query_id"], len(rows[0]["negative_passages"])) == ("q0", 5)
    assert rows[0]["positive_passages"] == [
        {"docid": f"d{n}", "title": f"Tip {n}", "text": FAQ[n][1]} for n in (0, 1)
    ]


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    rows = [{"query": question, "answers": [answer]} for question, answer in FAQ[:8]]
    rows[0]["answers"].append("Dense sourdough comes from a weak starter.")
    folder = tmp_path_factory.mktemp("layouts")
    return mine(folder, rows, configs=LAYOUTS, negatives=2, rescorer=RERANKER, absolute_margin=0)


def test_every_layout_passes_the_audit(layouts):
    assert pairsmith.audit(layouts.folder, quiet=True).clean


def test_every_layout_holds_the_same_negatives(layouts):
    raw = [row for row in layouts.rows() if row["anchor"] == FAQ[0][0]]
    query, positives = raw[0]["anchor"], [raw[0]["positive"], raw[2]["positive"]]
    strictest = min(raw[:2], raw[2:], key=lambda rows: rows[0]["positive_score"])
    negatives = [row["negative"] for row in strictest]
    texts = [query, positives[0], raw[0]["negative"], raw[1]["negative"]]
    scores = [raw[0]["positive_score"], raw[0]["negative_score"], raw[1]["negative_score"]]
    assert list(layouts.rows("n-tuple")[0].values()) == texts
    assert list(layouts.rows("distillation")[0].values()) == [*texts, scores]
    documents, labels = positives + negatives, [1, 1, 0, 0]
    assert layouts.rows("labeled-list")[0] == {
        "query": query,
        "documents": documents,
        "labels": labels,
    }
    assert layouts.rows("labeled-pair")[:4] == [
        {"query": query, "document": d, "label": n} for d, n in zip(documents, labels, strict=True)
    ]
    assert layouts.rows("flag-embedding")[0] == {
        "query": query,
        "pos": positives,
        "neg": negatives,
        "pos_scores": [raw[0]["positive_score"], raw[2]["positive_score"]],
        "neg_scores": [row["negative_score"] for row in strictest],
    }


@pytest.mark.parametrize(
    ("config", "loss"),
    [
        ("triplet", losses.TripletLoss),
        ("n-tuple", losses.MultipleNegativesRankingLoss),
        ("labeled-pair", losses.ContrastiveLoss),
        ("distillation", losses.MarginMSELoss),
        ("distillation", losses.DistillKLDivLoss),
        ("labeled-pair", reranking.BinaryCrossEntropyLoss),
        ("labeled-list", reranking.LambdaLoss),
    ],
)
def test_a_layout_trains_under_its_loss(tmp_path, layouts, config, loss):
    if "cross_encoder" in loss.__module__:
        model, trainer, arguments = (
            CrossEncoder(RERANKER),
            CrossEncoderTrainer,
            CrossEncoderTrainingArguments,
        )
    else:
        model, trainer, arguments = (
            static_model(16),
            SentenceTransformerTrainer,
            SentenceTransformerTrainingArguments,
        )
    weights = list(model.parameters())[-1 if trainer is SentenceTransformerTrainer else -2]
    before = weights.detach().clone()
    one_step = arguments(
        str(tmp_path), max_steps=1, save_strategy="no", report_to="none", use_cpu=True
    )
    dataset = load_dataset(str(layouts.folder), config, split="train")
    result = trainer(model, one_step, dataset, loss=loss(model)).train()
    assert np.isfinite(result.training_loss) and not torch.equal(weights, before)


def test_the_training_example_makes_a_model_that_fits_the_dataset_better(tmp_path, monkeypatch):
    built = mine(tmp_path, FAQ, splits={"train": 0.8, "test": 0.2}, **WORDS)
    static_model(16).save(start := str(tmp_path / "start"))
    flags = ["--model", start, "--out", str(tmp_path / "trained"), "--learning-rate", "0.02"]
    monkeypatch.setattr(sys, "argv", ["train.py", str(built.folder), *flags])
    runpy.run_path(str(Path(__file__).parents[1] / "examples/train.py"))
    before, after = (
        pairsmith.evaluate(built.folder, str(tmp_path / name), split="train", quiet=True)
        for name in ("start", "trained")
    )
    assert after.measures["triplet_accuracy"] > before.measures["triplet_accuracy"]


def test_generated_queries_are_kept_only_if_they_retrieve_their_passage(tmp_path):
    questions = {answer: question for question, answer in FAQ}
    asked = {FAQ[n][1]: FAQ[n][0] for n in (12, 32, 39)} | {FAQ[0][1]: FAQ[33][0]}
    documents = [{"id": f"page{n}", "text": "\n\n".join([*questions][n::30])} for n in range(30)]
    source = write_lines(tmp_path / "pages.jsonl", documents)
    with ChatServer(lambda request: asked.get(request.text, "")) as server:
        built = mine(
            tmp_path, source, generate_queries=1, lm="mock", api_base=server.url, attempts=1
        )
    rows = built.rows()
    assert {(row["anchor"], row["positive"]) for row in rows} == {FAQ[n] for n in (12, 32, 39)}
    assert {row["positive_id"] for row in rows} == {"page12#1", "page2#2", "page9#2"}
    assert len(rows) == 15 and built.dropped("Round trip") == {"does not retrieve its passage": 1}
