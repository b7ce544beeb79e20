import gzip
import json
import unicodedata

import numpy as np
import pytest
from datasets import Dataset

from pairsmith.core.errors import PairsmithError
from pairsmith.core.language import language
from pairsmith.core.sources.sentences import SentenceReader
from pairsmith.generators.bitext.corpus import Screen, gather

THREE = ["The river rose overnight.", "Dr. Rao closed the school.", "Nobody was hurt."]


def read(source, runtime, limit=None, **options):
    batches = SentenceReader("en", runtime, **options).read(source, limit)
    return [pair for b in batches for pair in zip(b.texts, b.places, strict=True) if pair[0]]


@pytest.mark.parametrize(
    ("name", "content", "places"),
    [
        ("a.txt", "\ufeff{}\r\n\r\n {} \r\n{}", ["1", "3", "4"]),
        ("a.training.en", "en-01\t{}\nen-02\t{}\nen-09\t{}\n", ["en-01", "en-02", "en-09"]),
        ("a.tsv", "7\t{}\n8\t{}\n9\t{}\n", ["7", "8", "9"]),
        ("a.tsv", '"en-001"\t"{}"\n"en-002"\t"{}"\n"en-003"\t"{}"\n', ["1", "2", "3"]),
        ("a.txt", "en-001;{}\nen-002;{}\nen-003;{}\n", ["1", "2", "3"]),
        ("a.txt", "en-001\t{}\tok\nen-002\t{}\tok\nen-003\t{}\tok\n", ["1", "2", "3"]),
        ("a.csv", "id;Sentence\nx;{}\ny;{}\nz;{}\n", ["x", "y", "z"]),
        ("a.tsv", "hi\ten\nक\t{}\nख\t{}\nग\t{}\n", ["2", "3", "4"]),
        ("a.txt", "{} {} {}\n", ["1", "1", "1"]),
        ("a.jsonl", '{{"id": 5, "text": "{}\\n{} {}"}}\n', ["5", "5", "5"]),
    ],
)
def test_each_layout_gives_the_sentences_and_their_places(tmp_path, runtime, name, content, places):
    (tmp_path / name).write_bytes(content.format(*THREE).encode())
    assert read(tmp_path / name, runtime) == list(zip(THREE, places, strict=True))


def test_documents_lose_their_markup(tmp_path, runtime):
    (tmp_path / "flood.md").write_text("# Flood\n\n{} {}\n\n## Later\n\n{}\n".format(*THREE))
    article = {"title": "Flood", "text": "{} {}\n\n== Later ==\n{}".format(*THREE)}
    (tmp_path / "flood.jsonl").write_text(json.dumps(article))
    for name in "flood.md", "flood.jsonl":
        assert [text for text, _ in read(tmp_path / name, runtime)] == THREE


def test_a_sentence_file_keeps_its_lines_whole(tmp_path, runtime):
    lines = ["He left. She stayed.", "One\u2028line\x0cstill", "NA", "007", '"Bare quote', *THREE]
    (tmp_path / "a.gz").write_bytes(gzip.compress("\n".join(lines).encode("utf-16")))
    assert [text for text, _ in read(tmp_path / "a.gz", runtime)] == lines


def test_the_limit_counts_across_files_and_rows(tmp_path, runtime):
    for name in "a", "b":
        (tmp_path / f"{name}.jsonl").write_text("\n".join(json.dumps({"text": t}) for t in THREE))
    assert len(read(tmp_path / "*.jsonl", runtime, limit=4)) == 4
    assert len(read(Dataset.from_dict({"text": THREE}), runtime, limit=2)) == 2


def test_a_file_of_several_columns_asks_which(tmp_path, runtime):
    (tmp_path / "both.txt").write_text("".join(f"{text}\tकुछ और वाक्य है।\n" for text in THREE))
    with pytest.raises(PairsmithError, match=r"both\.txt has several columns.*--text-column"):
        read(tmp_path / "both.txt", runtime)
    assert [text for text, _ in read(tmp_path / "both.txt", runtime, column="1")] == THREE


def test_a_column_meant_for_another_source_leaves_a_sentence_file_alone(tmp_path, runtime):
    (tmp_path / "a.txt").write_text("\n".join(THREE))
    assert [text for text, _ in read(tmp_path / "a.txt", runtime, column="body")] == THREE


def test_sources_merge_and_remember_where_each_sentence_was(tmp_path, runtime):
    nukta, vowel, other_vowel = "वह \u095bमीन पर है।", "यह दिन है।", "यह दीन है।"
    (tmp_path / "v1.txt").write_text(f"{nukta}\n{vowel}\n{vowel}\n\nक\nPlain English here.\n")
    (tmp_path / "v2.txt").write_text(f"{other_vowel}\n{unicodedata.normalize('NFD', nukta)}\n")
    reader, hindi = SentenceReader("hi", runtime), language("hi")
    sources = [(name, reader.read(tmp_path / name)) for name in ("v1.txt", "v2.txt")]
    corpus = gather("hi", sources, Screen(hindi, 3, 99, True), {"hi": hindi}, runtime)
    assert corpus.texts.to_pylist() == [nukta, vowel, other_vowel]
    origins = corpus.origins(np.array([2, 0, 1])).to_pylist()
    assert origins == [["v2.txt:1"], ["v1.txt:1", "v2.txt:2"], ["v1.txt:2"]]
    [stage] = runtime.ledger.stages
    assert stage.dropped == {"blank": 1, "too short": 1, "wrong script": 1, "duplicate": 2}
