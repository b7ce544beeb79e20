"""The shard writer, the key set and the measures that are taken while writing."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairsmith.core.dataset.length_bias import LengthSample, length_bias
from pairsmith.core.dataset.overlap import SplitTexts
from pairsmith.core.dataset.shards import ShardWriter
from pairsmith.core.keyset import KeySet
from pairsmith.core.text import text_key, text_keys

SCHEMA = pa.schema({"text": pa.string(), "ids": pa.list_(pa.int64())})


@pytest.mark.parametrize("forms", ["ddd", "dsd", "sds"])
def test_dictionary_columns_read_back_as_the_same_plain_strings(tmp_path, monkeypatch, forms):
    monkeypatch.setattr("pairsmith.core.dataset.shards.ROW_GROUP_BYTES", 3000)
    monkeypatch.setattr("pairsmith.core.dataset.shards.SHARD_BYTES", 1000)
    texts = pa.array([None, "twice", "twice", *map(str, range(5000))], pa.large_string())
    writer, expected = ShardWriter(tmp_path, "pair", "train", SCHEMA), []
    for form, size in zip(forms, (3, 2000, 50), strict=True):
        rows = np.arange(size) * 7 % 400 if size > 3 else np.arange(3)
        column = pa.DictionaryArray.from_arrays(rows, texts) if form == "d" else texts.take(rows)
        writer.write(pa.table({"text": column, "ids": [[row] for row in rows]}))
        expected += [{"text": texts[row].as_py(), "ids": [row]} for row in rows]
    tables = [pq.read_table(tmp_path / shard.path) for shard in writer.close()]
    assert len(tables) == 2 and all(table.schema == SCHEMA for table in tables)
    assert pa.concat_tables(tables).to_pylist() == expected
    assert writer.text_bytes == pytest.approx(pa.Table.from_pylist(expected).nbytes, rel=0.02)


def test_a_dictionary_column_stores_only_the_texts_in_use_and_each_once(tmp_path):
    texts = pa.array([np.random.default_rng(seed).bytes(5000).hex() for seed in range(1000)])
    writer = ShardWriter(tmp_path, "pair", "train", pa.schema({"text": pa.string()}))
    writer.write(pa.table({"text": pa.DictionaryArray.from_arrays(np.arange(1500) % 300, texts)}))
    (shard,) = writer.close()
    assert shard.size < 1.2 * 300 * 5000


def test_a_spilled_key_set_admits_each_key_once(tmp_path, monkeypatch):
    monkeypatch.setattr("pairsmith.core.keyset._LEAST_RUN", 50)
    draw, keys, seen = np.random.default_rng(0), KeySet(tmp_path), set()
    possible = np.append(draw.integers(2**64, size=600, dtype=np.uint64), np.uint64([0, 2**64 - 1]))
    for size in draw.integers(80, size=60):
        batch = draw.choice(possible, size)
        assert keys.admit(batch).tolist() == [k not in seen and not seen.add(k) for k in batch]
    assert np.concatenate([keys.part(at, 7) for at in range(7)]).tolist() == sorted(seen)


def test_overlaps_counted_in_parts_equal_those_of_sets(tmp_path, monkeypatch):
    monkeypatch.setattr("pairsmith.core.keyset._LEAST_RUN", 50)
    monkeypatch.setattr("pairsmith.core.dataset.overlap._KEYS_AT_ONCE", 100)
    texts = SplitTexts(tmp_path)
    for split, column, numbers in [
        ("test", "a", range(250, 500)),
        ("train", "a", range(200)),
        ("train", "b", range(100, 300)),
        ("test", "a", range(280, 520)),
    ]:
        texts.add(split, column, text_keys(["", *map(str, numbers)]))
    assert [(each.texts, each.shared) for each in texts.overlaps()] == [(270, 50)]


@given(
    st.lists(st.text(" \t\n.?aIß\xa0\u200b\u200d\u0301\u0307’İﬁ。…\x1c\u1100\u1161र्", max_size=8))
)
def test_an_arrow_column_gets_the_keys_of_its_texts(texts):
    column = pa.array(["skipped", None, *texts], pa.string())[1:]
    assert text_keys(column).tolist() == list(map(text_key, ["", *texts]))


def test_length_bias_is_the_auc_of_a_telling_length():
    from sklearn.metrics import roc_auc_score

    draw, labels = np.random.default_rng(0), np.arange(4000) % 2 == 0
    first, second = draw.integers(50, 500, 4000), draw.integers(50, 500, 4000)
    fair = length_bias(first, second, labels)
    assert fair.auc < 0.5 + fair.noise < 0.53
    second = second + 100 * ~labels
    assert length_bias(first * 0, second, labels).auc == pytest.approx(
        roc_auc_score(~labels, second), abs=0.02
    )
    assert length_bias(first, second, labels | True) is None


def test_length_bias_sees_what_no_single_length_shows():
    sample, draw = LengthSample(), np.random.default_rng(0)
    for _ in range(5):
        first, second = draw.integers(50, 500, (2, 50_000))
        sample.add(first, second, (first + second > 400) & (first + second < 700))
    bias = sample.bias()
    assert (bias.predictor, bias.auc > 0.9) == ("both lengths together", True)
    assert 50_000 < bias.rows <= 100_000
