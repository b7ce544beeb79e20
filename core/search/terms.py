"""Counting the words of many texts, with no Python loop over the words."""

import importlib.util
import re
import runpy
import unicodedata
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csc_array, csr_array

_ASCII_WORDS = bytes(
    byte if byte > 127 or chr(byte).isalnum() or chr(byte) == "_" else ord(" ")
    for byte in bytes(range(256)).lower()
)
_OTHER_SIGNS = re.compile(r"[^\x00-\x7f](?<!\w)")


@dataclass(frozen=True)
class Counts:
    terms: list[str]
    matrix: csc_array
    """How often each term occurs in each text."""


def count_terms(texts: list[str]) -> Counts:
    """A term is a run of letters, digits and underscores, in lower case.

    This is scikit-learn's rule, except that a combining mark stays in its word: cutting there
    would leave nothing of a word in Hindi or Tamil.
    """
    spaced = [_plain(text).encode(errors="replace").translate(_ASCII_WORDS) for text in texts]
    words = pc.ascii_split_whitespace(pa.array(spaced, pa.large_binary()).view(pa.large_string()))
    coded = words.values.dictionary_encode()
    ones = np.ones(len(coded), np.int32)
    places = coded.indices.to_numpy(), words.offsets.to_numpy()
    # Turning the matrix on its side sorts the terms in linear time.
    matrix = csr_array((ones, *places), shape=(len(texts), len(coded.dictionary))).tocsc()
    matrix.sum_duplicates()
    return Counts(coded.dictionary.to_pylist(), matrix)


@cache
def english_stop_words() -> frozenset[str]:
    """scikit-learn's list, read from its file: importing the package takes longer than a build."""
    package = importlib.util.find_spec("sklearn")
    assert package and package.origin, "scikit-learn is a dependency"
    module = Path(package.origin).parent / "feature_extraction" / "_stop_words.py"
    return frozenset(runpy.run_path(str(module))["ENGLISH_STOP_WORDS"])


def _plain(text: str) -> str:
    return text if text.isascii() else _OTHER_SIGNS.sub(_mark_or_space, text.lower())


def _mark_or_space(sign: re.Match[str]) -> str:
    return sign[0] if unicodedata.category(sign[0]).startswith("M") else " "
