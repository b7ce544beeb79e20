"""Counts of word stems, and the BM25 and cosine weights that follow from them."""

import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..arrays import Floats, Ints, release, spans
from ..runtime import Runtime
from .terms import Counts

_K1, _B = 1.5, 0.75
# Cutting words short is a stemmer that needs no language.
_STEM_LETTERS = 5
# Thai, Lao, Burmese, Khmer, kana and Han are written without spaces.
_UNSPACED = re.compile("([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+)")
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Stems:
    """How often each stem occurs in each query and document. Both matrices are memory-mapped."""

    queries: csr_array
    documents: csr_array
    idf: Floats
    mean_length: float

    def bm25(self, counts: csr_array) -> csr_array:
        """Weights for these documents whose product with a query's counts is Lucene's BM25."""
        damping = _K1 * (1 - _B + _B * counts.sum(axis=1) / self.mean_length)
        saturated = counts.data / (counts.data + np.repeat(damping, np.diff(counts.indptr)))
        return _with(counts, saturated * self.idf[counts.indices])

    def unit(self, counts: csr_array) -> csr_array:
        """Log counts times rarity, in rows of length 1: their products are cosines."""
        weights = (1 + np.log(counts.data)) * self.idf[counts.indices]
        lengths = np.sqrt(_with(counts, weights**2).sum(axis=1))
        return _with(counts, weights / np.repeat(lengths, np.diff(counts.indptr)))

    def bm25_index(self, runtime: Runtime) -> csr_array:
        """`bm25` of every document."""
        weights, ends = runtime.vectors(self.documents.nnz, 1).reshape(-1), self.documents.indptr
        for span in spans(len(ends) - 1, 16384):
            weights[ends[span.start] : ends[span.stop]] = self.bm25(self.documents[span]).data
            release(weights)
            release_rows(self.documents)
        return _with(self.documents, weights)


def count_stems(queries: Iterable[Counts], documents: Iterable[Counts], runtime: Runtime) -> Stems:
    """From the counts of whole words, block by block."""
    numbers: dict[str, int] = {}
    matrices = [_count(blocks, numbers, runtime) for blocks in (queries, documents)]
    for matrix in matrices:
        matrix.resize(matrix.shape[0], max(len(numbers), 1))
    corpus = matrices[1]
    holders, length = np.zeros(corpus.shape[1]), 0.0
    for span in spans(corpus.nnz, 1 << 22):
        holders += np.bincount(corpus.indices[span], minlength=len(holders))
        length += float(corpus.data[span].sum(dtype=float))
        release_rows(corpus)
    idf = np.log1p((corpus.shape[0] - holders + 0.5) / (holders + 0.5)).astype(np.float32)
    return Stems(matrices[0], corpus, idf, max(length, 1) / max(corpus.shape[0], 1))


def stems_of(word: str) -> list[str]:
    """A word's start; all of it if it has a digit; pairs of characters in unspaced scripts."""
    if not word:
        return []
    if word.isascii() or not _UNSPACED.search(word):
        return [word if not word.isalpha() and _DIGIT.search(word) else word[:_STEM_LETTERS]]
    runs = _UNSPACED.split(word)
    pairs = [run[at : at + 2] for run in runs[1::2] for at in range(max(len(run) - 1, 1))]
    return pairs + [stem for run in runs[::2] for stem in stems_of(run)]


def row_products(left: csr_array, right: csr_array, rows: Ints, columns: Ints) -> Floats:
    """The product of each `left[row]` with its `right[column]`."""
    products = np.empty(len(rows), np.float32)
    order = np.argsort(columns)  # so that few pages of a memory-mapped corpus are in use at once
    for at in (order[span] for span in spans(len(rows), 4096)):
        products[at] = left[rows[at]].multiply(right[columns[at]]).sum(axis=1)
        release_rows(right)
    return products


def all_products(many: csr_array, few: csr_array) -> Floats:
    """`many @ few.T`. Making `few` dense on its own stems beats a sparse product severalfold."""
    place = np.zeros(few.shape[1], np.int32)
    place[few.indices] = np.arange(1, few.nnz + 1)
    own = np.flatnonzero(place[few.indices] == np.arange(1, few.nnz + 1))
    place[few.indices[own]] = np.arange(1, len(own) + 1)

    def narrowed(matrix: csr_array) -> csr_array:
        parts = matrix.data, place[matrix.indices], matrix.indptr
        return csr_array(parts, shape=(matrix.shape[0], len(own) + 1))

    products: Floats = narrowed(many) @ narrowed(few).T.toarray(order="C")
    return products


def release_rows(matrix: csr_array) -> None:
    release(matrix.data)
    release(matrix.indices)


def _with(matrix: csr_array, values: NDArray[Any]) -> csr_array:
    parts = values.astype(np.float32, copy=False), matrix.indices, matrix.indptr
    return csr_array(parts, shape=matrix.shape)


def _count(blocks: Iterable[Counts], numbers: dict[str, int], runtime: Runtime) -> csr_array:
    """Stems that `numbers` lacks are added to it."""
    ends = [np.zeros(1, np.int64)]
    with (
        tempfile.TemporaryFile(dir=runtime.scratch) as values,
        tempfile.TemporaryFile(dir=runtime.scratch) as columns,
    ):
        for words in blocks:
            cut = list(map(stems_of, words.terms))
            stems = [numbers.setdefault(stem, len(numbers)) for each in cut for stem in each]
            cuts = np.cumsum([0, *map(len, cut)])
            parts = np.ones(len(stems), np.float32), np.array(stems, np.int32), cuts
            stemming = csr_array(parts, shape=(len(words.terms), len(numbers)))
            block = words.matrix.tocsr() @ stemming
            ends.append(block.indptr[1:].astype(np.int64) + values.tell() // 4)
            values.write(block.data.astype(np.float32))
            columns.write(block.indices.astype(np.int32))
        size = values.tell() // 4
        pointers = np.concatenate(ends).astype(np.int32 if size < 1 << 31 else np.int64)
        stored = _mapped(values, np.float32), _mapped(columns, np.int32), pointers
    return csr_array(stored, shape=(len(pointers) - 1, max(len(numbers), 1)))


def _mapped(file: IO[bytes], kind: type[np.generic]) -> NDArray[Any]:
    file.flush()
    return np.memmap(file, kind, "r+") if file.tell() else np.empty(0, kind)
