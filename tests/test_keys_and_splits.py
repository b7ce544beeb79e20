import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairsmith import PairsmithError
from pairsmith.core.splits import (
    DEFAULT_SHARES,
    check_shares,
    connected_groups,
    split_by_key,
    split_by_size,
)
from pairsmith.core.text import BLANK_KEY, text_key, text_keys


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The cat sat.", " the  cat\nsat "),
        ("It’s 1990–95", "it's 1990-95"),
        ("STRASSE", "straße"),
        ("ﬁne\u00a0day\u200b", "fine day ."),
        ("\u0958लम है।", "क\u093cलम है"),
        ("അവന്\u200d", "അവൻ"),
    ],
)
def test_spellings_of_one_text_share_a_key(one, other):
    assert text_key(one) == text_key(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("कम", "काम"),
        ("दिन", "दीन"),
        ("C++", "C#"),
        ("1.5", "15"),
        ("-5", "5"),
        ("1 12", "11 2"),
        ("?", ""),
    ],
)
def test_different_texts_have_different_keys(one, other):
    assert text_key(one) != text_key(other)


@given(st.text())
def test_unicode_normalisation_and_padding_never_change_a_key(text):
    assert text_key(f" {unicodedata.normalize('NFD', text)}\r\n") == text_key(text)


def test_every_kind_of_column_gives_the_same_keys():
    texts = pa.array(["a", None, "B", " ", "a"])
    expected = [text_key("a"), BLANK_KEY, text_key("b"), BLANK_KEY, text_key("a")]
    for column in (texts, texts.dictionary_encode(), pa.chunked_array([texts[:2], texts[2:]])):
        assert text_keys(column).tolist() == expected


def test_splitting_by_key_follows_the_shares_and_the_seed_but_not_the_order():
    keys = text_keys([f"article {n}" for n in range(20000)])
    splits = split_by_key(keys, DEFAULT_SHARES, 1)
    assert np.bincount(splits) / 20000 == pytest.approx([0.8, 0.1, 0.1], abs=0.01)
    assert np.array_equal(split_by_key(keys[::-1], DEFAULT_SHARES, 1)[::-1], splits)
    assert not np.array_equal(split_by_key(keys, DEFAULT_SHARES, 2), splits)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=200))
def test_splitting_by_size_misses_no_share_by_more_than_a_group(sizes):
    shares = {"train": 0.7, "none": 0.0, "test": 0.3}
    keys = np.arange(len(sizes), dtype=np.uint64)
    rows = np.bincount(split_by_size(keys, np.array(sizes), shares, 0), sizes, minlength=3)
    assert rows[1] == 0
    assert np.abs(rows - sum(sizes) * np.array([0.7, 0, 0.3])).max() <= max(sizes)


def test_a_chain_of_pairs_is_one_group():
    left, right = np.array([[5, 7, 1, 9], [7, 3, 2, 3]], np.uint64)
    assert connected_groups(left, right).tolist() == [3, 3, 1, 3]


@pytest.mark.parametrize("shares", [{"all": 1}, {"a b": 1}, {"train": 0.5}, {"a": 2, "b": -1}])
def test_impossible_shares_are_refused(shares):
    with pytest.raises(PairsmithError, match="--splits"):
        check_shares(shares)
