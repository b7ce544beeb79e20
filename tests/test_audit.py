"""Every planted fault is found, and a clean dataset raises no alarm."""

import csv
import json
import random
import string

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pairsmith
from pairsmith import PairsmithError, audit
from pairsmith.cli import main

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def sentence(draw):
    words = ("".join(draw.choices(string.ascii_lowercase, k=6)) for _ in range(draw.randint(9, 15)))
    return " ".join(words)


def labelled():
    draw = random.Random(0)
    return {
        split: [
            {"sentence1": sentence(draw), "sentence2": sentence(draw), "label": n % 2}
            for n in range(rows)
        ]
        for split, rows in {"train": 200, "test": 60}.items()
    }


def tuples():
    draw, columns = random.Random(1), ("anchor", "positive", "negative_1", "negative_2")
    return {
        split: [{column: sentence(draw) for column in columns} for _ in range(rows)]
        for split, rows in {"train": 200, "test": 60}.items()
    }


def save(splits, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for split, rows in splits.items():
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def faults(report):
    return {(fault.check, fault.split, fault.count) for fault in report.faults}


def typo(text):
    return text[:20] + "Q" + text[21:]


def shared_text(train, test):
    test[3]["sentence1"] = f" {train[8]['sentence2'].upper()}."
    return {("shared-texts", "test", 1)}


def shared_pair_swapped(train, test):
    test[1].update(sentence1=train[5]["sentence2"], sentence2=train[5]["sentence1"])
    return {("shared-pairs", "test", 1), ("shared-texts", "test", 1)}


def near_pair(train, test):
    test[1].update(sentence1=typo(train[5]["sentence1"]), sentence2=typo(train[5]["sentence2"]))
    return {("near-duplicate-pairs", "test", 1)}


def near_texts(train, test):
    for n in range(4):
        test[n]["sentence1"] = train[n]["sentence1"] + " indeed"
    return {("near-duplicate-texts", "test", 4)}


def duplicates(train, test):
    train += [train[0], train[0], train[1]]
    return {("duplicates", "train", 3)}


def mirrored(train, test):
    test.append({**test[0], "sentence1": test[0]["sentence2"], "sentence2": test[0]["sentence1"]})
    return {("mirrored-pairs", "test", 1)}


def both_labels(train, test):
    train.append({**train[0], "label": 1})
    return {("conflicting-labels", "train", 1)}


def empty_texts(train, test):
    train[0]["sentence1"], train[1]["sentence2"], test[0]["sentence2"] = "", None, " \u200b"
    return {("empty-texts", "train", 2), ("empty-texts", "test", 1)}


def missing_label(train, test):
    train[4]["label"] = None
    return {("missing-labels", "train", 1)}


def imbalance(train, test):
    for row in train[10:]:
        row["label"] = 1
    return {("label-imbalance", "train", 195)}


def length_shortcut(train, test):
    for row in train[::2]:
        row["sentence2"] = row["sentence2"][:30]
    return {("length-shortcut", "train", 200)}


def own_positive(train, test):
    train[2]["negative_2"] = train[2]["positive"]
    return {("negative-is-positive", "train", 1)}


def other_positive(train, test):
    train[9].update(anchor=train[2]["anchor"], negative_1=train[2]["positive"])
    return {("negative-is-positive", "train", 1)}


def anchor_as_negative(train, test):
    test[2]["negative_1"] = test[2]["anchor"]
    return {("negative-is-anchor", "test", 1)}


def reordered_negatives(train, test):
    row = train[0]
    train.append({**row, "negative_1": row["negative_2"], "negative_2": row["negative_1"]})
    return {("duplicates", "train", 1)}


def shared_positive(train, test):
    test[0]["positive"] = train[0]["positive"]
    return {("shared-texts", "test", 1)}


def harmless(train, test):
    """The same pair with other negatives, and negatives from a corpus that splits share."""
    train[1].update(anchor=train[0]["anchor"], positive=train[0]["positive"])
    test[0]["negative_1"] = train[7]["negative_2"]
    train[3]["negative_1"], train[4]["negative_1"] = train[4]["anchor"], train[3]["anchor"]
    return set()


PLANTS = {
    labelled: [
        *(shared_text, shared_pair_swapped, near_pair, near_texts, duplicates, mirrored),
        *(both_labels, empty_texts, missing_label, imbalance, length_shortcut),
    ],
    tuples: [
        *(own_positive, other_positive, anchor_as_negative, reordered_negatives),
        *(shared_positive, harmless),
    ],
}


@pytest.mark.parametrize(("make", "plant"), [(m, p) for m, each in PLANTS.items() for p in each])
def test_a_planted_fault_is_found_and_nothing_else(tmp_path, make, plant):
    splits = make()
    expected = plant(splits["train"], splits["test"])
    report = audit(save(splits, tmp_path / "data"))
    assert faults(report) == expected
    assert report.clean == (not expected)


@pytest.mark.parametrize(("odd", "severity"), [((1, 1), "fault"), ((1, -1), "note")])
def test_negatives_that_are_all_longer_are_a_fault_and_those_of_another_length_a_note(
    tmp_path, odd, severity
):
    draw = random.Random(2)
    rows = [
        {
            "anchor": sentence(draw)[:60],
            "positive": sentence(draw)[:60],
            "negative": (sentence(draw) * 2)[: 60 + 30 * odd[n % 2]],
        }
        for n in range(200)
    ]
    (found,) = audit(save({"train": rows}, tmp_path)).findings
    assert (found.check, found.severity) == ("length-shortcut", severity)


def test_the_command_gates_and_shows_the_rows_as_plain_text(tmp_path, capsys):
    splits = labelled()
    assert main(["audit", str(save(splits, tmp_path / "data"))]) == 0
    assert "Nothing found" in capsys.readouterr().out
    text = splits["test"][3]["sentence1"] = splits["train"][8]["sentence2"] = "[red]\x1b[2J hi"
    assert main(["audit", str(save(splits, tmp_path / "data"))]) == 1
    shown = capsys.readouterr().out
    assert "test[3]" in shown and "train[8]" in shown and "[red]\\x1b[2J hi" in shown
    assert main(["audit", str(tmp_path / "data"), "--json"]) == 1
    (found,) = json.loads(capsys.readouterr().out)["configs"][0]["findings"]
    assert found["examples"][0]["first"] == found["examples"][0]["match"]["second"] == text


def test_one_file_is_split_by_its_split_column(tmp_path):
    splits = labelled()
    expected = shared_text(**splits)
    rows = [{**row, "Split": split} for split, rows in splits.items() for row in rows]
    assert faults(audit(save({"all": rows}, tmp_path) / "all.jsonl")) == expected


def passages(*texts):
    return [{"docid": "1", "title": "", "text": text} for text in texts]


LAYOUTS = {
    "by position": lambda a, p, n, m: {"id": "x1", "ask": a, "good": p, "bad": n},
    "flag-embedding": lambda a, p, n, m: {"query": a, "pos": [p], "neg": [n, m]},
    "labeled-list": lambda a, p, n, m: {"query": a, "documents": [m, n, p], "labels": [0, 0, 2]},
    "distillation": lambda a, p, n, m: {"query": a, "positive": p, "negative": n, "score": [2, 1]},
    "tevatron": lambda a, p, n, m: {
        "query_id": "q",
        "query": a,
        "positive_passages": passages(p),
        "negative_passages": passages(n, m),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_trainers_layouts_are_understood(layout):
    splits = tuples()
    expected = other_positive(**splits) | shared_positive(**splits)
    dataset = datasets.DatasetDict(
        {
            split: datasets.Dataset.from_list([LAYOUTS[layout](*row.values()) for row in rows])
            for split, rows in splits.items()
        }
    )
    assert faults(audit(dataset)) == expected


def test_a_last_column_of_verdicts_is_the_label_whatever_its_name():
    splits = labelled()
    expected = both_labels(**splits)
    rows = [dict(zip(("a", "b", "same"), row.values(), strict=True)) for row in splits["train"]]
    assert faults(audit(datasets.Dataset.from_list(rows))) == expected


def test_a_file_without_a_header_needs_numbers_only_when_it_is_ambiguous(tmp_path):
    rows = [list(row.values()) for row in labelled()["train"]]
    rows.append([*rows[0][:2], 1])
    for name, extra in {"plain.tsv": [], "wide.tsv": ["main news", "some source"]}.items():
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file, delimiter="\t").writerows([*extra, *row] for row in rows)
    expected = {("conflicting-labels", "train", 1)}
    assert faults(audit(tmp_path / "plain.tsv")) == expected
    with pytest.raises(PairsmithError, match="--anchor and --positive"):
        audit(tmp_path / "wide.tsv")
    assert faults(audit(tmp_path / "wide.tsv", anchor="3", positive="4", label="5")) == expected


CARD = """---
configs:
- config_name: pairs
  data_files:
  - {split: train, path: data/train-*}
  - {split: test, path: data/test-*}
dataset_info:
  config_name: pairs
  features:
  - {name: sentence1, dtype: string}
  - {name: sentence2, dtype: string}
  - {name: label, dtype: int64}
  splits:
  - {name: train, num_examples: 200}
  - {name: test, num_examples: 60}
---
"""


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("", "", None),
        ("60", "61", "test 61 rows, and the shards hold 60"),
        ("name: label", "name: verdict", "'verdict'"),
        ("int64", "string", "as string"),
        ("data/test-*", "data/gone-*", "data/gone-*, which is missing"),
    ],
)
def test_a_card_on_the_hub_is_checked_against_its_shards(hub, old, new, words):
    files = {"README.md": CARD.replace(old, new)}
    for split, rows in labelled().items():
        pq.write_table(pa.Table.from_pylist(rows), sink := pa.BufferOutputStream())
        files[f"data/{split}-00000.parquet"] = sink.getvalue().to_pybytes()
    hub.put("ada/pairs", files)
    report = audit("ada/pairs")
    assert {fault.check for fault in report.faults} == ({"card-mismatch"} if words else set())
    assert not words or any(words in fault.message for fault in report.faults)


def test_a_card_cannot_point_outside_its_folder(tmp_path):
    folder = save(labelled(), tmp_path / "data")
    (folder / "README.md").write_text(CARD.replace("data/test-*", "../*"))
    with pytest.raises(PairsmithError, match="outside the dataset's folder"):
        audit(folder)


def test_a_built_folder_is_clean_until_a_shard_or_its_card_is_changed(tmp_path):
    source = save(tuples(), tmp_path / "data") / "train.jsonl"
    pairsmith.build(pairsmith.Triplets(source, retrievers=("bm25",)), out := tmp_path / "built")
    assert audit(out).clean
    card = (out / "README.md").read_text()
    (out / "README.md").write_text(card.replace("| triplet | test | ", "| triplet | test | 1"))
    assert ["table" in fault.message for fault in audit(out).faults] == [True]
    (out / "README.md").write_text(card)
    shard = next(out.glob("triplet/test-*"))
    pq.write_table(pq.read_table(shard), shard, compression="none")
    assert ["checksum" in fault.message for fault in audit(out).faults] == [True]


def test_overlap_with_a_benchmark_counts_its_held_out_rows(tmp_path):
    ours, theirs = tuples(), labelled()
    folder = save(ours, tmp_path / "ours")
    theirs["train"][0]["sentence1"] = ours["train"][0]["anchor"]
    assert audit(folder, against=save(theirs, tmp_path / "benchmark")).clean
    theirs["test"][0]["sentence2"] = ours["train"][1]["anchor"]
    found = faults(audit(folder, against=save(theirs, tmp_path / "benchmark")))
    assert found == {("shared-texts", "train", 1)}
    lines = tmp_path / "lines.txt"
    lines.write_text("".join(typo(row["positive"]) + "\n" for row in ours["train"][:5]))
    assert faults(audit(folder, against=[lines])) == {("near-duplicate-texts", "train", 5)}


@pytest.mark.parametrize("model", [MINILM, "cross-encoder/ms-marco-MiniLM-L6-v2"])
def test_a_model_finds_a_negative_that_answers_its_query(model):
    rows = [
        ("Why do leaves turn red?", "Leaves turn red as chlorophyll fades.", "Trains run late."),
        ("Where do penguins live?", "Most are found in the far south.", "Bread needs yeast."),
        ("What is a violin?", "It is a bowed instrument.", "The river froze in May."),
    ]

    def check():
        named = [dict(zip(("anchor", "positive", "negative"), row, strict=True)) for row in rows]
        return audit(datasets.Dataset.from_list(named), model=model)

    assert check().clean
    rows[1] = (*rows[1][:2], "Penguins live in Antarctica.")
    (fault,) = check().faults
    assert (fault.check, fault.count, fault.examples[0].row) == ("false-negatives", 1, 1)


def test_a_model_passes_clean_hard_negatives_and_fails_the_top_of_the_ranking(data, tmp_path):
    def check(**settings):
        splits, source = {"train": 1}, data / "cranfield"
        recipe = pairsmith.Triplets(source, splits=splits, max_length=64, **settings)
        pairsmith.build(recipe, tmp_path / "built", quiet=True)
        return audit(tmp_path / "built", config="triplet", model=MINILM, max_length=64)

    report = check()
    assert report.clean
    assert any("as well as a typical" in finding.message for finding in report.findings)
    assert {fault.check for fault in check(sampling="top").faults} == {"false-negatives"}


def test_scifact_shares_181_positive_documents_between_its_splits(data, tmp_path):
    pairsmith.build(pairsmith.Relevance(data / "scifact"), tmp_path / "built")
    for report in (audit(data / "scifact"), audit(tmp_path / "built", config="abstract")):
        assert any("181 of 283 texts in document" in fault.message for fault in report.faults)
        assert {fault.split for fault in report.faults if "shared" in fault.check} == {"test"}
