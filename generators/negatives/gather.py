"""Scattered rows of memory-mapped arrays, read one region at a time.

The kernel may map megabytes around each row that is touched, so a thousand random rows can
bring a whole corpus into resident memory.
"""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from ...core.arrays import Floats, Ints, release, take
from ...core.search.bm25 import release_rows

_REGION_BYTES = 128 << 20


def regions(rows: Ints, height: int, size: int) -> list[Ints]:
    """Positions in `rows`, grouped by where they lie in `height` rows of `size` bytes in all."""
    if size <= _REGION_BYTES:
        return [np.arange(len(rows))]
    order, span = np.argsort(rows), max(1, height * _REGION_BYTES // size)
    return np.split(order, np.flatnonzero(np.diff(rows[order] // span)) + 1)


def dense_rows(matrix: Floats, rows: Ints) -> Floats:
    gathered = np.empty((len(rows), matrix.shape[1]), np.float32)
    for at in regions(rows, len(matrix), matrix.nbytes):
        gathered[at] = matrix[rows[at]]
        release(matrix)
    return gathered


def sparse_rows(matrix: csr_array, rows: Ints) -> csr_array:
    groups, parts = regions(rows, matrix.shape[0], 8 * matrix.nnz), []
    if len(groups) == 1:
        return matrix[rows]
    for at in groups:
        parts.append(matrix[rows[at]])
        release_rows(matrix)
    return vstack(parts, "csr")[np.argsort(np.concatenate(groups))]


def text_rows(texts: pa.Array, rows: Ints) -> pa.Array:
    groups = regions(rows, len(texts), texts.get_total_buffer_size())
    gathered = pa.array([text for at in groups for text in take(texts, rows[at])], pa.string())
    return gathered.take(np.argsort(np.concatenate(groups)))
