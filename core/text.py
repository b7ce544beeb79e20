"""The text key: when two texts count as the same text.

Letter case, spacing, invisible characters, styles of quote and dash, closing punctuation and
equivalent Unicode spellings make no difference. Everything else does: accents, vowel signs,
digits, and symbols such as those in "C++" and "-1.5". Keys are only compared, never published.
"""

import re
import unicodedata

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from .arrays import Keys, Texts, strings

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
        text = unicodedata.normalize("NFKC", text).casefold()
        text = _FOLDABLE.sub(lambda match: _FOLDED[match[0]], text)
    form = text.encode(errors="replace").translate(_ASCII_FOLD).strip()
    if b"  " in form:
        form = _SPACES.sub(b" ", form)
    return form.rstrip(b" .!?") or form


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
    return np.fromiter(map(text_key, strings(texts)), np.uint64, len(texts))
