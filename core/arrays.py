"""Array types, and the few array operations that several stages share."""

import mmap
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

type Floats = NDArray[np.float32]
type Ints = NDArray[np.int64]
type Keys = NDArray[np.uint64]
type Mask = NDArray[np.bool_]
type Texts = Sequence[str] | pa.Array | pa.ChunkedArray

# An Arrow array does not tell whether a file backs it.
_MAPPED_TEXTS: WeakValueDictionary[int, mmap.mmap] = WeakValueDictionary()


def spans(total: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `total` items."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def ranges(starts: Ints | int, counts: Ints) -> Ints:
    """`count` consecutive numbers from each start, end to end."""
    numbers: Ints = np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
    return numbers


def strings(texts: Texts) -> Iterator[str]:
    """Python strings, converted a few thousand at a time. A null reads as empty."""
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        for span in spans(len(texts), 4096):
            yield from (text or "" for text in texts[span].to_pylist())
            release_texts()
    else:
        yield from texts


def take(texts: Texts, positions: Ints) -> list[str]:
    """The texts at these positions. Arrow's own `take` would first join a column's chunks."""
    if isinstance(texts, pa.ChunkedArray):
        return [texts[at].as_py() or "" for at in positions.tolist()]
    if isinstance(texts, pa.Array):
        return list(strings(texts.take(positions)))
    return [texts[at] for at in positions.tolist()]


def distinct(keys: Keys) -> Keys:
    """The sorted distinct keys. Sorting beats `np.unique`'s hash table on 64-bit keys."""
    ordered = np.sort(keys)
    first = np.ones(len(ordered), np.bool_)
    first[1:] = ordered[1:] != ordered[:-1]
    return ordered[first]


def repeats(keys: Keys | Ints) -> Mask:
    """Which keys have occurred before."""
    later = np.ones(len(keys), np.bool_)
    later[np.unique(keys, return_index=True)[1]] = False
    return later


def among(keys: Keys, ordered: Keys) -> Mask:
    """Which of `keys` occur in the sorted array `ordered`."""
    if not len(ordered):
        return np.zeros(keys.shape, np.bool_)
    found: Mask = ordered[np.searchsorted(ordered, keys).clip(max=len(ordered) - 1)] == keys
    return found


def few_true(values: Mask | NDArray[np.uint8]) -> Ints:
    """`flatnonzero` for where nearly all is zero: it passes over eight places at a time."""
    flat = values.reshape(-1)
    whole = len(flat) // 8 * 8
    words = flat[:whole].view(np.uint64)
    used = np.flatnonzero(words != 0)
    places = np.flatnonzero(words[used].view(np.uint8) != 0)
    return np.append(used[places >> 3] << 3 | places & 7, whole + np.flatnonzero(flat[whole:]))


def mapped_vectors(rows: int, width: int, folder: Path) -> Floats:
    """A zeroed matrix backed by a nameless file, which goes when the matrix does."""
    with tempfile.TemporaryFile(dir=folder) as file:
        # Writing the blocks makes a full disk an error here, not a bus error later.
        for span in spans(rows * width * 4, 1 << 24):
            file.write(bytes(span.stop - span.start))
        file.flush()
        return np.memmap(file, np.float32, "r+", shape=(rows, width))


def mapped_texts(file: IO[bytes]) -> pa.Buffer:
    """A file's bytes as the content of an array of texts. `release_texts` knows of it."""
    file.flush()
    mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    _MAPPED_TEXTS[id(mapped)] = mapped
    return pa.py_buffer(mapped)


def release_texts() -> None:
    """`release` for every memory-mapped array of texts. `strings` and `take` call it."""
    for reference in _MAPPED_TEXTS.valuerefs():
        release(reference())


def release(array: NDArray[Any] | mmap.mmap | None) -> None:
    """Take a memory-mapped array's pages out of resident memory. Its values stay."""
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)
