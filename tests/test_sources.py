"""Finding files here and on the Hub, and reading lines, pairs and corpora from them."""

import hashlib
import json
import pickle

import fsspec
import pyarrow as pa
import pytest

from pairsmith import PairsmithError
from pairsmith.core.ledger import SourceRecord
from pairsmith.core.machine import Machine
from pairsmith.core.runtime import start
from pairsmith.core.sources.columns import TextColumn
from pairsmith.core.sources.corpus import read_corpus
from pairsmith.core.sources.files import find_files, is_hub_id, read_files
from pairsmith.core.sources.lines import read_lines
from pairsmith.core.sources.pairs import read_pairs


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
        return path

    return write


def pairs_in(source, runtime, **columns):
    pairs = read_pairs(source, runtime, **columns)
    return list(zip(pairs.anchors.to_pylist(), pairs.positives.to_pylist(), strict=True))


def lines_in(source, runtime):
    return [text for lines in read_lines(source, runtime) for text in lines.texts]


def test_a_folder_or_glob_gives_its_data_files_in_order(save, tmp_path):
    for name in ("b.txt", "a/c.txt", "source.txt", "README.md", "SOURCE.txt", ".git/x", "d.png"):
        save(name, name)
    files = pickle.loads(pickle.dumps(find_files(tmp_path / "in", [".txt", ".md"])))
    assert [file.read_text() for file in files] == ["a/c.txt", "b.txt", "source.txt"]
    assert [file.name for file in find_files(tmp_path / "in/*.txt")] == ["b.txt", "source.txt"]


def test_a_storage_url_is_read(runtime):
    fsspec.filesystem("memory").pipe("/sources/a.txt", b"One.\nTwo.\n")
    assert lines_in("memory://sources", runtime) == ["One.", "Two."]


def test_a_missing_file_is_named_without_its_secret():
    with pytest.raises(PairsmithError) as error:
        find_files("memory://user:secret@bucket/a.csv?token=secret")
    assert "bucket/a.csv does not exist" in str(error.value)
    assert "secret" not in str(error.value)


def test_a_checksum_is_recorded_without_the_folder(save, runtime):
    list(read_files(save("a.txt", "One."), runtime))
    checksum = hashlib.sha256(b"One.").hexdigest()
    assert runtime.ledger.sources == [SourceRecord("a.txt", f"sha256:{checksum}")]


def test_many_files_share_one_record_that_any_of_them_changes(save, runtime):
    for number in range(120):
        folder = save(f"{number:03}.txt", "x").parent
    last = []
    for content in "xy":
        save("110.txt", content)
        runtime.ledger.sources.clear()
        list(read_files(folder, runtime))
        assert len(runtime.ledger.sources) == 101
        last.append(runtime.ledger.sources[-1])
    assert last[0] != last[1]


def test_only_a_line_feed_or_return_ends_a_line(save, runtime):
    path = save("a.txt", '\ufeffa\u2028b\r\n\r\n"c\fd\x85e\nNA')
    assert lines_in(path, runtime) == ["a\u2028b", "", '"c\fd\x85e', "NA"]


def test_a_table_gives_lines_from_its_text_column(save, runtime):
    assert lines_in(save("a.csv", 'id,Sentence\n1,"One, two."\n'), runtime) == ["One, two."]


def test_a_column_that_spills_holds_the_same_texts(tmp_path):
    texts = [f"é{n} " * 50 for n in range(9000)]
    with start(Machine(cache=tmp_path, memory="16MB", quiet=True)) as runtime:
        column = TextColumn(runtime)
        for first in range(0, 9000, 1000):
            column.append(pa.array(texts).slice(first, 1000))
        assert column.finish().to_pylist() == texts


def test_lists_of_positives_are_flattened_and_blanks_counted(save, runtime):
    rows = [("a", ["x", " ", "y"]), ("b", []), (None, ["z"]), ("c", "w"), ("d", [{"text": "v"}])]
    path = save("a.jsonl", "\n".join(json.dumps({"query": q, "pos": p}) for q, p in rows))
    assert pairs_in(path, runtime) == [("a", "x"), ("a", "y"), ("c", "w"), ("d", "v")]
    assert runtime.ledger.stages[0].dropped == {"blank positive": 2, "blank anchor": 1}


@pytest.mark.parametrize(
    ("cell", "positives"),
    [("['x', \"y's\"]", ["x", "y's"]), ('["x","y"]', ["x", "y"]), ("['x' 'y']", ["['x' 'y']"])],
)
def test_a_list_written_into_a_cell_is_a_list(save, runtime, cell, positives):
    path = save("a.tsv", f"query\tpositives\na\t{cell}\n")
    assert [positive for _, positive in pairs_in(path, runtime)] == positives


def test_labels_say_which_rows_are_positives(save, runtime):
    labels = ["1", "0", "0.0", "TRUE", "no", "not_relevant", "0,5", "-1"]
    path = save("a.csv", "query;answer;Label\n" + "".join(f"q;a;{each}\n" for each in labels))
    assert read_pairs(path, runtime).relevant.tolist() == [1, 0, 0, 1, 0, 0, 1, 0]


@pytest.mark.parametrize("header", ["", "english\tfrench\n"])
def test_the_only_two_columns_are_the_pair(save, runtime, header):
    path = save("a.tsv", f"{header}Good day.\tBonjour.\n")
    assert pairs_in(path, runtime) == [("Good day.", "Bonjour.")]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("query,answer\nq,a\n", {"anchor": "qeury"}, "no column 'qeury'. Did you mean 'query'"),
        ("query,answer\nq,a\n", {"group": "topic"}, "no column 'topic'"),
        ("topic,answer\nFood.,Eggs.\n", {}, "Name the right one with --anchor"),
        ("Why?,So.,x\n", {}, "give --anchor a number from 1 to 3"),
        ("query,answer,label\nq,a,1\nr,b,maybe\n", {}, "line 3: 'label' is 'maybe'"),
        ("query,answer,label\nq,a,\n", {}, "line 2 has no 'label'"),
    ],
)
def test_a_doubtful_column_or_label_is_named(save, runtime, content, columns, message):
    with pytest.raises(PairsmithError, match=message):
        read_pairs(save("a.csv", content), runtime, **columns)


def test_files_named_after_splits_are_splits(save, runtime):
    save("pairs_train.csv", "query,answer\na,b\nc,d\n")
    folder = save("pairs_test.csv", "Answer,Query\nf,e\n").parent
    pairs = read_pairs(folder, runtime)
    anchors = {name: pairs.anchors.take(rows).to_pylist() for name, rows in pairs.splits.items()}
    assert anchors == {"train": ["a", "c"], "test": ["e"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Tea. It is hot.\nIce.\n"),
        ("a.tsv", "1\tTea. It is hot.\n2\tIce.\n"),
        ("a.csv", "doc_id,title,body\n1,Tea.,It is hot.\n2,,Ice.\n"),
    ],
)
def test_a_corpus_has_ids_and_whole_texts(save, runtime, name, content):
    corpus = read_corpus(save(name, content), runtime)
    assert corpus.ids.to_pylist() == ["1", "2"]
    assert corpus.joined(" ", runtime).to_pylist() == ["Tea. It is hot.", "Ice."]


def test_real_files_without_headers_give_their_published_sizes(data, runtime):
    assert len(read_pairs(data / "tatoeba_en_mr/mar.txt", runtime, "1", "2")) == 41_028
    stsb = read_pairs(data / "stsb/*.csv", runtime, "6", "7")
    assert {k: len(v) for k, v in stsb.splits.items()} == {"train": 5749, "dev": 1500, "test": 1379}


def test_a_local_path_is_never_taken_for_a_hub_id(save, monkeypatch):
    monkeypatch.chdir(save("data/pairs/a.csv", "").parents[2])
    assert all(map(is_hub_id, ["data/other", "wikimedia/wikipedia:20231101.en:train@v1"]))
    assert not any(map(is_hub_id, ["data/pairs", "data/lost.csv", "./data/lost", "pairs", None]))


CARD = """---
license: cc-by-4.0
configs:
- {config_name: en, data_files: [{split: train, path: a.csv}, {split: test, path: b.csv}]}
- {config_name: notes, data_files: [{split: train, path: c.txt}]}
---
"""


@pytest.fixture
def published(hub):
    files = {"a.csv": "query,answer\nNA,007\n", "b.csv": "query,answer\nq,a\n", "c.txt": "A, b.\n"}
    return hub.put("us/pairs", {"README.md": CARD, **files})


def test_a_hub_dataset_is_read_as_typed_at_a_recorded_revision(hub, published, runtime):
    hub.put("us/pairs", {"a.csv": "query,answer\nnewer,row\n"})
    assert pairs_in(f"us/pairs:en@{published}", runtime) == [("NA", "007"), ("q", "a")]
    assert runtime.ledger.sources == [SourceRecord("us/pairs", None, published, "cc-by-4.0")]
    assert pairs_in("us/pairs:en:train", runtime) == [("newer", "row")]
    assert lines_in("us/pairs:notes", runtime) == ["A, b."]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("us/lost", "neither a file or folder here nor a dataset on the Hub"),
        ("us/pairs", "'en', 'notes'"),
        ("us/pairs:en:tset", "Did you mean 'test'"),
        ("us/pairs:en@v9", "no revision 'v9'"),
    ],
)
def test_a_wrong_hub_name_is_explained(published, runtime, name, message):
    with pytest.raises(PairsmithError, match=message):
        read_pairs(name, runtime)
