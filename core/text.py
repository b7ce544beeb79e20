"""The text key: when two texts count as the same text.

Letter case, spacing, invisible characters, styles of quote and dash, closing punctuation and
equivalent Unicode spellings make no difference. Everything else does: accents, vowel signs,
digits, and symbols such as those in "C++" and "-1.5". Keys are only compared, never published.
"""

import re
import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from .arrays import Ints, Keys, Texts, few_true, spans, strings

_FOLDED = {
    **dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", ""),
    **dict.fromkeys("‘’‚′", "'"),
    **dict.fromkeys("“”„«»", '"'),
    **dict.fromkeys("‐‒–—−", "-"),
    **dict.fromkeys("।॥。۔؟", "."),
    **dict.fromkeys("\x85\u1680\u2028\u2029", " "),
}
# Letters that Unicode encodes in two ways without declaring the two equivalent: Malayalam
# chillus, Bengali khanda ta and Marathi eyelash ra, each once written with a joiner.
_JOINED = {
    "ണ്\u200d": "ൺ",
    "ന്\u200d": "ൻ",
    "ര്\u200d": "ർ",
    "ല്\u200d": "ൽ",
    "ള്\u200d": "ൾ",
    "ക്\u200d": "ൿ",
    "ত্\u200d": "ৎ",
    "र्\u200d": "ऱ्",
}
_FOLDABLE = re.compile(f"[{''.join(_FOLDED)}]")
_COMBINING_LETTER = re.compile("[\u1160-\u11ff\u200d\U00016d67]")
_BLOCK_BYTES = 1 << 20
_CLOSING = b" .!?"
_CLOSES = np.isin(np.arange(256), list(_CLOSING))
_SPACES = re.compile(rb"  +")
_ASCII_FOLD = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZ\t\n\r\v\f", b"abcdefghijklmnopqrstuvwxyz     "
)


def normal_form(text: str) -> bytes:
    """What is left of a text to compare. It is empty only for a blank text."""
    if not text.isascii():
        if "\u200d" in text:
            for joined, letter in _JOINED.items():
                text = text.replace(joined, letter)
        text = _folded(text)
    form = text.encode(errors="replace").translate(_ASCII_FOLD).strip()
    if b"  " in form:
        form = _SPACES.sub(b" ", form)
    return form.rstrip(_CLOSING) or form


def text_key(text: str) -> int:
    """A 64-bit hash of the text's normal form."""
    return xxh3_64_intdigest(normal_form(text))


BLANK_KEY = np.uint64(text_key(""))


def text_keys(texts: Texts) -> Keys:
    """`text_key` of each text. Null and blank texts get `BLANK_KEY`."""
    if isinstance(texts, pa.ChunkedArray) and texts.num_chunks:
        return np.concatenate([text_keys(chunk) for chunk in texts.chunks])
    if isinstance(texts, pa.DictionaryArray):
        known = np.append(text_keys(texts.dictionary), BLANK_KEY)
        keys: Keys = known[texts.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
        return keys
    if isinstance(texts, pa.StringArray | pa.LargeStringArray) and len(texts):
        rows = 1 + len(texts) * _BLOCK_BYTES // (texts.nbytes + 1)
        return np.concatenate([_block_keys(texts[span]) for span in spans(len(texts), rows)])
    return np.fromiter(map(text_key, strings(texts)), np.uint64, len(texts))


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold()
    return _FOLDABLE.sub(lambda match: _FOLDED[match[0]], text)


def _block_keys(texts: pa.Array) -> Keys:
    """The keys of `text_key`, several times as fast: the texts are folded as one run of bytes,
    and only those with combining marks are decoded one by one."""
    import pyarrow.compute as pc

    texts = texts.fill_null("") if texts.null_count else texts
    # `ascii_lower` garbles an array whose first offset is not 0. A copy starts at 0.
    _, offsets, buffer = pc.ascii_lower(pa.concat_arrays([texts]).cast(pa.large_string())).buffers()
    bounds = np.frombuffer(offsets, np.int64, len(texts) + 1)
    content, bounds, marked = _fold_characters(memoryview(buffer)[: bounds[-1]], bounds)
    spaces = np.frombuffer(content, np.uint8) == ord(" ")
    extra = few_true(spaces[1:] & spaces[:-1])
    content, bounds = _spliced(memoryview(content), bounds, extra, extra + 1, [b""] * len(extra))
    starts, ends, odd = _trimmed(np.frombuffer(content or b" ", np.uint8), bounds)
    forms = map(
        memoryview(content).__getitem__, map(slice, starts.tolist(), ends.tolist(), strict=True)
    )
    keys = np.fromiter(map(xxh3_64_intdigest, forms), np.uint64, len(texts))
    marked = np.union1d(marked, odd)
    keys[marked] = list(map(text_key, texts.take(marked).to_pylist()))
    return keys


def _trimmed(codes: NDArray[np.uint8], bounds: Ints) -> tuple[Ints, Ints, Ints]:
    """Each text's span without a leading space and closing signs, and the texts left undone."""
    starts = bounds[:-1] + (codes.take(bounds[:-1], mode="clip") == ord(" "))
    ends, closing = bounds[1:].copy(), np.arange(len(starts))
    for _ in range(5):
        closing = closing[_CLOSES[codes[ends[closing] - 1]] & (ends[closing] > starts[closing])]
        ends[closing] -= 1
    return starts, ends, np.append(closing, np.flatnonzero(ends <= starts))


def _fold_characters(content: memoryview, bounds: Ints) -> tuple[bytes, Ints, Ints]:
    """Fold all but printable ASCII. Returns the bytes, their bounds, and the texts left undone."""
    codes = np.frombuffer(content, np.uint8)
    unusual = few_true(codes.view(np.int8) < 32)
    starts = unusual[codes[unusual] >> 6 != 0b10]
    points = np.frombuffer(codes[unusual].tobytes().decode().encode("utf-32-le"), "<u4")
    points, which = np.unique(points, return_inverse=True)
    old = [chr(point).encode() for point in points.tolist()]
    new = list(map(_fold_alone, old))
    combining = np.array([fold is None for fold in new], np.bool_)[which]
    undone = np.flatnonzero(np.bincount(np.searchsorted(bounds[1:], starts[combining], "right")))
    changed = np.array([b not in (a, None) for a, b in zip(old, new, strict=True)], np.bool_)[which]
    starts, which = starts[changed], which[changed]
    ends = starts + np.array(list(map(len, old)), np.int64)[which]
    return *_spliced(
        content, bounds, starts, ends, [new[at] or b"" for at in which.tolist()]
    ), undone


def _spliced(
    content: memoryview, bounds: Ints, starts: Ints, ends: Ints, fillings: list[bytes]
) -> tuple[bytes, Ints]:
    """The bytes with each span replaced by its filling, and the texts' bounds moved to match."""
    kept = zip([0, *ends.tolist()], [*starts.tolist(), len(content)], [*fillings, b""], strict=True)
    growth = np.array(list(map(len, fillings)), np.int64) - (ends - starts)
    joined = b"".join([part for start, end, new in kept for part in (content[start:end], new)])
    return joined, bounds + np.append(0, growth.cumsum())[np.searchsorted(starts, bounds)]


@cache
def _fold_alone(encoded: bytes) -> bytes | None:
    """What a character folds to, or None if it may combine with the one before it."""
    first = unicodedata.normalize("NFKD", character := encoded.decode())[0]
    if unicodedata.category(first)[0] == "M" or _COMBINING_LETTER.match(first):
        return None
    return _folded(character).encode().translate(_ASCII_FOLD)
